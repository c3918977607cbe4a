import type { Decision } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Retry, Stall } from '../view/events.js';
import type { Usage } from '../view/usage.js';

/** How far an open call has come. In the first three phases its tool has certainly not started. */
export type CallPhase =
  /** Its arguments, and whether it needs approval, are being checked. */
  | { readonly kind: 'checking' }
  | { readonly kind: 'awaitingApproval'; readonly arguments: string }
  /** It may start, as soon as one of the `concurrentTools` slots is free. */
  | { readonly kind: 'queued' }
  | { readonly kind: 'running' }
  /** It is handed to a worker, and so outlives the conversation's owner. */
  | { readonly kind: 'remote' };

/** A call that has no result yet. */
export interface CallControl {
  readonly callId: ToolCallId;
  readonly name: string;
  readonly boxId: number;
  readonly calledAt: number;
  readonly phase: CallPhase;
  /** The approval that it was given. */
  readonly decision?: Decision;
  /** When its tool first started in the conversation's owner. */
  readonly startedAt?: number;
  /** How many owners have died while it ran. */
  readonly crashes: number;
}

/** What history alone cannot tell. It is stored in the same transaction as the boxes and the inbox. */
export interface Control {
  /** The model has input to answer. */
  readonly owed: boolean;
  readonly stall?: Stall;
  readonly retry?: Retry;
  /** In the order of their Tool Call boxes. */
  readonly calls: readonly CallControl[];
  /** Turns that failed by an overload or a rate limit since the model last finished a response. */
  readonly overloads?: number;
  /** Turns that failed by any other passing fault since then. */
  readonly failures: number;
  /** Crashes that left a turn due, since a turn last ended. */
  readonly crashes?: number;
  /** Model requests since the last message from outside. */
  readonly requests: number;
  /** Responses in a row whose calls were all malformed. */
  readonly malformed: number;
  /** The last box in history when the conversation was last stopped. */
  readonly stoppedAt: number;
  /** How many boxes have ever entered the inbox. A reader compares two counts to find the new ones. */
  readonly queued: number;
  readonly usage: Usage;
  /** The host's offset from UTC in minutes, each time that it changed, oldest first. Before the first it was 0. */
  readonly utcOffsets?: readonly (readonly [since: number, minutes: number])[];
  /** The boxes up to this one were imported, so their true times are not known. */
  readonly imported?: number;
  /** The start of the first User Message. */
  readonly title: string;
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

export function findCall(control: Control, callId: ToolCallId): CallControl | undefined {
  return control.calls.find((call) => call.callId === callId);
}

export function utcOffsetAt({ utcOffsets }: Control, at: number): number {
  return utcOffsets?.findLast(([since]) => since <= at)?.[1] ?? 0;
}
