import { type ErrorCode, MeanwhileError, messageOf } from '../boxes/errors.js';
import { note } from './terminal.js';

const WRONG_USAGE = new Set<ErrorCode>(['invalid_argument', 'invalid_tool']);

export function usageError(message: string, cause?: unknown): MeanwhileError {
  return new MeanwhileError('invalid_argument', message, { cause });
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
