// What passes between the runtime and a script's engine, which runs in a worker thread. `engine/` is the other side.

/** All that decides what a script does, apart from its deliveries. */
export interface ScriptSetup {
  readonly code: string;
  /** 32 hex digits, for `Math.random`. */
  readonly seed: string;
  /** The script's clock until its first delivery. */
  readonly startedAt: number;
  readonly timeZone: string;
  readonly maxCalls: number;
  readonly memoryBytes: number;
  /** For the input of one call. Without it, only the memory bounds that. */
  readonly inputChars?: number;
}

/** The end of a call or a timer, as the script is given it. */
export interface Delivery {
  readonly index: number;
  /** The script's clock from then on, unless it is later already. */
  readonly at: number;
  /** A `Delivered`, as JSON. */
  readonly json: string;
}

export interface Delivered {
  readonly value?: unknown;
  /** Present if the call did not succeed. */
  readonly failure?: { readonly message: string; readonly ending: string; readonly expired?: true };
  readonly images?: readonly PictureHandle[];
  readonly files?: readonly { readonly name: string; readonly text: string }[];
}

export interface PictureHandle {
  /** The call's index and the attachment's, with a colon between them. */
  readonly picture: string;
}

/** Calls and timers share one count, from 0, in the order in which the code makes them. */
export type CallAction = {
  readonly type: 'call';
  readonly index: number;
  readonly name: string;
  readonly input: string;
  readonly fresh: boolean;
};

export type TimerAction = { readonly type: 'timer'; readonly index: number; readonly ms: number };

export type Action =
  | CallAction
  | TimerAction
  | { readonly type: 'clearTimer'; readonly index: number }
  | { readonly type: 'notify'; readonly text: string };

/** Why a script has not run to its end. */
export type FailureKind =
  | 'syntax'
  | 'threw'
  | 'unhandled'
  | 'neverSettles'
  | 'badReturn'
  | 'diverged'
  | 'calls'
  | 'memory'
  | 'input'
  | 'compute'
  | 'engine';

export interface Failure {
  readonly kind: FailureKind;
  /** What was thrown. The script may have written it. */
  readonly error?: string;
  readonly line?: number;
}

export interface ScriptEnd {
  readonly failure?: Failure;
  /** A string as it is, and any other value as JSON. It is cut one character past `RETURNED_CHARS`. */
  readonly returned?: string;
  readonly pictures: readonly string[];
}

/** What a script has done with some deliveries. */
export interface Reaction {
  readonly actions: readonly Action[];
  /** All that it has printed so far, less the middle if that is long. Present only if it has changed. */
  readonly printed?: string;
  /** The size of the engine's memory, which never shrinks. */
  readonly memoryBytes?: number;
  readonly end?: ScriptEnd;
}

export function failedWith(failure: Failure): Reaction {
  return { actions: [], end: { failure, pictures: [] } };
}

/** The main thread parses each input, and must not be held up. */
export const INPUT_VALUES = 200_000;
export const RETURNED_CHARS = 30_000;
export const PRINTED_CHARS = 30_000;

/** One run of a script's code, from its start. */
export interface Engine {
  /**
   * Gives the script each delivery in turn, having started its code if this is the first call. The start and each delivery
   * may take `computeMs`. Resolves with `undefined` if the engine is lost, so that a new one must replay. Never rejects.
   */
  run(deliveries: readonly Delivery[], computeMs: number): Promise<Reaction | undefined>;
  close(): void;
}

export interface Engines {
  /** Says that a script may come soon. */
  prepare(): void;
  open(setup: ScriptSetup): Engine;
}

/** A message to a thread. The first for each engine has its `setup`. */
export type ThreadRequest =
  | {
      readonly id: number;
      readonly setup?: ScriptSetup;
      readonly deliveries: readonly Delivery[];
      readonly computeMs: number;
    }
  | { readonly id: number; readonly close: true };

export interface ThreadReply {
  readonly id: number;
  readonly reaction: Reaction;
}

/** The places in the memory that a thread shares, where it can be watched while it is too busy to answer. */
export const SHARED = {
  /** The engine that is running, or 0. */
  engine: 0,
  /** How many requests, and how many deliveries, it has begun. */
  requests: 1,
  deliveries: 2,
  /** Set by the pool: the only engine that the thread may still run. */
  only: 3,
} as const;
