// The activity feed, as the library and the client give it.
import type { Context } from '../base/context.js';
import type { MeanwhileError, Stall } from '../base/errors.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { SkipReason } from './schedules.js';

export const ACTIVITY_TYPES = ['approval', 'question', 'stalled', 'settled', 'skipped'] as const;

export type ActivityType = (typeof ACTIVITY_TYPES)[number];

interface Item {
  /** Pass it as `after` to read the items that follow this one. */
  readonly cursor: string;
  /** No other item has it, and it never changes, so it tells you when you are given an item a second time. */
  readonly id: string;
  /** When it happened, in milliseconds since 1970. */
  readonly at: number;
  /** The context that its conversation or schedule had then. */
  readonly context: Context;
}

interface ConversationItem extends Item {
  readonly conversationId: string;
  readonly agent: string;
  readonly title: string;
  /** Present if `conversationId` is a sub-agent's conversation: the one that gave it its task. */
  readonly parentId?: string;
}

interface CallItem extends ConversationItem {
  readonly callId: ToolCallId;
  /** The tool's name. */
  readonly name: string;
  /** When the call stops waiting, if it has a deadline. */
  readonly dueAt?: number;
}

/** A call has asked for approval. Pass `callId` to the `decide` of `conversationId`. */
export interface ApprovalItem extends CallItem {
  readonly type: 'approval';
  /** The call's input, as JSON. */
  readonly arguments: string;
  /** How often the call has asked before. Pass it to `decide`, so that an earlier item cannot decide a later request. */
  readonly repeat: number;
  /** Present if the call asks again after a deploy: what its tool would now make of `arguments`, as JSON. */
  readonly parsed?: string;
}

/** A call has asked a question. Pass `callId` to the `resolve` of `conversationId`. */
export interface QuestionItem extends CallItem {
  readonly type: 'question';
  readonly question: Question;
}

/** A conversation cannot go on until somebody acts. A sub-agent's stall makes no item if it ends the sub-agent's task. */
export interface StalledItem extends ConversationItem {
  readonly type: 'stalled';
  readonly stall: Stall;
}

/** The model has ended its turn with no call open, or the conversation was stopped. A sub-agent's answer makes no item. */
export interface SettledItem extends Omit<ConversationItem, 'parentId'> {
  readonly type: 'settled';
  /** The model's last words. It is empty if there were none, or after a stop. */
  readonly text: string;
  /** Present if `text` is only the first 4,000 characters. */
  readonly truncated?: true;
  readonly stopped?: true;
  /** The last box of the history at that moment. */
  readonly boxId: number;
}

/** A schedule was due, and did not fire. */
export interface SkippedItem extends Item {
  readonly type: 'skipped';
  readonly scheduleId: string;
  readonly dueAt: number;
  /** How many later due times had passed too, and were skipped with it. The count stops at 100. */
  readonly merged: number;
  readonly reason: SkipReason;
  /** What happened, for a person to read. */
  readonly message: string;
  readonly agent?: string;
  /** The conversation that was in the way, if one was. */
  readonly conversationId?: string;
}

/** Later releases may add types: ignore those that you do not know. */
export type ActivityItem = ApprovalItem | QuestionItem | StalledItem | SettledItem | SkippedItem;

/** An item is given if it meets every filter. */
export interface ActivityFilter {
  /** Each of these fields must be in its context, with an equal value. */
  readonly context?: Context;
  /** Defaults to all of them. */
  readonly types?: readonly ActivityType[];
  /**
   * The `cursor` of the last item or page that you have, or `'now'` for only what happens next. Without it, reading starts
   * at the oldest item. A cursor of another store, or from before a restore, is `cursor_foreign`. One that is followed by
   * an item which has since been dropped for its age is `cursor_expired`.
   */
  readonly after?: string;
}

export interface ActivityOptions extends ActivityFilter {
  /** Ends the iteration, without an error. */
  readonly signal?: AbortSignal;
  /** Called with false and the reason when a client loses its connection, and with true when it is back. */
  readonly onConnection?: (connected: boolean, reason?: MeanwhileError) => void;
}

export interface ActivityPageOptions extends ActivityFilter {
  /** From 1 to 1,000. Defaults to 100. A page of very large items holds fewer. */
  readonly limit?: number;
}

export interface ActivityPage {
  /** Oldest first. */
  readonly items: ActivityItem[];
  /** Pass it as `after` for the next page, even if this one is empty. */
  readonly cursor: string;
  /** Whether the feed goes on after `cursor` already. */
  readonly more: boolean;
}
