import { type HeldResponse, isOwed, whenToAsk } from '../../domain/when-to-ask.js';
import type { ConversationContext } from '../calls/context.js';
import { longestRetryMs } from '../journal/control-record.js';

/**
 * Resolves with true when `whenToAsk` says that the model is to be asked. Resolves with false if nothing calls for a
 * request: at once between turns, and after `limits.waitMs` while a response is `held`.
 */
export async function untilAsked(
  { env, journal }: ConversationContext,
  signal: AbortSignal,
  held?: HeldResponse,
): Promise<boolean> {
  const { clock, limits } = env;
  const began = clock.now();
  let owedSince: number | undefined;
  for (;;) {
    const now = clock.now();
    const { situation } = journal;
    owedSince = isOwed(situation) ? (owedSince ?? now) : undefined;
    // The clock can be set back, which must not lengthen a wait.
    const [waitedMs, owedMs] = [Math.max(0, now - began), Math.max(0, now - (owedSince ?? now))];
    const ms = whenToAsk(situation, { now, waitedMs, owedMs, longestRetryMs: longestRetryMs(limits.retryMs), held });
    if (ms === 0) return true;
    if (Number.isFinite(ms)) {
      if (!(await journal.nextCommit(signal, ms))) return true;
    } else if (!held || waitedMs >= limits.waitMs || !(await journal.nextCommit(signal, limits.waitMs - waitedMs))) {
      return isOwed(journal.situation) && !journal.state.stalled();
    }
  }
}
