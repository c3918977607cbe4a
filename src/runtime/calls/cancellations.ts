import { once, setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Context } from '../../base/context.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Cancellation } from '../../domain/calls.js';
import type { Agent } from '../agents/agent.js';
import { within } from '../clock.js';
import type { Environment } from '../environment.js';
import { recordCancelTried } from '../journal/cancellation-records.js';
import { idempotencyKeyOf } from './call-scope.js';
import { type ConversationContext, contextFor } from './context.js';
import type { RunningCalls } from './running-calls.js';

/** Calls a tool's `onCancel`, for at most `checkMs`. Resolves with whether that succeeded, and logs it if not. */
export async function callOnCancel(
  { clock, limits, logger }: Environment,
  agent: Agent,
  conversation: { readonly conversationId: string; readonly context: Context },
  cancellation: Cancellation,
): Promise<boolean> {
  const { callId, calledAt, name, reason, saved, handle } = cancellation;
  const { conversationId } = conversation;
  const call = async () => {
    const checked = await agent.tools.check(cancellation);
    if ('problem' in checked || !checked.tool.onCancel) return false;
    await checked.tool.onCancel(checked.input, {
      callId,
      conversationId,
      calledAt,
      reason,
      context: structuredClone(conversation.context),
      idempotencyKey: idempotencyKeyOf({ ...cancellation, conversationId }),
      saved: saved === undefined ? undefined : JSON.parse(saved),
      ...(handle && { handle: JSON.parse(handle) }),
    });
    return true;
  };
  const succeeded = await within(clock, limits.checkMs, call()).catch(() => false);
  if (!succeeded) logger?.warn({ conversation: conversationId, callId, tool: name }, 'onCancel failed');
  return succeeded === true;
}

/** Gives each stored cancellation that is due to its tool. It is removed only afterwards, so a crash cannot lose one. */
export class Cancellations {
  readonly #context: ConversationContext;
  readonly #calls: RunningCalls;
  readonly #onChange: () => void;
  readonly #slots: LimitFunction;
  readonly #closed = new AbortController();
  readonly #whenClosed = once(this.#closed.signal, 'abort');
  readonly #taken = new Set<ToolCallId>();

  constructor(context: ConversationContext, calls: RunningCalls, onChange: () => void) {
    this.#context = context;
    this.#calls = calls;
    this.#onChange = onChange;
    this.#slots = pLimit(context.env.limits.concurrentTools);
    setMaxListeners(0, this.#closed.signal);
  }

  get atWork(): boolean {
    return this.#taken.size > 0;
  }

  wake(): void {
    const { journal, currentAgent } = this.#context;
    const { cancellations } = journal.stored.control;
    for (const { callId, retryAt } of cancellations ?? []) {
      if (retryAt !== undefined || this.#taken.has(callId) || !currentAgent.ready()) continue;
      this.#taken.add(callId);
      // It rejects only once the actor is closing.
      void this.#tell(callId)
        .catch(() => undefined)
        .then(() => {
          this.#taken.delete(callId);
          this.#onChange();
        });
    }
  }

  /** Leaves what has not begun for the next owner. */
  close(): void {
    this.#closed.abort();
  }

  async #tell(callId: ToolCallId): Promise<void> {
    const { env, agent, journal, feed } = this.#context;
    const { signal } = this.#closed;
    // A run that goes on could start the job after `onCancel` has found none.
    const running = this.#calls.returned(callId);
    if (running) await within(env.clock, env.limits.checkMs, Promise.race([running, this.#whenClosed]));
    const cancellation = journal.control.cancellations?.find((each) => each.callId === callId);
    if (!cancellation) return;
    const conversation = { conversationId: feed.id, context: contextFor(agent, journal) };
    const succeeded = await this.#slots(() => {
      signal.throwIfAborted();
      return callOnCancel(env, agent, conversation, cancellation);
    });
    await journal.step(() => recordCancelTried(journal, cancellation, succeeded, env.limits.retryMs));
  }
}
