import type { Span } from '@opentelemetry/api';
import type { Ending } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { someCall } from '../../domain/call-lists.js';
import { awaitsResolve, type CallRecord, isBeforeRun, isPolled, jobOf, stageOf } from '../../domain/calls.js';
import { type CallResult, OUTCOME_UNKNOWN, urgentError } from '../../domain/commands.js';
import type { CheckedCall } from '../../tools/registry.js';
import type { Tool } from '../../tools/tool.js';
import type { Agent } from '../agents/agent.js';
import { offerOf } from '../agents/lookup.js';
import { isPrivileged, subagentOf } from '../agents/privileged.js';
import { scriptTool } from '../agents/script-tool.js';
import { recordApprovalNeeded, standingDecision } from '../journal/approval-records.js';
import { callOf, recordJobOff, recordResult } from '../journal/call-records.js';
import { recordCutOff, recordJobInDoubt, recordRunOver } from '../journal/deferral-records.js';
import { promisesSettled } from '../journal/steps.js';
import { ownSchedulesOf } from '../schedules/own-schedules.js';
import { hostOf } from './call-host.js';
import { CallAborted } from './call-signal.js';
import { CallSlots } from './call-slots.js';
import { endScriptSpan, startCallSpan } from './call-span.js';
import { CallCheck } from './check-call.js';
import { type ConversationContext, contextFor, redactorOf } from './context.js';
import { fingerprintOf, jsonOfInput } from './fingerprint.js';
import { LiveQuestions } from './live-questions.js';
import { LiveTerminals } from './live-terminals.js';
import { runCall } from './run-call.js';
import { scriptLinkOf } from './script-link.js';

const isReady = (call: CallRecord) => stageOf(call) === 'checking' || stageOf(call) === 'queued';
const someAreReady = someCall(isReady);

/** A call that was taken up in the write that stores it. */
interface EarlyCall {
  readonly agent: Agent;
  readonly controller: AbortController;
  readonly checking: Promise<CheckedCall>;
  checked?: CheckedCall;
}

/**
 * Runs the tools of a conversation's stored calls: it starts a call once it is stored, and aborts
 * one whose result is stored. Nothing else starts or aborts a tool, so none can run ahead of its record.
 */
export class RunningCalls {
  readonly questions: LiveQuestions;
  readonly terminals: LiveTerminals;
  readonly #context: ConversationContext;
  readonly #slots: CallSlots;
  /** The calls that are being checked or run here. A controller is dropped once its tool has returned. */
  readonly #active = new Map<ToolCallId, AbortController | undefined>();
  readonly #unreturned = new Map<ToolCallId, Promise<unknown>>();
  /** The tools that go on after `resolve` has ended their call. Only closing aborts them. */
  readonly #resolved = new Set<AbortController>();
  readonly #begun = new WeakSet<AbortSignal>();
  readonly #early = new Map<ToolCallId, EarlyCall>();
  readonly #scriptSpans = new Map<ToolCallId, Span>();
  readonly #onToolLeft: () => void;
  #closing = false;

  constructor(context: ConversationContext, onToolLeft: () => void) {
    this.#onToolLeft = onToolLeft;
    this.#context = context;
    this.questions = new LiveQuestions(context.journal);
    this.terminals = new LiveTerminals(context.journal, context.feed.parent !== undefined);
    this.#slots = new CallSlots(context.journal, context.env.limits.concurrentTools);
  }

  /** Whether the tool of an open call is at work here. One that has deferred its call can be. */
  get busy(): boolean {
    return this.#active.size > 0;
  }

  /** Whether closing now would cut a tool off, or lose its result. A call that has not started, or is polled, loses nothing. */
  get atWork(): boolean {
    const { journal } = this.#context;
    const hasStarted = (callId: ToolCallId) =>
      [journal.record.call(callId), journal.storedCall(callId)].some(
        (call) => call && !isBeforeRun(call) && !isPolled(call),
      );
    return this.#resolved.size > 0 || this.#early.size > 0 || [...this.#active.keys()].some(hasStarted);
  }

