// What the library and the client both take and give, besides events.
import type { Context } from '../base/context.js';
import type { MeanwhileError } from '../base/errors.js';
import type { Attachment } from '../boxes/attachment.js';
import type { ConversationStatus } from '../view/events.js';
import type { Budget } from '../view/usage.js';

/** What a new conversation starts with. */
export interface NewConversationOptions {
  /** Defaults to the runtime's first agent. */
  readonly agent?: string;
  readonly context?: Context;
  readonly title?: string;
  /** A name such as `Europe/Berlin`. The model and its scripts read times in it. Defaults to the zone of the host. */
  readonly timeZone?: string;
}

/**
 * For a conversation that exists, `agent` must be its own, and each field of `context` must be in its context with an equal
 * value. Otherwise opening it is an `invalid_argument`. `title` and `timeZone` count only if the conversation is new.
 */
export interface ConversationOptions extends NewConversationOptions {
  /** Defaults to true. */
  readonly create?: boolean;
  /** With false, nothing is loaded until the handle is used, so a `stop` or a `cancel` does not start the work that it ends. */
  readonly resume?: boolean;
}

export interface ConversationInfo {
  readonly id: string;
  /** Tells it from any other conversation that has had this ID. It also changes when a backup is restored. */
  readonly incarnation: string;
  /** Until somebody sets it, the start of its first User Message. */
  readonly title: string;
  readonly agent: string;
  readonly context: Context;
  /** The conversation whose sub-agent it is. */
  readonly parent?: string;
  /** The conversation that it is a copy of, and the last box that was copied. */
  readonly forkedFrom?: { readonly id: string; readonly at: number };
  /** Present where one was given. */
  readonly timeZone?: string;
  /** These three are present where `update` has set them. */
  readonly model?: string;
  readonly effort?: string;
  readonly budget?: Budget;
  readonly status: ConversationStatus;
  /** It has work left, and no process is doing it. Opening it resumes the work. */
  readonly paused: boolean;
  readonly boxCount: number;
  /** Milliseconds since 1970. */
  readonly createdAt: number;
  readonly updatedAt: number;
  /** Pass as `after` to list the conversations that follow this one. */
  readonly cursor: string;
}

/** A conversation is listed if it meets every filter that is given. */
export interface ListOptions {
  /** The `cursor` of the last conversation of the page before. */
  readonly after?: string;
  readonly limit?: number;
  readonly agent?: string;
  /** `needsApproval` and `needsAnswer` include the approvals and the questions of children. */
  readonly state?: ConversationStatus['state'] | 'needsApproval' | 'needsAnswer';
  /** Each of these fields must be in its context, with an equal value. */
  readonly context?: Context;
  readonly parent?: string;
  /**
   * Words that must all be in its title or its messages. Each must begin a word, whatever its case and accents, except that
   * text in a script with no spaces, such as Chinese or Thai, matches anywhere. There are no operators or phrases. A
   * conversation is also found by its whole ID.
   */
  readonly query?: string;
}

export interface SendOptions {
  /**
   * Makes the send safe to repeat: a conversation takes each key once, for good. A repeated `ask` returns its own
   * answer. The same key with another message is a `key_conflict`.
   */
  readonly key?: string;
  readonly attachments?: readonly Attachment[];
  /** `system` stores a System Message, for news from another program. Defaults to `user`. */
  readonly role?: 'user' | 'system';
}

/** What `send` resolves with. */
export interface Sent {
  /** The message's ID. `readMessageId` finds the same in its box, also while that waits in the inbox. */
  readonly id: string;
  /** The message's key was in use, so nothing was stored, and `id` is that of the earlier message. */
  readonly duplicate: boolean;
}

export interface WaitOptions {
  /** Ends the wait, which rejects with `cancelled`. The conversation's work goes on. */
  readonly signal?: AbortSignal;
}

export interface AskOptions extends SendOptions, WaitOptions {
  /** With `reply`, `ask` returns the model's first words after the message, even if calls are still open. */
  readonly wait?: 'settled' | 'reply';
}

/** What `update` changes. `null` returns a setting to the agent's. */
export interface SettingsUpdate {
  readonly title?: string;
  /** Replaces the whole context. */
  readonly context?: Context;
  /** It applies to later messages and scripts. `null` returns to the zone of the host. */
  readonly timeZone?: string | null;
  readonly model?: string | null;
  readonly effort?: string | null;
  readonly budget?: Budget | null;
}

export interface EventOptions {
  /** The last box that you already have. Defaults to 0, for the whole history. */
  readonly after?: number;
  /** Gives at most this many of the stored boxes, the newest. `history` reads those before them. */
  readonly last?: number;
  /** Ends the iteration, without an error. */
  readonly signal?: AbortSignal;
  /**
   * Gives `statusChange` and `outputChange` events, which stay small however many calls are open or long an output is.
   * `applyStatusChange` gives the new status. They also keep 16,000 characters of output, not 2,000.
   */
  readonly changes?: boolean;
  /** Called with false and the reason when a client loses its connection, and with true when it is back. */
  readonly onConnection?: (connected: boolean, reason?: MeanwhileError) => void;
}

export interface HistoryOptions {
  /** The first box that you already have. Without it, the page ends with the newest box. */
  readonly before?: number;
  /** From 1 to 1,000. Defaults to 100. */
  readonly limit?: number;
}

/** What `export` wrote: whole, or in pieces as a file stream gives it. */
export type ExportedText = string | Uint8Array | AsyncIterable<string | Uint8Array>;

export interface DecideOptions {
  /** Who decided. History keeps it. */
  readonly by?: string;
  /**
   * If a script made the call, the decision also covers that script's other calls to the same tool: those that await
   * approval now, and those that it makes later. It ends with the script, and is not passed to one that reuses it.
   */
  readonly all?: boolean;
  /**
   * Runs the approved call with this whole input in place of its own: an object, or its JSON text, which keeps every digit.
   * One that fails the tool's schema is an `invalid_argument`, and the call still awaits a decision.
   */
  readonly input?: object | string;
  /**
   * The `repeat` of the request that was shown, or 0 for a call's first. If the call has asked again since, nothing is
   * decided. Give it when a person decides from a copy of the request, such as a notification.
   */
  readonly repeat?: number;
}

/** What ends a deferred call. */
export type CallOutcome = { readonly result: unknown } | { readonly error: unknown };

export interface UsageOptions {
  /** Counts only what was used while a conversation's context had each of these fields, with an equal value. */
  readonly context?: Context;
  /**
   * The first moment that counts: a `Date`, milliseconds since 1970, an ISO time with its offset, or a day such as
   * `2031-05-01`, which means its start in `timeZone`. A response counts at the moment that it ends.
   */
  readonly from?: Date | number | string;
  /** The first moment that does not count, so one period can start at the `to` of the last. */
  readonly to?: Date | number | string;
  /** The name of a time zone, such as `Europe/Berlin`. Defaults to UTC. */
  readonly timeZone?: string;
}

/** A message, by the `id` that `send` returned or by the `key` that `send` was given. */
export type MessageToWithdraw = { readonly id: string } | { readonly key: string };

export interface StopOptions {
  /** With `false`, only the model's turn ends. The calls go on, and their results wake the model. */
  readonly calls?: boolean;
  /**
   * What the user had seen, for a stop that may arrive late: the history up to `boxId`, and the messages with these IDs
   * after it. If any other message has come, nothing is stopped, and `stop` rejects with `invalid_state`.
   */
  readonly seen?: { readonly boxId: number; readonly messageIds?: readonly string[] };
}
