import { earlierScripts, type LoggedResult, type ScriptLog } from '../../state/script-log.js';
import { keyOfStep } from '../calls/script-link.js';

/** When a result came in the scripts that one reuses. */
export interface Turn {
  /** Results with a lower one came first. */
  readonly rank: number;
  /** The script's clock then. */
  readonly at: number;
  /** Whether the script went on from there to make a call that succeeded. */
  readonly wasPassed: boolean;
}

/** The script's clock once it has been given this result, unless it was later already. */
export function clockAfter({ call, end }: LoggedResult): number {
  return call.step.at ?? end.endedAt ?? 0;
}

/** A reused result is known by the call that really ran, and a repeated call by the key that it has kept. */
function sourceOf({ call, status, end }: LoggedResult): string {
  return status === 'ok' ? (end.reused ?? call.callId) : keyOfStep(call);
}

/**
 * The order in which the scripts that `script` reuses were given their results. Given them in that order again, the same
 * code takes the same path: it wins the same races, and draws the same random numbers for the same calls.
 */
export class EarlierOrder {
  readonly #turns = new Map<string, Turn>();

  constructor(script: ScriptLog) {
    // The latest script decides. What it never got to follows, in the order of the one before.
    for (const { calls, results } of earlierScripts(script).reverse()) {
      const successes = [...calls.values()].filter(({ step, result }) => !step.timer && result?.status === 'ok');
      const passed = successes.reduce((most, { after }) => Math.max(most, after), 0);
      for (const [place, result] of results.entries()) {
        const source = sourceOf(result);
        const known = this.#turns.get(source) ?? { rank: this.#turns.size, at: clockAfter(result), wasPassed: false };
        this.#turns.set(source, { ...known, wasPassed: known.wasPassed || place < passed });
      }
    }
  }

  of(result: LoggedResult): Turn | undefined {
    return this.#turns.get(sourceOf(result));
  }

  /** Of the call that did not succeed, and had this idempotency key. */
  ofKey(key: string | undefined): Turn | undefined {
    return this.#turns.get(key ?? '');
  }
}
