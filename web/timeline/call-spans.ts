import type { Call } from '../../src/view/index.js';
import { earlierRunsOf, runStartOf } from '../calls/runs.js';

export interface CallSpan {
  readonly kind: 'undecided' | 'cut-off' | 'run';
  readonly from: number;
  readonly to: number;
}

/** When a call awaited approval, and when its tool ran. If nobody knows when a run ended, its span only marks the start. */
export function spansOfCall(call: Call, now: number): CallSpan[] {
  const { startedAt: calledAt, approval, approved, result } = call;
  const end = result?.endedAt ?? result?.at ?? now;
  const start = runStartOf(call);
  const runs = earlierRunsOf(call).map((at): CallSpan => ({ kind: 'cut-off', from: at, to: at }));
  if (start !== undefined) runs.push({ kind: 'run', from: start, to: result?.ending === 'unknown' ? start : end });
  if (calledAt === undefined || !(approval || approved || result?.decision)) return runs;
  return [{ kind: 'undecided', from: calledAt, to: runs[0]?.from ?? end }, ...runs];
}
