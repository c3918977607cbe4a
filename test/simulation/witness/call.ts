import {
  argumentsOf,
  callIdOf,
  isFromChild,
  type Outcome,
  type Result,
  sameOutcome,
  scriptBoxIdOf,
  toolNameOf,
  withoutSession,
} from '../base/boxes.js';
import { CHILD_AGENT, TOOL_NAMES } from '../base/catalog.js';
import type { NewBox } from '../base/seam.js';

export const MAX_CRASHES = 3;

export type Asked = 'cancel' | 'approve' | 'deny';

/** One start of a tool. The tool itself notes its `outcome`, its `files` and its `deferral`. */
export interface ToolRun {
  /** Reading the tool's own signal can abort it, so this follows its event. */
  readonly signal: { aborted: boolean };
  /** It was aborted because its host had just thawed. */
  lapsed?: boolean;
  readonly ownership: number;
  readonly at: number;
  outcome?: Outcome;
  /** When the runtime has had the chance to see that the tool returned. In haste, a timer can fire before that. */
  endedAt?: number;
  files?: readonly string[];
  deferral?: { readonly at: number; readonly dueAt?: number; readonly otherwise?: Outcome };
}

/** Whether a sub-agent's result has come from its child. A script gets the child's words alone. */
export function isChildsResult({ scriptBoxId }: Call, result: Result): boolean {
  return !result.reused && (isFromChild(result) || (scriptBoxId > 0 && result.status === 'ok'));
}

/** All that the checks know of one call. */
export class Call {
  readonly id: string;
  readonly name: string;
  readonly input: string;
  readonly label: string;
  /** Its place among the calls that the model has made, from 1. For a call that a script has made, 0. */
  readonly ordinal: number;
  /** The box of the script that has made it, or 0. */
  readonly scriptBoxId: number;
  /** It is a script that has started. */
  isScript = false;
  /** For a script's timer: between which times it is due. */
  timer: { readonly earliest: number; readonly latest: number } | undefined;
  /** The files that come with its result. */
  files: readonly string[] = [];
  /** It names a simulated tool, with arguments that fit. */
  readonly valid: boolean;
  readonly needsApproval: boolean;
  /** The input that it has run with, if that is not its own. */
  edit: string | undefined;
  readonly asked = new Set<Asked>();
  /** What the user has given to `resolve`. */
  readonly resolutions: Outcome[] = [];
  readonly runs: ToolRun[] = [];
  /** What a new run may find in `saved`: the last value whose `save` resolved, and any that was given since. */
  saved: unknown[] = [undefined];
  idempotencyKey: string | undefined;
  /** The last ownership under which it was stored as running. */
  runningUnder: number | undefined;
  /** When that was. Its timeout runs from then on, also while a thaw holds its tool back. */
  runningSince = Number.POSITIVE_INFINITY;
  /** Every ownership that has stored a record in which it is running. */
  readonly ranUnder = new Set<number>();
  /** It has been stored as deferred. */
  deferred = false;
  /** It is deferred, and its tool is not stored as having returned. */
  starting = false;
  /** How often its tool's `onCancel` was called. */
  cancels = 0;
  result: Result | undefined;
  /** The store has told the runtime that the result is stored. */
  knownEnded = false;
  /** A crash whose recovery is cut off may or may not be counted, so there is an upper and a lower count. */
  crashesAtMost = 0;
  crashesAtLeast = 0;

  constructor(box: NewBox, ordinal: number) {
    const name = toolNameOf(box);
    this.id = callIdOf(box);
    this.name = name;
    this.input = argumentsOf(box);
    this.scriptBoxId = scriptBoxIdOf(box);
    this.ordinal = this.scriptBoxId ? 0 : ordinal;
    this.label = `call ${withoutSession(this.id)} (${name})`;
    this.valid = TOOL_NAMES.some((known) => known === name) && box.contents.includes('"risky"');
    this.needsApproval = name === 'gated' || (name === 'sometimesGated' && box.contents.includes('"risky":true'));
  }

  get mayRerun(): boolean {
    return ['repeatable', 'deferring', 'script', CHILD_AGENT].includes(this.name);
  }

  get isTimer(): boolean {
    return this.timer !== undefined;
  }

  /** It has started, and has ended without its tool saying how. */
  get isInDoubt(): boolean {
    const { ending = '', neverStarted } = this.result ?? {};
    return !neverStarted && ['unknown', 'cancelled', 'stopped', 'timed_out'].includes(ending);
  }

  /** A call can be deferred by the write that ends it, and then only its result tells. */
  get hadDeferred(): boolean {
    return this.deferred || this.result?.deferred === true;
  }

  /** What a script is to get from it, if it has succeeded. Only the model is told which child has answered. */
  get value(): string | undefined {
    return this.result?.text.replace(/^Conversation: .*\n(It ended without a word\.)?/, '');
  }

  /** Its deadline, if it is deferred and has one. */
  get dueAt(): number | undefined {
    const asked = this.deferrals.every(({ dueAt }) => dueAt !== undefined) ? this.deferrals.at(-1)?.dueAt : undefined;
    return this.deferred ? (this.timer?.latest ?? asked) : undefined;
  }

  /** What each run has asked of `defer`. A crash can leave any of them as the one that is stored. */
  get deferrals(): NonNullable<ToolRun['deferral']>[] {
    return this.runs.flatMap(({ deferral }) => deferral ?? []);
  }

  /** Whether its result leaves its job unwanted. */
  get isCalledOff(): boolean {
    const { result } = this;
    if (!result) return false;
    const isOtherwise = this.deferrals.some(({ otherwise }) => sameOutcome(otherwise, result));
    return isOtherwise || ['cancelled', 'stopped', 'timed_out'].includes(result.ending ?? '');
  }
}
