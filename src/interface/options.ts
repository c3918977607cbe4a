// What the library and the client both take and give, besides events.
import type { Context } from '../base/context.js';
import type { MeanwhileError } from '../base/errors.js';
import type { Attachment } from '../boxes/attachment.js';
import type { ConversationStatus } from '../view/events.js';
import type { Budget } from '../view/usage.js';

/** What a new conversation starts with. */
export interface NewConversationOptions {
  /** The name of the agent, which the conversation keeps for good. Defaults to the runtime's first agent. */
  readonly agent?: string;
  /**
   * Your own data about the conversation, such as its tenant. A fork starts with a copy, and a sub-agent gets its
   * parent's present context with each task.
   */
  readonly context?: Context;
  /** A title of up to 1,000 characters. Defaults to the start of the first User Message. */
  readonly title?: string;
  /**
   * An IANA name such as `Europe/Berlin`. The model is told the name and reads the times of messages in that zone, and
   * `Date` in its scripts uses the zone. A message keeps the offset that it was sent with. Sub-agents, forks and full
   * exports take the zone along. Defaults to the machine's zone. An unknown name is an `invalid_argument`.
   */
  readonly timeZone?: string;
}

/**
 * The options of `conversation`. If the conversation exists, `agent` must be its agent, and each field of `context`
 * must be in its context with an equal value. Otherwise the call rejects with `invalid_argument`, so two tenants who
 * choose the same ID never share a conversation. `title` and `timeZone` count only for a new conversation.
 */
export interface ConversationOptions extends NewConversationOptions {
  /** With false, an unknown ID rejects with `not_found` and nothing is created. Defaults to true. */
  readonly create?: boolean;
  /**
   * With false, nothing is loaded until the handle is used. A `stop` or a `cancel` then does not first start the work
   * that it ends. Defaults to true.
   */
  readonly resume?: boolean;
}

/** A conversation's settings and status, as `list` and `describe` give them. */
export interface ConversationInfo {
  /** The conversation's ID. */
  readonly id: string;
  /**
   * A random value that tells this conversation from any other that has had the same ID. The value also changes when a
   * backup is restored.
   */
  readonly incarnation: string;
  /** The title that somebody has set, or else the start of the first User Message. */
  readonly title: string;
  /** The name of the conversation's agent. */
  readonly agent: string;
  /** The conversation's present context. */
  readonly context: Context;
  /** For a sub-agent's conversation, the ID of the conversation that gave the task. */
  readonly parent?: string;
  /** For a fork, the ID of the original conversation and the last box that was copied. */
  readonly forkedFrom?: { readonly id: string; readonly at: number };
  /** The conversation's time zone, if one was given. */
  readonly timeZone?: string;
  /** The model that `update` has set in place of the agent's, if any. */
  readonly model?: string;
  /** The reasoning effort that `update` has set in place of the agent's, if any. */
  readonly effort?: string;
  /** The budget that `update` has set in place of the agent's, if any. */
  readonly budget?: Budget;
  /** The conversation's state, open calls and usage. */
  readonly status: ConversationStatus;
  /** Whether the conversation has work left that no process is doing. Opening the conversation resumes the work. */
  readonly paused: boolean;
  /** How many boxes the history holds. */
  readonly boxCount: number;
  /** When the conversation was created, in milliseconds since 1970. */
  readonly createdAt: number;
  /** When the conversation last changed, in milliseconds since 1970. */
  readonly updatedAt: number;
  /** Pass this cursor as `after` to list the conversations that follow this one. */
  readonly cursor: string;
}

