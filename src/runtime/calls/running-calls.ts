import pLimit, { type LimitFunction } from 'p-limit';
import type { Ending } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { CallRecord } from '../../domain/calls.js';
import { type CallResult, urgentError } from '../../domain/commands.js';
import { withFile } from '../../store/pages.js';
import type { Tool, ToolContext } from '../../tools/tool.js';
import type { Agent, AgentDefinition } from '../agents/agent.js';
import { isPrivileged, type Privileges, subagentOf } from '../agents/privileged.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import {
  callOf,
  recordCalledOff,
  recordDeferral,
  recordProgress,
  recordResult,
  requireCall,
} from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import { reportOpenCalls } from './call-reports.js';
import type { CallHost } from './call-scope.js';
import { CallCheck } from './check-call.js';
import { childLinkFor, recordChild } from './child-link.js';
import { keepingLatest, mergeReports, type Report } from './progress.js';
import { CallAborted, runCall } from './run-call.js';

/**
 * Runs the tools of a conversation's stored calls: it starts a call once it is stored, and aborts
 * one whose result is stored. Nothing else starts or aborts a tool, so none can run ahead of its record.
 */
export class RunningCalls {
  readonly #env: Environment;
  readonly #agent: Agent;
  readonly #journal: Journal;
  readonly #feed: Feed;
  readonly #slots: LimitFunction;
  /** Frees the slot that a call holds, or gives up its place in the line for one. */
  readonly #leaveSlot = new Map<ToolCallId, () => void>();
  /** The calls that are being checked or run here. A controller is dropped once its tool has returned. */
  readonly #active = new Map<ToolCallId, AbortController | undefined>();
  readonly #unreturned = new Set<Promise<unknown>>();
  /** The tools that go on after `resolve` has ended their call. Only closing aborts them. */
  readonly #resolved = new Set<AbortController>();
  readonly #onCallWaiting: () => void;
  #closing = false;

  constructor(env: Environment, agent: Agent, journal: Journal, feed: Feed, onCallWaiting: () => void) {
    this.#onCallWaiting = onCallWaiting;
    this.#env = env;
    this.#agent = agent;
    this.#journal = journal;
    this.#feed = feed;
    this.#slots = pLimit(env.limits.concurrentTools);
  }

  /** Whether the tool of an open call is at work here. One that has deferred its call can be. */
  get busy(): boolean {
    return this.#active.size > 0;
  }

