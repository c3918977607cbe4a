import { callIdOf, type Outcome, type Result, toolNameOf, withoutSession } from '../base/boxes.js';
import { CHILD_AGENT, TOOL_NAMES } from '../base/catalog.js';
import type { NewBox } from '../base/seam.js';

export const MAX_CRASHES = 3;

export type Asked = 'cancel' | 'approve' | 'deny';

/** One start of a tool. The tool itself notes its `outcome`, its `files` and its `deferral`. */
export interface ToolRun {
  readonly signal: AbortSignal;
  readonly ownership: number;
  readonly at: number;
  outcome?: Outcome;
  files?: readonly string[];
  deferral?: { readonly at: number; readonly dueAt?: number; readonly otherwise?: Outcome };
}

/** All that the checks know of one call. */
export class Call {
  readonly id: string;
  readonly name: string;
  readonly label: string;
  /** It names a simulated tool, with arguments that fit. */
  readonly valid: boolean;
  readonly needsApproval: boolean;
  readonly asked = new Set<Asked>();
  /** What the user has given to `resolve`. */
  readonly resolutions: Outcome[] = [];
  readonly runs: ToolRun[] = [];
  /** What a new run may find in `saved`: the last value whose `save` resolved, and any that was given since. */
  saved: unknown[] = [undefined];
  idempotencyKey: string | undefined;
  /** The last ownership under which it was stored as running. */
  runningUnder: number | undefined;
  /** Every ownership that has stored a record in which it is running. */
  readonly ranUnder = new Set<number>();
  /** It has been stored as deferred. */
  deferred = false;
  result: Result | undefined;
  /** The store has told the runtime that the result is stored. */
  knownEnded = false;
  /** A crash whose recovery is cut off may or may not be counted, so there is an upper and a lower count. */
  crashesAtMost = 0;
  crashesAtLeast = 0;

  constructor(box: NewBox) {
    const name = toolNameOf(box);
    this.id = callIdOf(box);
    this.name = name;
    this.label = `call ${withoutSession(this.id)} (${name})`;
    this.valid = TOOL_NAMES.some((known) => known === name) && box.contents.includes('"risky"');
    this.needsApproval = name === 'gated' || (name === 'sometimesGated' && box.contents.includes('"risky":true'));
  }

  get mayRerun(): boolean {
    return ['repeatable', 'deferring', CHILD_AGENT].includes(this.name);
  }

  /** Its deadline, if it is deferred and has one. */
  get dueAt(): number | undefined {
    return this.deferred ? this.runs.at(-1)?.deferral?.dueAt : undefined;
  }
}
