import type { ScriptCounts } from '../boxes/call-end.js';
import { parseCallId } from '../boxes/call-id.js';
import { type Call, type Script, wasStopped } from './call.js';

const NO_CALLS: ScriptCounts = { calls: 0, done: 0, failed: 0 };

/** Keeps the calls and the counts of one script. A view can learn of them in any order. */
export class ScriptTally {
  readonly script: {
    boxId?: number;
    code?: string;
    counts: ScriptCounts;
    stopped: number;
    calls: Call[];
    open: Set<Call>;
  } = {
    counts: NO_CALLS,
    stopped: 0,
    calls: [],
    open: new Set(),
  } satisfies Script;
  /** A view that starts late can know this without having seen the script's result. */
  hasEnded = false;
  readonly #stopped = new Set<Call>();
  #reported: ScriptCounts | undefined;
  /** The calls that have ended after the script. No status or result counts them. */
  readonly #late = { done: 0, failed: 0 };

  add(call: Call): void {
    const { calls, open } = this.script;
    calls.splice(placeIn(calls, call), 0, call);
    open.add(call);
  }

  /** Call it whenever more is learnt of a call that has a result. An earlier page can show that it was only a timer. */
  end(call: Call): void {
    this.script.open.delete(call);
    if (wasStopped(call) && !call.timer) this.#stopped.add(call);
    else this.#stopped.delete(call);
    this.script.stopped = this.#stopped.size;
  }

  /** Takes the counts of a status or of the script's result. Returns whether they have changed. */
  report(counts: ScriptCounts): boolean {
    const before = this.script.counts;
    const { calls, done, failed } = counts;
    this.#reported = counts;
    this.script.counts = { calls, done: done + this.#late.done, failed: failed + this.#late.failed };
    return before.calls !== calls || before.done !== done || before.failed !== failed;
  }

  countLate({ result }: Call): void {
    this.#late[result?.ending === 'done' ? 'done' : 'failed'] += 1;
    if (this.#reported) this.report(this.#reported);
  }
}

/** Where a call belongs among those of its script. Earlier pages of history bring earlier calls. */
function placeIn(calls: readonly Call[], call: Call): number {
  const sequenceOf = (each: Call | undefined) => parseCallId(each?.callId ?? '')?.sequence ?? 0;
  const sequence = sequenceOf(call);
  if (sequenceOf(calls.at(-1)) < sequence) return calls.length;
  let [low, high] = [0, calls.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sequenceOf(calls[middle]) < sequence) low = middle + 1;
    else high = middle;
  }
  return low;
}
