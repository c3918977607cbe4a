import { constants } from 'node:os';
import { usageError } from '../output/report.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const MAX_DRAIN_SECONDS = 7 * 24 * 3600;

type Signal = (typeof SIGNALS)[number];

/** The two stages in which signals end a process that runs tools. Each has a signal's name as its reason. */
export interface Shutdown {
  /** Aborted by the first signal: running calls may still finish. */
  readonly interrupted: AbortSignal;
  /** Aborted by the second: they are to be aborted too. One more signal ends the process at once. */
  readonly hurried: AbortSignal;
}

/** A signal that is in `urgent` takes both stages at once. */
export function shutdown(urgent: readonly Signal[] = []): Shutdown {
  const [first, second] = [new AbortController(), new AbortController()];
  const onSignal = (signal: Signal) => {
    process.exitCode = 128 + constants.signals[signal];
    if (second.signal.aborted) process.exit();
    const hurries = first.signal.aborted || urgent.includes(signal);
    first.abort(signal);
    if (hurries) second.abort(signal);
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  return { interrupted: first.signal, hurried: second.signal };
}

/** Aborted by the first signal, with its name as the reason. A second signal ends the process at once. */
export function interruption(): AbortSignal {
  return shutdown(SIGNALS).interrupted;
}

/** Checks the value of `--drain`. */
export function drainMsOf(seconds: number | undefined): number | undefined {
  if (seconds === undefined) return undefined;
  if (seconds > MAX_DRAIN_SECONDS) throw usageError(`--drain is at most ${MAX_DRAIN_SECONDS} seconds.`);
  return seconds * 1000;
}
