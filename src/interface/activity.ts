// The activity feed, as the library and the client give it.
import type { Context } from '../base/context.js';
import type { MeanwhileError, Stall } from '../base/errors.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { SkipReason } from './schedules.js';

export const ACTIVITY_TYPES = ['approval', 'question', 'stalled', 'settled', 'skipped'] as const;

/** The `type` of an item in the activity feed. */
export type ActivityType = (typeof ACTIVITY_TYPES)[number];

interface Item {
  /** Pass this cursor as `after` to read the items that follow this one. */
  readonly cursor: string;
  /** An ID that no other item has and that never changes. Use it to notice an item that comes a second time. */
  readonly id: string;
  /** When the cause of the item happened, in milliseconds since 1970. */
  readonly at: number;
  /** The context that the item's conversation or schedule had at that time. */
  readonly context: Context;
}

interface ConversationItem extends Item {
  /** The conversation that the item is about. */
  readonly conversationId: string;
  /** The name of the conversation's agent. */
  readonly agent: string;
  /** The conversation's title. */
  readonly title: string;
  /**
   * Present if `conversationId` is a sub-agent's conversation: the conversation that gave the sub-agent its task. The
   * item appears only once, and not again under that parent.
   */
  readonly parentId?: string;
}

interface CallItem extends ConversationItem {
  /** The call that waits for a person. */
  readonly callId: ToolCallId;
  /** The name of the call's tool. */
  readonly name: string;
  /** When the call stops waiting, in milliseconds since 1970, if it has a deadline. */
  readonly dueAt?: number;
}

/** A call has asked for approval. Open the conversation `conversationId`, and pass `callId` to its `decide`. */
export interface ApprovalItem extends CallItem {
  readonly type: 'approval';
  /** The call's input, as JSON. */
  readonly arguments: string;
  /**
   * How often the call has asked before. Pass this number to `decide`, so that an old notification cannot approve a
   * later request.
   */
  readonly repeat: number;
  /** Present if the call asks again after a deploy: the input that its tool would now be given, as JSON. */
  readonly parsed?: string;
}

/**
 * A call has asked a person a question. Open the conversation `conversationId`, and pass `callId` to its `resolve`, with
 * the option `repeat: question.repeat ?? 0` so that the answer cannot go to a later question.
 */
export interface QuestionItem extends CallItem {
  readonly type: 'question';
  /** What the call asks. */
  readonly question: Question;
}

/**
 * A conversation cannot go on until somebody acts. A sub-agent's stall makes an item only if the sub-agent keeps its
 * calls until a retry. Its other stalls go to the parent's model.
 *
 * A conversation that is damaged, or too large to load, gets this item when it first fails to load. That stall is not
 * stored in the conversation, so `list` does not find the conversation by its state.
 */
export interface StalledItem extends ConversationItem {
  readonly type: 'stalled';
  /** The cause of the stall, and what to do about it. */
  readonly stall: Stall;
}

/** The model has ended its turn with no call open, or the conversation was stopped. A sub-agent's answer makes no item. */
export interface SettledItem extends Omit<ConversationItem, 'parentId'> {
  readonly type: 'settled';
  /** The model's last words. The text is empty if there were none, or after a stop. */
  readonly text: string;
  /** Present if `text` is only the first 4,000 characters. */
  readonly truncated?: true;
  /** Present if the conversation was stopped. */
  readonly stopped?: true;
  /** The ID of the last box in the history at that moment. */
  readonly boxId: number;
}

/** A schedule was due, and did not fire. */
export interface SkippedItem extends Item {
  readonly type: 'skipped';
  /** The schedule that did not fire. */
  readonly scheduleId: string;
  /** When the schedule was due, in milliseconds since 1970. */
  readonly dueAt: number;
  /** How many later due times had also passed, and were skipped with this one. The count stops at 100. */
  readonly merged: number;
  /** Why the schedule did not fire. */
  readonly reason: SkipReason;
  /** What happened, for a person to read. */
  readonly message: string;
  /** The name of the schedule's agent. */
  readonly agent?: string;
  /** The conversation that caused the skip, if one did. */
  readonly conversationId?: string;
}

/**
 * One entry of the activity feed. An item is stored in the same transaction as its cause, so each cause has exactly one
 * item. Items are kept for 30 days, and are deleted with their conversation. An export holds no items, and an import or
 * a fork makes none. Later releases may add types, so ignore those that you do not know.
 */
export type ActivityItem = ApprovalItem | QuestionItem | StalledItem | SettledItem | SkippedItem;

/** Which items of the activity feed to read. An item is given if it meets every filter. */
export interface ActivityFilter {
  /** Gives only items whose context has each of these fields, with an equal value. */
  readonly context?: Context;
  /** The types of item to give. Defaults to all types. */
  readonly types?: readonly ActivityType[];
  /**
   * The `cursor` of the last item or page that you have, or `'now'` for only what happens next. By default, reading
   * starts at the oldest item. A cursor that would miss an item is refused with one of these codes:
   *
   * - `cursor_expired`: a later item that matches your filter has been dropped for its age. Read again without a
   *   cursor. A cursor that has missed nothing does not expire.
   * - `cursor_foreign`: the cursor is from another store, or from before a restore. Read again without a cursor.
   * - `store_damaged`: the next item fails its checksum. The error's message gives the cursor that leads past it.
   */
  readonly after?: string;
}

/** The options of `activity`, which follows the feed. */
export interface ActivityOptions extends ActivityFilter {
  /** Aborting this signal ends the iteration, without an error. */
  readonly signal?: AbortSignal;
  /** Called with false and the reason when a client loses its connection, and with true when the connection is back. */
  readonly onConnection?: (connected: boolean, reason?: MeanwhileError) => void;
}

/** The options of `activityPage`. */
export interface ActivityPageOptions extends ActivityFilter {
  /** The most items to return, from 1 to 1,000. Defaults to 100. A page of very large items holds fewer. */
  readonly limit?: number;
}

/** One page of the activity feed. */
export interface ActivityPage {
  /** The page's items, oldest first. */
  readonly items: ActivityItem[];
  /** Pass this cursor as `after` to read the next page, even if this page is empty. */
  readonly cursor: string;
  /** Whether the feed already goes on after `cursor`. */
  readonly more: boolean;
}
