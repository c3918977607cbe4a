import { type ErrorCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { Retry } from '../../view/index.js';
import { duration, note } from './terminal.js';

const WRONG_USAGE = new Set<ErrorCode>(['invalid_argument', 'invalid_tool']);

export function usageError(message: string, cause?: unknown): MeanwhileError {
  return new MeanwhileError('invalid_argument', message, { cause });
}

/** Says that a failed turn will be tried again, and how soon. */
export function retryText({ code, at }: Retry, now: number): string {
  const when = at > now ? `in ${duration(Math.ceil((at - now) / 1000) * 1000)}` : 'now';
  return `The turn failed (${code}). Trying again ${when}.`;
}

/** Tells the user of an error, and returns the exit code for it. */
export function report(error: unknown): number {
  if (!(error instanceof MeanwhileError)) {
    note(`meanwhile: ${(error instanceof Error && error.stack) || messageOf(error)}`);
    return 1;
  }
  note(`meanwhile: ${error.message} [${error.code}]`);
  return WRONG_USAGE.has(error.code) ? 2 : 1;
}
