import { type Call, isQueued } from '../../src/view/index.js';

/** When each run of a call's tool began that a restart cut off. */
export function earlierRunsOf({ result, delayed }: Call): readonly number[] {
  return (result ?? delayed)?.earlierRuns ?? [];
}

/** When the last run of a call's tool began, after any wait for approval or a slot. A cut-off run does not count. */
export function runStartOf(call: Call): number | undefined {
  const { result, delayed, approved, approval, startedAt: calledAt } = call;
  if (approval || isQueued(call) || result?.neverStarted || result?.ending === 'denied') return undefined;
  const startedAt = (result ?? delayed ?? approved)?.startedAt;
  return earlierRunsOf(call).length > 0 ? startedAt : (startedAt ?? calledAt);
}

export function runCountOf(call: Call): number {
  return earlierRunsOf(call).length + Number(runStartOf(call) !== undefined);
}
