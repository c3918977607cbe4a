import { argumentsOf } from '../base/boxes.js';
import type { ChatBox } from '../base/seam.js';
import type { Asked, Call } from './call.js';
import { ReferenceRun, type Step } from './reference-run.js';

interface StoredStep extends Step {
  readonly index: number;
  /** The time that its result shows the script, if it keeps the clock of an earlier script. */
  readonly at: number | undefined;
}

/** All that the checks know of one script that has started. */
export class Script {
  readonly call: Call;
  readonly boxId: number;
  readonly code: string;
  /** Its code, run on the results in the order in which they are stored. */
  readonly reference: ReferenceRun;
  /** Its stored calls and timers. */
  readonly steps = new Map<Call, StoredStep>();
  /** Those that have ended, in the order of their results. */
  readonly ended: Call[] = [];
  /** The script that it reuses, and the one that reuses it. */
  readonly earlier: Script | undefined;
  later: Script | undefined;
  /** The calls of earlier scripts that had succeeded when it started, and which of its own each has answered. */
  readonly inherited: ReadonlySet<Call>;
  readonly reused = new Map<Call, Call>();
  /** How many of its notices are stored. */
  notices = 0;
  /** What users have asked for all its calls to a tool, and the tools for which such a decision is known to be stored. */
  readonly askedForAll: { readonly name: string | undefined; readonly what: Asked }[] = [];
  readonly decidedForAll = new Set<string>();
  /** Set once its failure is stored: when the time ends for the calls that are running. */
  finishBy: number | undefined;
  /** The crashes since one of its calls last ran to a known end, and whether there have ever been too many. */
  crashes = 0;
  mayBeGivenUp = false;

  constructor(call: Call, box: ChatBox, startedAt: number, earlier: Script | undefined) {
    this.call = call;
    this.boxId = box.id;
    this.code = JSON.parse(argumentsOf(box)).code;
    this.reference = new ReferenceRun(this.code, startedAt);
    this.earlier = earlier;
    this.inherited = new Set(this.unusedSuccesses());
    if (earlier) earlier.later = this;
  }

  /** Without its timers. */
  get calls(): Call[] {
    return [...this.steps.keys()].filter(({ isTimer }) => !isTimer);
  }

  /** What its code has made before `index`, and is not stored yet. */
  unstoredSteps(index = Number.POSITIVE_INFINITY): Step[] {
    const stored = new Set([...this.steps.values()].map((step) => step.index));
    return this.reference.conduct.steps.filter((_step, each) => each < index && !stored.has(each));
  }

  /** The calls of the scripts that it reuses, oldest first. */
  get earlierCalls(): Call[] {
    return this.earlier ? [...this.earlier.earlierCalls, ...this.earlier.calls] : [];
  }

  /** Those of them that have really run and succeeded, and have not answered a call here. */
  unusedSuccesses(): Call[] {
    return this.earlierCalls.filter(
      (call) => call.result?.status === 'ok' && !call.result.reused && !this.reused.has(call),
    );
  }
}