/** The filters and the page for `list`. A conversation is listed if it meets every filter that is given. */
export interface ListOptions {
  /** The `cursor` of the last conversation on the previous page. */
  readonly after?: string;
  /** The most conversations to return. In the library, the default is all of them. */
  readonly limit?: number;
  /** Lists only the conversations of this agent. */
  readonly agent?: string;
  /**
   * Lists only conversations in this state. `needsApproval` and `needsAnswer` find those that wait for a person, also
   * through a sub-agent.
   */
  readonly state?: ConversationStatus['state'] | 'needsApproval' | 'needsAnswer';
  /** Lists only conversations whose context has each of these fields, with an equal value. */
  readonly context?: Context;
  /** Lists only the conversations of this conversation's sub-agents. */
  readonly parent?: string;
  /**
   * Words that must all be in the title or the messages. Calls, results and attachments are not searched. Each word
   * matches the start of a word, whatever its case and accents. Text in a language with no spaces, such as Chinese or
   * Thai, matches anywhere. A conversation is also found by its whole ID. There are no operators or phrases, and the
   * query has at most 1,000 characters.
   */
  readonly query?: string;
}

/** The options of `send`, which `ask` also takes. */
export interface SendOptions {
  /**
   * A name for the message that makes sending safe to repeat, because a conversation takes each key only once. A
   * repeated `ask` returns the first one's answer. The same key with another message rejects with `key_conflict`.
   */
  readonly key?: string;
  /** Images, PDFs or text files that the model reads with the message. */
  readonly attachments?: readonly Attachment[];
  /** With `system`, the text is stored as a System Message, for news from another program. Defaults to `user`. */
  readonly role?: 'user' | 'system';
}

/** What `send` resolves with. */
export interface Sent {
  /** The message's ID. `readMessageId` finds the same ID in the message's box, also while that waits in the inbox. */
  readonly id: string;
  /** True if the `key` had been used before. Nothing was stored then, and `id` is that of the earlier message. */
  readonly duplicate: boolean;
}

/** The options of a method that waits for a conversation. */
export interface WaitOptions {
  /** Aborting this signal ends the wait, which rejects with `cancelled`. The conversation's work goes on. */
  readonly signal?: AbortSignal;
}

/** The options of `ask`. */
export interface AskOptions extends SendOptions, WaitOptions {
  /**
   * With `reply`, `ask` returns the model's first words after the message, even if calls are still open. The default,
   * `settled`, waits until no call is open.
   */
  readonly wait?: 'settled' | 'reply';
}

/** The settings that `update` changes. A field that is left out stays as it is. */
export interface SettingsUpdate {
  /** A new title, of up to 1,000 characters. */
  readonly title?: string;
  /** A new context, which replaces the whole of the old one. */
  readonly context?: Context;
  /** The time zone of later messages and scripts. `null` returns to the machine's zone. */
  readonly timeZone?: string | null;
  /** The model to use in place of the agent's. `null` returns to the agent's model. */
  readonly model?: string | null;
  /** The reasoning effort to use in place of the agent's. `null` returns to the agent's effort. */
  readonly effort?: string | null;
  /** The budget to use in place of the agent's. `null` returns to the agent's budget. */
  readonly budget?: Budget | null;
}

/** The options of `events`. */
export interface EventOptions {
  /** The ID of the last box that you already have. Defaults to 0, which gives the whole history. */
  readonly after?: number;
  /** Gives only this many of the newest stored boxes. `history` reads the boxes before them. */
  readonly last?: number;
  /** Aborting this signal ends the iteration, without an error. */
  readonly signal?: AbortSignal;
  /**
   * With true, you get `statusChange` and `outputChange` events, which stay small however many calls are open and
   * however long an output is. They never wait to be merged, and they keep 16,000 characters of output in place of
   * 2,000. `applyStatusChange` gives the new status.
   */
  readonly changes?: boolean;
  /** Called with false and the reason when a client loses its connection, and with true when the connection is back. */
  readonly onConnection?: (connected: boolean, reason?: MeanwhileError) => void;
}

/** Which page of boxes `history` returns. */
export interface HistoryOptions {
  /** The ID of the first box that you already have. By default, the page ends with the newest box. */
  readonly before?: number;
  /** The most boxes to return, from 1 to 1,000. Defaults to 100. */
  readonly limit?: number;
}

