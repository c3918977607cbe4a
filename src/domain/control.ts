import type { Context } from '../base/context.js';
import type { ChildDecision } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Retry } from '../view/events.js';
import type { Budget, Usage } from '../view/usage.js';
import type { Cancellation } from './calls.js';
import type { LatestInstructions } from './given-instructions.js';

/** What `update` can change. A model, an effort or a budget that is not set here is the agent's. */
export interface Settings {
  /** Until somebody sets it, the start of the first User Message. */
  readonly title: string;
  readonly context: Context;
  /** Without it, that of the host. */
  readonly timeZone?: string;
  readonly model?: string;
  readonly effort?: string;
  readonly budget?: Budget;
}

/** What the model is waiting for. A wait outlasts its turn, its thread and its process. */
export interface StoredWait {
  readonly mode: 'all' | 'any';
  /** The `list` of the calls that it waits for. Without one, it waits for every open call. */
  readonly list?: ToolCallId;
}

/**
 * An exchange runs from a message until the model has ended its turn with no call open and no result unread, or until
 * a stop. Messages that the model reads meanwhile belong to it too.
 */
export interface ExchangeEnd {
  /** Its last box. */
  readonly through: number;
  readonly stopped: boolean;
}

/** A schedule's latest message, which arrived after this box. */
export interface ArrivedFiring {
  readonly scheduleId: string;
  readonly afterBoxId: number;
}

/** What a conversation's state cannot tell. It is stored in the same transaction as the boxes and the inbox. */
export interface Control {
  readonly wait?: StoredWait;
  readonly retry?: Retry;
  /** Somebody has asked for a checkpoint, which comes before any turn. */
  readonly compact?: true;
  /** Turns that failed by an overload or a rate limit since the model last finished a response. */
  readonly overloads?: number;
  /** Turns that failed by any other passing fault since then. */
  readonly failures: number;
  /** Crashes during turns, since a turn last ended. */
  readonly crashes?: number;
  /** Model requests since the last message from outside. */
  readonly requests: number;
  /** Responses in a row whose calls were all malformed. */
  readonly malformed: number;
  /** The latest exchange to end, which began after the box `after`. */
  readonly lastExchange?: ExchangeEnd & { readonly after: number };
  /** How many boxes have ever entered the inbox. A reader compares two counts to find the new ones. */
  readonly queued: number;
  /** How many messages have ever been withdrawn from the inbox. */
  readonly withdrawn?: number;
  readonly usage: Usage;
  /** The offset from UTC in minutes, each time that a message found it changed, oldest first. Before the first it was 0. */
  readonly utcOffsets?: readonly (readonly [since: number, minutes: number])[];
  /** The boxes up to this one were imported, so their true times are not known. */
  readonly imported?: number;
  /** `usage` split by model. What format 1 counted is under no model. */
  readonly usageByModel?: Readonly<Record<string, Usage>>;
  /** Under a budget: the estimated tokens of the request that is under way. */
  readonly estimate?: number;
  /** The tokens of the model's last request and response. */
  readonly contextTokens?: number;
  readonly instructions?: LatestInstructions;
  readonly settings: Settings;
  /** In a child: the parent's call that waits for it. */
  readonly reportTo?: {
    readonly callId: ToolCallId;
    /** The last box before the task. */
    readonly afterBoxId: number;
    /** The `requestKey` of each request for approval, and each question, that the parent knows of. */
    readonly approvals: readonly string[];
    /** The latest requests for approval that were decided here or below. Each report carries them all. */
    readonly decisions?: readonly ChildDecision[];
    /** A box whose words the parent has yet to be given. */
    readonly words?: number;
    /** The JSON Schema, as text, that the answer must fit, and how often the child has been asked to correct it. */
    readonly output?: string;
    readonly corrections?: number;
    /** The parent knows of the present stall, which does not end the task. */
    readonly toldOfStall?: true;
  };
  /** In a child: the agents above it that had a hook or a budget when it was made, so that no process runs it without those. Its own agent is among them if only a function names that. */
  readonly hookedBy?: readonly string[];
  /** The messages of schedules whose work may still be open. `openFirings` tells which. */
  readonly firings?: readonly ArrivedFiring[];
  readonly cancellations?: readonly Cancellation[];
  /** In a parent: children that must still be told to stop, because their call ended before they answered. */
  readonly childrenToStop?: readonly { readonly id: string; readonly callId: ToolCallId }[];
}

export function newControl(): Control {
  return {
    failures: 0,
    requests: 0,
    malformed: 0,
    queued: 0,
    usage: { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 },
    settings: { title: '', context: {} },
  };
}

export function utcOffsetAt({ utcOffsets }: Control, at: number): number {
  return utcOffsets?.findLast(([since]) => since <= at)?.[1] ?? 0;
}

/** The value of `lastExchange` once `ends`, oldest first, have followed the box `after`. */
export function lastOf(ends: readonly ExchangeEnd[], after = 0): Control['lastExchange'] {
  const last = ends.at(-1);
  return last && { ...last, after: ends.at(-2)?.through ?? after };
}