  /** Takes up those of `calls` that are ready to be checked or started. */
  start(calls: readonly CallRecord[]): void {
    for (const call of calls) {
      if (this.#active.has(call.callId) || (call.phase.kind !== 'checking' && call.phase.kind !== 'queued')) continue;
      const controller = new AbortController();
      this.#active.set(call.callId, controller);
      // It rejects only when the call has ended in another way, or the journal is broken; both are dealt with there.
      const run = this.#advance(call, controller.signal).catch(() => undefined);
      this.#unreturned.add(run);
      void run.then(() => {
        this.#unreturned.delete(run);
        this.#resolved.delete(controller);
      });
    }
  }

  /** Lets go of a call, and aborts its tool if that still runs. */
  end(callId: ToolCallId, why: Ending | 'closed'): void {
    const controller = this.#active.get(callId);
    this.#active.delete(callId);
    if (controller && (why === 'done' || why === 'failed')) this.#resolved.add(controller);
    else controller?.abort(new CallAborted(why));
    this.#freeSlot(callId);
  }

  /** A call that starts now would be aborted at once, and its outcome would be unknown. The next owner can start it. */
  startNoMore(): void {
    this.#closing = true;
  }

  /** Aborts every tool without giving it a result, and resolves when all have returned. */
  async abandon(): Promise<void> {
    for (const callId of this.#active.keys()) this.end(callId, 'closed');
    for (const controller of this.#resolved) controller.abort(new CallAborted('closed'));
    await Promise.all(this.#unreturned);
  }

  /** Takes a call through its phases, up to its result or to a phase in which it waits for somebody else. */
  async #advance(call: CallRecord, signal: AbortSignal): Promise<void> {
    const { callId, boxId } = call;
    const journal = this.#journal;
    const made = callOf(journal.state.boxes()[boxId - 1]);
    const check = new CallCheck(this.#env, signal);
    const checked = await check.input(this.#agent, made);
    if ('problem' in checked) return this.#finish(callId, urgentError(checked.problem), signal);
    const { tool, input } = checked;

    if (tool.approval && !call.decision) {
      const needed = await check.needsApproval(tool, input);
      if (typeof needed === 'string') return this.#finish(callId, urgentError(needed), signal);
      const current = () => journal.record.call(callId);
      if (needed) {
        const preview = await check.preview(tool, input);
        const ask = () => current()?.decision || journal.record.approvalAsked(callId, made.arguments, preview);
        await journal.step(ask, signal);
      }
      // Once an approval is stored, `start` is called for this call again.
      if (current()?.phase.kind === 'awaitingApproval') return this.#leave(callId);
    }
    if (tool.remote && this.#env.store.cluster) {
      await journal.step(() => journal.record.callHandedToWorker(callId), signal);
      return this.#leave(callId);
    }

    signal.throwIfAborted();
    // The model must be able to cancel a call when every slot is taken.
    if (!isPrivileged(tool)) await this.#takeSlot(callId, signal);
    const starts = await journal.step(() => {
      if (!this.#closing) journal.record.callStarted(callId, journal.now());
      return !this.#closing;
    }, signal);
    signal.throwIfAborted();
    if (starts) await this.#run(call, tool, input, signal);
  }

  async #run({ callId, calledAt, saved }: CallRecord, tool: Tool, input: unknown, signal: AbortSignal): Promise<void> {
    const conversationId = this.#feed.id;
    const identity = {
      callId,
      calledAt,
      saved,
      conversationId,
      signal,
      context: this.#journal.control.settings.context,
    };
    const run = runCall(this.#env, {
      ...identity,
      agent: this.#agent,
      tool,
      input,
      host: this.#hostOf(callId, tool, signal),
    });
    const result = await run.result;
    if (!result) return this.#leave(callId);
    if (result.ending !== 'timed_out' && this.#active.has(callId)) this.#active.set(callId, undefined);
    this.#env.logger?.info(
      { conversation: conversationId, callId, tool: tool.name, status: result.status },
      'tool ended',
    );
    // A sub-agent that could not start is a rejected call, which the model must hear of at once.
    const urgent = subagentOf(tool) !== undefined && result.status === 'error';
    await this.#finish(callId, urgent ? { ...result, urgent } : result, signal).finally(() => run.returned);
  }

  #hostOf(callId: ToolCallId, tool: Tool, signal: AbortSignal): CallHost {
    const journal = this.#journal;
    const report = keepingLatest<Report>(journal, signal, mergeReports, ({ text, wake, skipped }) => {
      const note = skipped > 0 ? `\n(${skipped} more skipped while the store refused writes.)` : '';
      recordProgress(journal, callId, text + note, wake);
    });
    return {
      message: (text, wake) => void report({ text, wake, skipped: 0 }),
      output: (text) => this.#feed.live({ type: 'output', callId, text }),
      save: keepingLatest<string>(
        journal,
        undefined,
        (_older, json) => json,
        (json) => journal.record.callSaved(callId, json),
      ),
      defer: (deferral) => this.#defer(callId, signal, () => recordDeferral(journal, callId, deferral)),
      privileges: isPrivileged(tool) ? (context) => this.#privilegesOf(tool, context) : undefined,
    };
  }

  #privilegesOf(tool: Tool, { callId, idempotencyKey, signal }: ToolContext): Privileges {
    const journal = this.#journal;
    return {
      history: () => journal.state.boxes().slice(0, journal.stored.boxCount),
      withFile: (box) => withFile(this.#env.store, this.#feed, box),
      reportOpenCalls: () => reportOpenCalls(journal, callId),
      cancel: (other) =>
        journal.step(() => {
          requireCall(journal, other);
          return recordCalledOff(journal, other, 'cancel');
        }, signal),
      startChild: async (request) => {
        const agent = subagentOf<AgentDefinition>(tool);
        if (!agent) throw new Error('Only a sub-agent starts a child.');
        const link = await childLinkFor(this.#env, this.#feed, agent, request, idempotencyKey);
        await this.#defer(callId, signal, () => recordChild(journal, callId, link));
      },
    };
  }

  async #defer(callId: ToolCallId, signal: AbortSignal, record: () => unknown): Promise<void> {
    await this.#journal.step(record, signal);
    this.#freeSlot(callId);
    // The call can have been cancelled in the same write, and its job must not start then.
    signal.throwIfAborted();
  }

  /** Also resolves, with no slot, if the call ends while it waits. */
  async #takeSlot(callId: ToolCallId, signal: AbortSignal): Promise<void> {
    const journal = this.#journal;
    const mustWait = this.#leaveSlot.size >= this.#slots.concurrency;
    const left = new Promise<void>((resolve) => this.#leaveSlot.set(callId, resolve));
    const entered = new Promise<void>((resolve) => {
      void this.#slots(() => {
        resolve();
        return left;
      });
    });
    await Promise.all([
      Promise.race([entered, left]),
      mustWait && journal.step(() => journal.record.callQueued(callId), signal),
    ]);
  }

  #freeSlot(callId: ToolCallId): void {
    this.#leaveSlot.get(callId)?.();
    this.#leaveSlot.delete(callId);
  }

  /** Stops tracking a call that stays open for an approval, a worker or a deferred result. */
  #leave(callId: ToolCallId): void {
    this.#active.delete(callId);
    this.#onCallWaiting();
  }

  async #finish(callId: ToolCallId, result: CallResult, signal: AbortSignal): Promise<void> {
    await this.#journal.step(() => recordResult(this.#journal, callId, result), signal);
  }
}