/** The text that `export` wrote: whole, or in pieces as a file stream gives it. */
export type ExportedText = string | Uint8Array | AsyncIterable<string | Uint8Array>;

/** The options of `decide`, which approves or denies a call. */
export interface DecideOptions {
  /** The name of the person who decided, which history keeps. */
  readonly by?: string;
  /**
   * If a script made the call, the decision also covers that script's other calls to the same tool: those that wait for
   * approval now, and those that it makes later. The decision ends with the script, and does not pass to a script that
   * reuses this one.
   */
  readonly all?: boolean;
  /**
   * The whole input to run the approved call with, in place of the model's: an object, or JSON text, which keeps every
   * digit. The edit holds on a worker and after a crash, and the tool's `approval` is not asked again. History keeps
   * the model's input in the Tool Call, and the edit in the result's `CallEnd`. The model is told of the edit. A script
   * gets the edited call's result, and a replay or `reuse` still matches the call by the input that the code gave.
   *
   * `decide` rejects with `invalid_argument`, and the call goes on waiting, if the input:
   * - does not fit the tool's schema;
   * - adds a field that the schema would ignore, which is most often a misspelling;
   * - holds an integer that JavaScript would round;
   * - comes with a denial, or with `all`.
   */
  readonly input?: object | string;
  /**
   * The `repeat` of the request that the person saw, or 0 for a call's first request. If the call has asked again
   * since, nothing is decided. Give this option when a person decides from a copy of the request, such as a
   * notification.
   */
  readonly repeat?: number;
}

/** What ends a deferred call: a `result`, or an `error`. For a question, an `error` declines to answer. */
export type CallOutcome = { readonly result: unknown } | { readonly error: unknown };

/** The options of a conversation's `resolve`. */
export interface AnswerOptions {
  /**
   * The `repeat` of the question that the person saw, or 0 for a call's first question. If the call has asked another
   * since, nothing is answered and `resolve` returns false.
   */
  readonly repeat?: number;
}

/** Tells `runtime.resolve` whose key it is given. */
export interface ResolveOptions {
  /** The call's conversation must have each of these fields in its context, with an equal value. */
  readonly context?: Context;
}

/** Which tokens `usage` adds up. By default, it adds up all tokens in the store. */
export interface UsageOptions {
  /**
   * Counts only what was used while a conversation's context had each of these fields, with an equal value. The sum
   * reads only the matching entries of the period, so other tenants do not slow it down. It also makes one look-up for
   * each different context that has ever matched.
   */
  readonly context?: Context;
  /**
   * The first moment that counts: a `Date`, milliseconds since 1970, an ISO time with its offset, or a day such as
   * `2031-05-01`, which means the start of that day in `timeZone`. A response counts at the moment that it ends, by the
   * clock of the process that runs the conversation.
   */
  readonly from?: Date | number | string;
  /** The first moment that does not count, in the same forms as `from`. The next period can start at this moment. */
  readonly to?: Date | number | string;
  /** The IANA name of the zone in which a day starts, such as `Europe/Berlin`. Defaults to UTC. */
  readonly timeZone?: string;
}

/** A message, by the `id` that `send` returned or by the `key` that `send` was given. */
export type MessageToWithdraw = { readonly id: string } | { readonly key: string };

/** The options of `stop`. */
export interface StopOptions {
  /** With `false`, only the model's turn ends. The calls go on, and their results wake the model. */
  readonly calls?: boolean;
  /**
   * What the user had seen, for a stop that may arrive late: the history up to `boxId`, and the messages with these IDs
   * after it. If any other message has come, nothing is stopped, and `stop` rejects with `invalid_state`.
   */
  readonly seen?: { readonly boxId: number; readonly messageIds?: readonly string[] };
}
