import { messageOf } from '../../base/errors.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { CallControl } from '../../store/control.js';
import { failed } from '../../tools/registry.js';
import type { Tool } from '../../tools/tool.js';
import type { Feed } from '../events/feed.js';
import { type CallResult, callOf, findCall, recordProgress, recordResult } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import type { Environment } from '../shared/environment.js';
import { isBuiltin } from './builtins.js';
import { execute } from './run-call.js';
import { Slots } from './slots.js';

/**
 * Keeps the tools that run here equal to the open calls in the store: it starts a call once it is stored, and aborts
 * one whose result is stored. Nothing else starts or aborts a tool, so none can run ahead of its record.
 */
export class RunningCalls {
  readonly #env: Environment;
  readonly #journal: Journal;
  readonly #feed: Feed;
  readonly #slots: Slots;
  /** A call's controller is dropped once its tool has returned, as there is then nothing to abort. */
  readonly #started = new Map<ToolCallId, AbortController | undefined>();
  readonly #unreturned = new Set<Promise<void>>();

  constructor(env: Environment, journal: Journal, feed: Feed) {
    this.#env = env;
    this.#journal = journal;
    this.#feed = feed;
    this.#slots = new Slots(env.limits.concurrentTools);
  }

  abortAllBut(calls: readonly CallControl[]): void {
    const open = new Set(calls.map(({ callId }) => callId));
    for (const [callId, controller] of this.#started) {
      if (open.has(callId)) continue;
      this.#started.delete(callId);
      controller?.abort();
      this.#slots.leave(callId);
    }
  }

  /** Starts those of `calls` that are not started yet. */
  start(calls: readonly CallControl[]): void {
    for (const call of calls) {
      if (this.#started.has(call.callId)) continue;
      const controller = new AbortController();
      this.#started.set(call.callId, controller);
      // It rejects only when the call has ended in another way, or the journal is broken; both are dealt with there.
      const run = this.#run(call, controller.signal).catch(() => undefined);
      this.#unreturned.add(run);
      void run.then(() => this.#unreturned.delete(run));
    }
  }

  /** Whether the call is waiting for one of the `concurrentTools` slots. */
  isQueued(callId: ToolCallId): boolean {
    return this.#slots.isWaiting(callId);
  }

  /** Aborts every tool without giving it a result, and resolves when all have returned. */
  async abandon(): Promise<void> {
    this.abortAllBut([]);
    await Promise.all(this.#unreturned);
  }

  async #run(call: CallControl, signal: AbortSignal): Promise<void> {
    if (call.remote && !call.gate) return;
    const journal = this.#journal;
    const { callId, calledAt } = call;
    const finish = (result: CallResult) => journal.step(() => void recordResult(journal, callId, result), signal);
    const inBackground = (step: Promise<void>) => void step.catch(() => undefined);

    const checked = await this.#env.toolbox.check(callOf(journal.state.boxes(), call));
    if ('outcome' in checked) return finish({ ...checked.outcome, refused: true });
    const { tool, input } = checked;
    if (call.gate) {
      const refusal = await this.#passGate(call, tool, input, signal);
      if (refusal) return finish({ ...refusal, refused: true });
    }
    if (call.remote) return;
    signal.throwIfAborted();
    // The model must be able to cancel a call when every slot is taken.
    if (!isBuiltin(tool)) await this.#slots.enter(callId);
    signal.throwIfAborted();

    const result = await execute(this.#env, {
      tool,
      input,
      callId,
      calledAt,
      signal,
      conversationId: this.#feed.id,
      timedOut: (timeout) => inBackground(finish(timeout)),
      sink: {
        message: (text, wake) => inBackground(journal.step(() => recordProgress(journal, callId, text, wake), signal)),
        output: (text) => this.#feed.live({ type: 'output', callId, text }),
      },
    });
    if (this.#started.has(callId) && !signal.aborted) this.#started.set(callId, undefined);
    this.#env.logger?.info(
      { conversation: this.#feed.id, callId, tool: tool.name, status: result.status },
      'tool ended',
    );
    await finish(result);
  }

  /** Resolves once the store says that the call may start. A denial is a result, and so aborts `signal`. */
  async #passGate(call: CallControl, tool: Tool, input: unknown, signal: AbortSignal): Promise<CallResult | undefined> {
    const journal = this.#journal;
    let needed = call.gate?.kind === 'asked';
    try {
      needed ||= Boolean(typeof tool.approval === 'function' ? await tool.approval(input) : tool.approval);
    } catch (error) {
      return failed(`Nothing ran: the check for approval failed. ${messageOf(error)}`);
    }
    await journal.step(() => {
      const entry = findCall(journal.control, call.callId);
      if (entry?.gate?.kind !== 'unchecked') return;
      if (needed) entry.gate = { kind: 'asked', arguments: callOf(journal.state.boxes(), call).arguments };
      else delete entry.gate;
      if (needed) journal.wakeups.approvalAsked();
    }, signal);
    await journal.until(({ control }) => !findCall(control, call.callId)?.gate, signal);
    return undefined;
  }
}
