import type { ToolOutcome } from '../boxes/tool-fields.js';
import { readResult, reasonsOf, TooLong, type Written } from './result-text.js';

// A registered symbol, since the command and a user's module may each have loaded a copy of this package.
const DETAILS = Symbol.for('meanwhile.failure');

export function failed(text: string): ToolOutcome {
  return { status: 'error', text };
}

export function succeeded(text: string): ToolOutcome {
  return { status: 'ok', text };
}

/** What a failure of one of our own tools says besides its message. */
export interface Details {
  /** For a call that may have done its work, or some of it. */
  readonly ending?: 'unknown' | 'timed_out';
  /** What a script gets on the error, as JSON. */
  readonly value?: string;
  /** The tool has done its work, and only its result is lost. */
  readonly dropped?: true;
}

export function withDetails<Failure extends Error>(error: Failure, details: Details): Failure {
  return Object.assign(error, { [DETAILS]: details });
}

/** What a run of a tool has come to. */
export type RunOutcome = ToolOutcome & Written & Details;

function failedBy(error: unknown): RunOutcome {
  return { ...failed(reasonsOf(error)), ...(Object(error)[DETAILS] as Details | undefined) };
}

function markDropped(error: unknown): never {
  throw error instanceof TooLong ? withDetails(error, { dropped: true }) : error;
}

/** Turns whatever a tool returns or throws into an outcome of at most `maxChars`. Never rejects. */
export async function outcomeOf(run: () => unknown, maxChars: number, signal?: AbortSignal): Promise<RunOutcome> {
  const outcome: RunOutcome = await (async () => readResult(await run(), maxChars, signal).catch(markDropped))().then(
    (written) => ({ status: 'ok', ...written }),
    failedBy,
  );
  const chars = Math.max(outcome.text.length, outcome.value?.length ?? 0);
  if (chars <= maxChars) return outcome;
  const size = `${chars} characters, over the limit resultChars of ${maxChars}`;
  const dropped = outcome.status === 'ok' ? ({ dropped: true } as const) : outcome.ending && { ending: outcome.ending };
  return { ...failed(`The tool ran, but its result was dropped: it had ${size}.`), ...dropped };
}
