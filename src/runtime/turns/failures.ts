import type { StallCode } from '../../base/errors.js';
import { hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import { CodexError } from '../../codex/errors.js';
import type { TurnFailure } from '../journal/control-record.js';

/** A failure that the runtime itself has found, and that no retry would mend. */
export class StallError extends MeanwhileError {
  declare readonly code: StallCode;
}

/**
 * Ends a turn that has not failed: its thread is `full`, its wait has passed `waitMs`, or there is `input` that it cannot
 * take. If a turn is still owed, it runs on a new thread.
 */
export class TurnClosed extends Error {
  readonly reason: 'full' | 'waitMs' | 'input';

  constructor(reason: TurnClosed['reason']) {
    super(`The turn was closed: ${reason}.`);
    this.reason = reason;
  }
}

export function failureOf(error: unknown): TurnFailure {
  const stall = { code: stallCodeOf(error), message: messageOf(error) };
  if (!(error instanceof CodexError)) return { stall, kind: 'lasting' };
  const passing = error.transient || error.code === 'context_overflow';
  const kind = error.overloaded ? 'overload' : passing ? 'passing' : 'lasting';
  return {
    stall: error.resetsAt ? { ...stall, resetsAt: error.resetsAt } : stall,
    kind,
    retryAfterMs: error.retryAfterMs,
  };
}

export function stallCodeOf(error: unknown): StallCode {
  if (hasCode(error, 'store_damaged') || hasCode(error, 'instructions_failed')) return error.code;
  const known = error instanceof CodexError || error instanceof StallError;
  return known && !hasCode(error, 'interrupted') && !hasCode(error, 'closed')
    ? (error.code as StallCode)
    : 'turn_failed';
}
