import type { ToolCallId } from '../../boxes/call-id.js';
import { type CallRecord, jobOf, type Poll, pollOf } from '../../domain/calls.js';
import { nextPoll } from '../../domain/overview.js';
import type { PolledTool } from '../../tools/polling.js';
import { pause } from '../clock.js';
import type { Environment } from '../environment.js';
import type { ConversationContext } from './context.js';

/** Whether a polled call's tool must run again. So it must if it throws or cannot poll, and that run tells the model why. */
export async function hasNews(tool: PolledTool, call: CallRecord, signal: AbortSignal): Promise<boolean> {
  const news = await tool.hasNews?.(JSON.parse(jobOf(call)?.handle ?? 'null'), signal).catch(() => true);
  return !signal.aborted && (news ?? true);
}

/** A process that lacks the tool leaves its job alone, because another or a later process may have the tool. */
export function warnNotPolled({ logger }: Environment, conversation: string): void {
  logger?.warn({ conversation, code: 'tools_failed' }, 'not polled');
}

/**
 * Polls the jobs of a loaded conversation. Its owner is the only process to do so, so a poll that finds no news is not
 * stored, and does not keep the conversation from parking. `ParkedPolls` then takes over.
 */
export class Polls {
  readonly #context: ConversationContext;
  readonly #onNews: (callId: ToolCallId) => Promise<unknown>;
  readonly #polling = new Map<Poll, AbortController>();

  constructor(context: ConversationContext, onNews: (callId: ToolCallId) => Promise<unknown>) {
    this.#context = context;
    this.#onNews = onNews;
  }

  /** Polls the calls that are stored as polled, and no others. */
  wake(): void {
    const { stored } = this.#context.journal;
    const wanted = new Map<Poll, CallRecord>();
    for (const call of nextPoll(stored) === undefined ? [] : stored.calls) {
      const poll = pollOf(call);
      if (poll) wanted.set(poll, call);
    }
    for (const poll of this.#polling.keys()) if (!wanted.has(poll)) this.#stop(poll);
    for (const [poll, call] of wanted) {
      if (this.#polling.has(poll)) continue;
      const controller = new AbortController();
      this.#polling.set(poll, controller);
      void this.#keepPolling(call, poll, controller.signal);
    }
  }

  close(): void {
    for (const poll of this.#polling.keys()) this.#stop(poll);
  }

  #stop(poll: Poll): void {
    this.#polling.get(poll)?.abort();
    this.#polling.delete(poll);
  }

  async #keepPolling(call: CallRecord, { at, everyMs }: Poll, signal: AbortSignal): Promise<void> {
    const { env, feed, currentAgent } = this.#context;
    let hasWarned = false;
    await pause(env.clock, Math.min(Math.max(0, at - env.clock.now()), everyMs), signal);
    while (!signal.aborted) {
      const isReady = currentAgent.ready();
      const tool = isReady ? currentAgent.value.tools.find(call.name) : undefined;
      // If the news cannot be stored, the next poll finds it again.
      if (tool && (await hasNews(tool, call, signal))) await this.#onNews(call.callId).catch(() => undefined);
      if (isReady && !tool && !hasWarned) {
        hasWarned = true;
        warnNotPolled(env, feed.id);
      }
      if (!signal.aborted) await pause(env.clock, everyMs, signal);
    }
  }
}
