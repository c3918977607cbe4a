import { type Call, type CallResult, stateOf } from '../../view/index.js';
import { countsText } from '../../view/script-summary.js';
import { briefArguments, callLabel, endingText, resultSuffix } from './call-text.js';
import { diffRows, stderrLines } from './diff.js';
import { SCRIPT_DIFFS } from './script-text.js';
import { note, oneLine } from './terminal.js';

/** How many calls of each kind get a line. Failures and changes of files have their own share, so successes cannot hide them. */
const SHARES = { ok: 10, error: 10, changed: SCRIPT_DIFFS };
/** The counts are printed after this long, and then at intervals that double up to the longest. */
const FIRST_INTERVAL_MS = 2000;
const LONGEST_INTERVAL_MS = 60_000;

/** Prints what one script's calls do, beneath the script, in a number of lines that does not grow with theirs. */
export class ScriptLines {
  readonly #script: Call;
  readonly #printed = { ok: 0, error: 0, changed: 0 };
  #intervalMs = FIRST_INTERVAL_MS;
  #countedAt = Date.now();
  #counts = '';

  constructor(script: Call) {
    this.#script = script;
  }

  step(call: Call, result: CallResult): void {
    if (call.timer) return;
    const kind = result.changes?.length ? 'changed' : result.status;
    const place = ++this.#printed[kind];
    if (place === SHARES[kind] + 1) {
      const which = { ok: 'succeed', error: 'fail', changed: 'change files' }[kind];
      note(`  … further calls of ${callLabel(this.#script)} that ${which} are only counted`);
    }
    if (place > SHARES[kind]) return;
    const words = [stateOf(call) === 'ok' ? '✓' : '✗', callLabel(call), oneLine(briefArguments(call), 60)];
    note(`  ${[...words, endingText(result)].filter(Boolean).join(' ')}${resultSuffix(result)}`);
    if (result.changes) process.stderr.write(stderrLines(diffRows(result.changes), '    '));
  }

  count(): void {
    const { name, script, result } = this.#script;
    // A script with no name is in no status, so its counts are not known.
    if (!name || !script || result || Date.now() - this.#countedAt < this.#intervalMs) return;
    const counts = countsText(script.counts, script);
    if (counts === this.#counts) return;
    note(`  ${callLabel(this.#script)}: ${counts}`);
    this.#counts = counts;
    this.#countedAt = Date.now();
    this.#intervalMs = Math.min(2 * this.#intervalMs, LONGEST_INTERVAL_MS);
  }
}
