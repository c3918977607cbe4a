import type { StallCode } from '../base/errors.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Usage } from '../codex/provider.js';

export interface Stall {
  readonly code: StallCode;
  /** What happened, and what to do about it. */
  readonly message: string;
  /** For `usage_limit`, when the limit resets, in milliseconds since 1970, if the provider says so. */
  readonly resetsAt?: number;
}

/** A failed turn that will be tried again without anybody asking. */
export interface Retry {
  readonly code: StallCode;
  readonly message: string;
  /** When, in milliseconds since 1970. */
  readonly at: number;
}

/** A call that has no result yet. */
export interface CallControl {
  readonly callId: ToolCallId;
  readonly name: string;
  readonly boxId: number;
  readonly calledAt: number;
  /** While this is set, the tool has certainly not started. */
  gate?: { readonly kind: 'unchecked' } | { readonly kind: 'asked'; readonly arguments: string };
  /** It runs on a worker, and so does not depend on the conversation's owner. */
  remote?: true;
  /** How many owners have died while it ran. */
  crashes: number;
}

/** What history alone cannot tell. It is stored as JSON, in the same transaction as the boxes and the inbox. */
export interface Control {
  /** The model has input to answer. */
  owed: boolean;
  stall?: Stall;
  retry?: Retry;
  calls: CallControl[];
  /** Turns that failed since the model last finished a response: by an overload or a rate limit, and otherwise. */
  overloads?: number;
  failures: number;
  /** Crashes that left a turn due, since a turn last ended. */
  crashes?: number;
  /** Model requests since the last message from outside. */
  requests: number;
  /** Responses in a row whose calls were all malformed. */
  malformed: number;
  /** The last box in history when the conversation was last stopped. */
  stoppedAt: number;
  /** Running totals, by which a reader can tell what happened between two looks. */
  queued: number;
  usage: Usage;
  /** The host's offset from UTC in minutes, each time that it changed, oldest first. Before the first it was 0. */
  utcOffsets?: [since: number, minutes: number][];
  /** The boxes up to this one were imported, so their true times are not known. */
  imported?: number;
  /** The start of the first User Message. */
  title: string;
}

export function newControl(): Control {
  return {
    owed: false,
    calls: [],
    failures: 0,
    requests: 0,
    malformed: 0,
    stoppedAt: 0,
    queued: 0,
    usage: { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 },
    title: '',
  };
}

export function turnIsDue(control: Control): boolean {
  return control.owed && !control.stall;
}

/** Whether an owner would have something to do. */
export function isUnfinished(control: Control): boolean {
  return turnIsDue(control) || control.calls.length > 0;
}
