import type { Journal } from '../journal/journal.js';

/**
 * Returns a function that records a value in a step. While the store refuses writes, a value is merged into the one that
 * is still waiting, so that a tool which goes on reporting takes no more memory.
 */
export function keepingLatest<T>(
  journal: Journal,
  signal: AbortSignal | undefined,
  merge: (older: T, newer: T) => T,
  record: (value: T) => void,
): (value: T) => Promise<void> {
  let waiting: { value: T; readonly stored: Promise<void> } | undefined;
  return (value) => {
    if (waiting && journal.steps.writeFailure) {
      waiting.value = merge(waiting.value, value);
      return waiting.stored;
    }
    const work = () => {
      if (waiting === entry) waiting = undefined;
      record(entry.value);
    };
    const entry = { value, stored: journal.step(work, signal) };
    // A caller need not wait for it.
    entry.stored.catch(() => undefined);
    waiting = entry;
    return entry.stored;
  };
}

export interface Report {
  readonly text: string;
  readonly wake: boolean;
  readonly skipped: number;
}

/** A message that wakes the model is never pushed out by one that does not. */
export function mergeReports(older: Report, newer: Report): Report {
  return { ...(newer.wake || !older.wake ? newer : older), skipped: older.skipped + 1 };
}
