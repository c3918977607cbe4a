import type { CallEnd, Ending } from '../boxes/call-end.js';
import type { Call, CallResult } from './call.js';

const LABELS: Readonly<Record<Ending, string>> = {
  done: 'Done',
  failed: 'Failed',
  denied: 'Denied',
  cancelled: 'Cancelled',
  stopped: 'Stopped',
  timed_out: 'Timed out',
  unknown: 'Outcome unknown',
};

/** How a call ended, in the words that every surface uses. */
export function endingLabel({ ending, neverStarted }: CallEnd): string {
  return neverStarted ? `${LABELS[ending]} before it started` : LABELS[ending];
}

/**
 * What a person is shown of a result. If the call was ended from outside, the result's `text` only instructs the model, so
 * this gives what its tool had shown until then, or the reason for a denial. It may be empty.
 */
export function resultText({ ending, fromTool, text, output, decision }: CallResult): string {
  if (ending === 'done' || ending === 'failed' || fromTool) return text;
  if (ending === 'unknown') return output ?? 'It may have run in full, in part or not at all.';
  return (ending === 'denied' ? decision?.reason : output) ?? '';
}

/** How many milliseconds an ended call ran. Undefined if it never started, or if nobody knows when it ended. */
export function durationOf({ startedAt: calledAt, result }: Call): number | undefined {
  if (!result || result.neverStarted || result.ending === 'unknown') return undefined;
  const { ending, startedAt, endedAt, at } = result;
  if (endedAt !== undefined) return startedAt === undefined ? undefined : endedAt - startedAt;
  // A result of format 1 has no times of its own. Only a success proves that the tool ran until the result arrived.
  // An import with no times gives every box the same one.
  return ending === 'done' && calledAt !== undefined && at > calledAt ? at - calledAt : undefined;
}