  /** Takes up those of `calls` that are ready to be checked or started. */
  start(calls: readonly CallRecord[]): void {
    for (const call of someAreReady(calls) && this.#context.currentAgent.ready() ? calls : []) {
      if (!isReady(call) || this.#active.has(call.callId)) continue;
      const controller = new AbortController();
      this.#track(call.callId, controller, () => this.#advance(call, controller.signal));
    }
  }

  /**
   * Inside the step that has made these calls: checks them, and records the start of each that needs nothing more, which
   * saves it a write. No tool and no hook runs until `goOnWithEarly`.
   */
  async startEarly(callIds: readonly ToolCallId[]): Promise<void> {
    const { env, agent, journal } = this.#context;
    for (const call of callIds.flatMap((callId) => journal.record.call(callId) ?? [])) {
      const controller = new AbortController();
      const checking = new CallCheck(env, controller.signal, redactorOf(this.#context)).input(
        agent,
        callOf(journal, call),
      );
      const early: EarlyCall = { agent, controller, checking };
      void checking.then((checked) => Object.assign(early, { checked }));
      this.#early.set(call.callId, early);
    }
    await promisesSettled();
    // None may overtake an earlier call, as file calls take effect in the order in which they start.
    for (const [callId, { controller, checked }] of this.#early) {
      if (this.#closing || !checked || 'problem' in checked) break;
      const { tool } = checked;
      const needsSlot = !isPrivileged(tool);
      if (tool.approval || this.#isRemote(tool) || (needsSlot && this.#slots.areTaken)) break;
      if (needsSlot) await this.#slots.take(callId, controller.signal);
      journal.record.callStarted(callId, journal.now());
    }
  }

  /** Call it once the calls of `startEarly` are stored. */
  goOnWithEarly(): void {
    for (const [callId, early] of this.#early) {
      const call = this.#context.journal.record.call(callId);
      const { agent, controller, checking } = early;
      const { signal } = controller;
      if (call?.phase.kind === 'running') {
        this.#track(callId, controller, async () => {
          const checked = await checking;
          if ('tool' in checked) await this.#run(call, agent, checked.tool, checked.input, signal);
        });
      } else if (call && !this.#closing) this.#track(callId, controller, () => this.#advance(call, signal, early));
      else controller.abort();
    }
    this.#early.clear();
  }

  /** The calls of `startEarly` will not be stored. */
  dropEarly(): void {
    for (const [callId, { controller }] of this.#early) {
      controller.abort();
      this.#slots.free(callId);
    }
    this.#early.clear();
  }

  /** Lets go of a call, and aborts its tool if that still runs. */
  end(callId: ToolCallId, why: Ending | 'closed'): void {
    const controller = this.#active.get(callId);
    this.#active.delete(callId);
    // A rerun that has not begun is of no more use once its call is resolved.
    if (controller && this.#begun.has(controller.signal) && (why === 'done' || why === 'failed'))
      this.#resolved.add(controller);
    else controller?.abort(new CallAborted(why));
    this.#slots.free(callId);
    const span = this.#scriptSpans.get(callId);
    if (span) endScriptSpan(span, why, this.#context.journal.state.scriptLog(callId)?.counts);
    this.#scriptSpans.delete(callId);
  }

  /** A call that starts now might be aborted, and its outcome would be unknown. The next owner can start it. */
  startNoMore(): void {
    this.#closing = true;
  }

  /** Aborts every tool without giving it a result, and resolves when all have returned. */
  async abandon(): Promise<void> {
    this.dropEarly();
    for (const callId of [...this.#active.keys(), ...this.#scriptSpans.keys()]) this.end(callId, 'closed');
    for (const controller of this.#resolved) controller.abort(new CallAborted('closed'));
    await Promise.all(this.#unreturned.values());
  }

  /** Resolves once the call's tool has returned, if it is at work here. */
  returned(callId: ToolCallId): Promise<unknown> | undefined {
    return this.#unreturned.get(callId);
  }

  #ownSchedulesFor({ calledAt }: CallRecord) {
    const { env, feed, journal } = this.#context;
    return () => ownSchedulesOf(env, feed, journal.control.settings, calledAt);
  }

  /** Takes a call through its phases, up to its result or to a phase in which it waits for somebody else. */
  async #advance(call: CallRecord, signal: AbortSignal, early?: EarlyCall): Promise<void> {
    const { callId } = call;
    const { env, journal, currentAgent } = this.#context;
    const { agent } = early ?? this.#context;
    const made = callOf(journal, call);
    const check = new CallCheck(env, signal, redactorOf(this.#context));
    const checked = await (early?.checking ?? check.input(agent, made));
    // The job of an earlier run may exist, so a call that can be resolved stays open if it cannot run again.
    const isRerun = awaitsResolve(call);
    const leaveInDoubt = () =>
      journal.step(() => recordJobInDoubt(journal, callId), signal).then(() => this.#leave(callId));
    // A new owner that has yet to look up the tools cannot tell whether a call that was cut off may run again.
    const mayRerun = isPolled(call) ? 'tool' in checked : agent.tools.find(call.name)?.rerun;
    if (call.startedAt !== undefined && !mayRerun)
      return isRerun ? leaveInDoubt() : this.#finish(callId, OUTCOME_UNKNOWN, signal);
    if ('problem' in checked)
      return isRerun ? leaveInDoubt() : this.#finish(callId, urgentError(checked.problem), signal);
    const { tool, input } = checked;

    const hasChanged = call.decision && !(await check.isAsApproved(agent, made, input, call.fingerprint));
    const needed =
      hasChanged ||
      (tool.approval &&
        !call.decision &&
        !isPolled(call) &&
        (await check.needsApproval(tool, input, contextFor(agent, journal), {
          ...this.terminals.lookup,
          ownSchedules: this.#ownSchedulesFor(call),
        })));
    if (needed && isRerun) return leaveInDoubt();
    // An earlier run may have done its work with the input that was approved.
    if (hasChanged && call.startedAt !== undefined) return this.#finish(callId, OUTCOME_UNKNOWN, signal);
    if (typeof needed === 'string') return this.#finish(callId, urgentError(needed), signal);
    if (needed) {
      const asked = {
        preview: !hasChanged && standingDecision(journal, call) ? undefined : await check.preview(tool, input),
        fingerprint: fingerprintOf(input),
        timeoutMs: tool.approvalTimeoutMs,
        parsed: hasChanged ? redactorOf(this.#context).json(jsonOfInput(input)) : undefined,
      };
      await journal.step(() => recordApprovalNeeded(journal, callId, asked), signal);
      const latest = journal.record.call(callId);
      // Once an approval is stored, `start` is called for this call again.
      if (latest?.phase.kind === 'awaitingApproval') return this.#leave(callId);
      if (latest && latest.edited !== call.edited) return this.#advance(latest, signal);
    }
    if (this.#closing) return;
    // A worker is given no handle, so it would start a polled call's job again.
    if (this.#isRemote(tool) && !isPolled(call)) {
      const hooks = { above: agent.hooks.above, redacts: agent.hooks.redacts.length > 0 };
      const handedOver = await journal.step(() => {
        if (currentAgent.isStale(agent)) return false;
        const offer = offerOf(env.agents, agent, tool);
        const fingerprint = journal.record.call(callId)?.fingerprint;
        journal.handOver(callId, { ...made, hooks, offer, fingerprint, script: scriptLinkOf(journal, callId) });
        return true;
      }, signal);
      return handedOver ? this.#leave(callId) : this.#checkAgain(callId);
    }

    signal.throwIfAborted();
    // The model must be able to cancel a call when every slot is taken.
    if (!isPrivileged(tool)) await this.#slots.take(callId, signal);
    const starts = await journal.step(() => {
      const mayStart = !this.#closing && !currentAgent.isStale(agent);
      if (mayStart) journal.record.callStarted(callId, journal.now());
      return mayStart;
    }, signal);
    signal.throwIfAborted();
    if (starts) await this.#run(call, agent, tool, input, signal);
    else if (!this.#closing) this.#checkAgain(callId);
  }

  /** The context has changed since the call's tool was looked up. */
  #checkAgain(callId: ToolCallId): void {
    this.#slots.free(callId);
    this.#leave(callId);
    const call = this.#context.journal.record.call(callId);
    if (call && !this.#closing) this.start([call]);
  }

  async #run(call: CallRecord, agent: Agent, tool: Tool, input: unknown, signal: AbortSignal): Promise<void> {
    const { callId, calledAt, saved } = call;
    this.#begun.add(signal);
    const { env, journal, feed } = this.#context;
    const conversationId = feed.id;
    const identity = {
      callId,
      calledAt,
      saved,
      handle: jobOf(call)?.handle,
      conversationId,
      signal,
      context: contextFor(agent, journal),
      script: scriptLinkOf(journal, callId),
    };
    const span = tool === scriptTool ? startCallSpan(agent, tool, identity) : undefined;
    if (span) this.#scriptSpans.set(callId, span);
    const run = runCall(env, {
      ...identity,
      agent,
      tool,
      input,
      written: callOf(journal, call).arguments,
      host: hostOf(this.#context, {
        callId,
        tool,
        signal,
        span,
        questions: this.questions,
        terminals: this.terminals,
        ownSchedules: this.#ownSchedulesFor(call),
        onDeferred: () => this.#slots.free(callId),
      }),
      span,
    });
    const result = await run.result;
    this.terminals.end(callId);
    if (result === 'cutOff') return this.#cutOff(callId, tool, signal);
    if (result === 'deferred') {
      if (!isPrivileged(tool)) await journal.step(() => recordRunOver(journal, callId), signal);
      return this.#leave(callId);
    }
    if (result.ending !== 'timed_out' && this.#active.has(callId)) this.#active.set(callId, undefined);
    env.logger?.info({ conversation: conversationId, callId, tool: tool.name, status: result.status }, 'tool ended');
    // A sub-agent or a script that could not start is a rejected call, which the model must hear of at once.
    const urgent = (tool === scriptTool || subagentOf(tool) !== undefined) && result.status === 'error';
    const record = () => {
      const latest = journal.record.call(callId);
      // A hook has answered in the tool's place, so nobody will fetch the job's result.
      if (latest && isPolled(latest) && result.status === 'ok' && !run.hasValue())
        recordJobOff(journal, latest, 'cancelled');
      recordResult(journal, callId, urgent ? { ...result, urgent } : result);
    };
    await journal.step(record, signal).finally(() => run.returned);
  }

  /** The lease was in doubt. If it is still ours, the call is dealt with as its next owner would. */
  async #cutOff(callId: ToolCallId, { rerun }: Tool, signal: AbortSignal): Promise<void> {
    const { journal } = this.#context;
    this.#active.delete(callId);
    this.#slots.free(callId);
    await journal.step(() => {
      const call = journal.record.call(callId);
      if (call) recordCutOff(journal, call, { rerun, crashed: false });
    }, signal);
  }

  #isRemote(tool: Tool): boolean {
    return tool.remote === true && this.#context.env.store.cluster !== undefined;
  }

  #track(callId: ToolCallId, controller: AbortController, work: () => Promise<void>): void {
    this.#active.set(callId, controller);
    // It rejects only when the call has ended in another way, or the journal is broken; both are dealt with there.
    const run = work().catch(() => undefined);
    this.#unreturned.set(callId, run);
    void run.then(() => {
      if (this.#unreturned.get(callId) === run) this.#unreturned.delete(callId);
      if (this.#resolved.delete(controller)) this.#onToolLeft();
    });
  }

  /** Stops tracking a call that stays open for an approval, a worker or a deferred result. */
  #leave(callId: ToolCallId): void {
    this.#active.delete(callId);
    this.#onToolLeft();
  }

  async #finish(callId: ToolCallId, result: CallResult, signal: AbortSignal): Promise<void> {
    const { journal } = this.#context;
    await journal.step(() => recordResult(journal, callId, result), signal);
  }
}
