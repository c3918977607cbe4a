// The client's declarations load this file, so it names no type of Node's.

import type { ChatBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { BoxEvent, ConversationEvent, ConversationStatus } from '../view/events.js';
import type { UsageReport } from '../view/usage.js';
import type { ActivityItem, ActivityOptions, ActivityPage, ActivityPageOptions } from './activity.js';
import type { GivenInstructions, InstructionsOptions } from './instructions.js';
import type { Models } from './models.js';
import type {
  AnswerOptions,
  AskOptions,
  CallOutcome,
  ConversationInfo,
  ConversationOptions,
  DecideOptions,
  EventOptions,
  ExportedText,
  HistoryOptions,
  ListOptions,
  MessageToWithdraw,
  NewConversationOptions,
  ResolveOptions,
  SendOptions,
  Sent,
  SettingsUpdate,
  StopOptions,
  UsageOptions,
  WaitOptions,
} from './options.js';
import type { Infer, Schema } from './portable-schema.js';
import type { SchedulesApi } from './schedules.js';
import type { PlanUndoOptions, UndoOptions, UndoPlan, WorkspaceDiff } from './undo.js';

/**
 * The methods that `open` and `connect` both give. Code that takes this type runs in the runtime's process, or over
 * HTTP from anywhere else.
 */
export interface RuntimeApi extends SchedulesApi {
  /**
   * Opens a conversation and resumes its unfinished work. A conversation that does not exist is created, unless
   * `create` is false. An ID has 1 to 255 characters. If another process owns the conversation, the handle passes its
   * commands to that process.
   *
   * Rejects with `unknown_agent` if the runtime lacks the conversation's agent. The runtime can still list, read,
   * export and fork such a conversation.
   */
  conversation(id: string, options?: ConversationOptions): Promise<ConversationApi>;
  /** Lists conversations, the most recently changed first. Listing takes no ownership and starts no work. */
  list(options?: ListOptions): Promise<ConversationInfo[]>;
  /** Returns a conversation's settings and status without opening it. An unknown ID rejects with `not_found`. */
  describe(id: string): Promise<ConversationInfo>;
  /** Returns a conversation's stored boxes without opening it: all, or at most `limit` with IDs above `after`. */
  read(id: string, options?: { readonly after?: number; readonly limit?: number }): Promise<ChatBox[]>;
  /** Returns one page of a conversation's boxes with their times, without opening it. The oldest box is first. */
  history(id: string, options?: HistoryOptions): Promise<BoxEvent[]>;
  /**
   * Returns the instructions and tool signatures that the model had when box `at` was stored, or else the latest.
   * Returns `undefined` if the model had not answered by then. Forks and full exports keep every version, and a delete
   * erases them. Over HTTP, a scope needs the right `instructions`, and its exports leave the instructions out if it
   * lacks that right.
   */
  instructions(id: string, options?: InstructionsOptions): Promise<GivenInstructions | undefined>;
  /**
   * Follows a conversation's events without opening it. On SQLite, a process that does not own the conversation gets no
   * `delta` or `output` events.
   */
  events(id: string, options?: EventOptions): Promise<AsyncIterableIterator<ConversationEvent>>;
  /**
   * Writes a conversation as JSON Lines, one line at a time, each with its newline. The export holds the history,
   * queued input, times, usage, agent, settings, instructions and message keys, and the conversations of its
   * sub-agents. An export only reads, so it works while the conversation runs.
   *
   * With `full: false`, the export holds only the boxes, their pictures and the queued input. That form has no end line,
   * so an import cannot tell whether it was cut short.
   */
  export(id: string, options?: { readonly full?: boolean }): AsyncGenerator<string, void>;
  /**
   * Makes a quiet conversation from either form of export, whole or not at all. Calls that were open are closed and do
   * not run. Rejects with `invalid_history` if the export is empty or cut short, or holds a time before 2000 or more
   * than a year ahead.
   *
   * No copy has unfinished text, a parent or the tokens of deferred calls. An imported sub-agent's conversation takes
   * the context of the imported one. It keeps its ID if that is free, and otherwise gets a new ID, which also replaces
   * the old one in the copy's history. A large import is stored in parts, and appears only when it is whole.
   */
  import(id: string, source: ExportedText, options?: NewConversationOptions): Promise<ConversationInfo>;
  /**
   * Copies a conversation under a new ID, up to box `at` or to its end. In the copy, calls that were open are closed
   * and do not run.
   *
   * A fork keeps the times, the settings and the instructions up to `at`. It keeps queued input only without `at`. It
   * does not keep the usage, the message keys or the conversations of sub-agents. A fork of a sub-agent's conversation
   * has no parent, so only the hooks of the runtime and of its own agent apply to it.
   */
  fork(id: string, newId: string, options?: { readonly at?: number }): Promise<ConversationInfo>;
  /**
   * Ends a conversation's work and erases the conversation, with its sub-agents' conversations, its schedules and its
   * activity. Its entries in the usage ledger stay.
   */
  delete(id: string): Promise<void>;
  /**
   * Ends the deferred call that gave this key to `defer`, or that got this token from `defer`. The result can come
   * before the tool's `run` has returned. Returns false, and changes nothing, if the call has already ended. Rejects
   * with `not_found` if no call has had the key, or if the call's conversation has been deleted. Rejects with
   * `key_conflict` if calls with different contexts have had the key, unless `options.context` tells them apart.
   */
  resolve(keyOrToken: string, outcome: CallOutcome, options?: ResolveOptions): Promise<boolean>;
  /**
   * Adds up the tokens in the usage ledger, which has one entry for each model response and outlives a deleted
   * conversation. `UsageReport` says what counts. Rejects with `store_damaged` if an entry in the period is damaged.
   */
  usage(options?: UsageOptions): Promise<UsageReport>;
  /**
   * Gives the approvals, questions, stalls, answers and skipped firings of all conversations, oldest first, and then
   * waits for each new item. Reading goes on after a failure of the store or a lost connection, and no item is missed
   * or repeated. The iteration ends when `signal` aborts or `close` is called.
   */
  activity(options?: ActivityOptions): AsyncIterableIterator<ActivityItem>;
  /** Returns one page of the activity feed, and does not wait for new items. */
  activityPage(options?: ActivityPageOptions): Promise<ActivityPage>;
  /**
   * Ends the streams of events, and rejects pending waits with `closed`. Closing a client leaves the server at work.
   */
  close(): Promise<void>;
}

/** A handle on one conversation, from either `open` or `connect`. */
export interface ConversationApi {
  /** The conversation's ID, as it was given to `conversation`. */
  readonly id: string;
  /**
   * Stores a message, and resolves with the message's ID without waiting for the model. A message that comes while the
   * model is writing waits in the inbox, and enters history at the model's next tool call or at the end of the turn.
   * Sending also ends any stall except `restored`.
   */
  send(text: string, options?: SendOptions): Promise<Sent>;
  /**
   * Takes back a User Message that is still queued, with its files, so that the model never reads it. Returns true if the
   * message is withdrawn, also by an earlier call, and false if it is already in history or the ID is unknown. A `key`
   * that no message has yet is blocked, so a `send` that is still on its way rejects with `key_conflict`. An `ask` that
   * waits for the message rejects with `stopped`. A withdrawn message keeps its key, so sending it again needs a new key.
   * A sub-agent's task cannot be withdrawn, and the call rejects with `invalid_state`: cancel the parent's call instead.
   */
  withdraw(message: MessageToWithdraw): Promise<boolean>;
  /** Resolves when no turn and no open call is left. Rejects with the stall's code if the conversation stalls. */
  settled(options?: WaitOptions): Promise<void>;
  /**
   * Sends a message, waits until the model has ended its turn with no call open, and returns the model's last words.
   * Another message that the model reads before then gets the same answer. The answer is stored, so an `ask` that is
   * repeated with the same `key` has the same outcome in any process, and costs no model request.
   *
   * Rejects with `stopped` if the conversation is stopped first, and with the stall's code if it stalls.
   */
  ask(text: string, options?: AskOptions & { readonly schema?: undefined }): Promise<string>;
  /**
   * Sends a message, waits until the model has ended its turn with no call open, and returns the model's last words as
   * a value that has passed `schema`. The model gets two chances to correct its answer, and then `ask` rejects with
   * `invalid_answer`. Another message that comes meanwhile is still answered in plain words.
   *
   * The provider also enforces a schema in a turn that starts with no call open, if the schema suits strict mode: every
   * property is required, no others are allowed, and there is no `$ref`, `pattern` or `default`.
   */
  ask<const S extends Schema>(
    text: string,
    options: SendOptions & WaitOptions & { readonly schema: S },
  ): Promise<Infer<S, unknown>>;
  /** Returns the whole stored history, oldest box first. */
  boxes(): Promise<ChatBox[]>;
  /** Returns one page of boxes with their times, for reading backwards from the newest. The oldest box is first. */
  history(options?: HistoryOptions): Promise<BoxEvent[]>;
  /** Returns the latest status that this handle knows: the state, the open calls and the usage. */
  status(): ConversationStatus;
  /**
   * Gives the stored boxes past `after`, then the present (queued input, undecided calls, the reply being written and
   * the status), and then live events. The iteration ends when `signal` aborts, the conversation is deleted or the
   * runtime closes.
   */
  events(options?: EventOptions): AsyncIterableIterator<ConversationEvent>;
  /**
   * Ends the turn and cancels every call, in one transaction. The model is not asked again until the next message. With
   * `calls: false`, the calls go on and their results wake the model.
   */
  stop(options?: StopOptions): Promise<void>;
  /**
   * Returns the model and effort in use, the other models to choose from, and the plan's rate limits. Codex is started
   * if need be, but no model request is made. Rejects with `not_signed_in` if nobody is signed in.
   */
  models(): Promise<Models>;
  /** Changes the given settings and leaves the others. The model sees the change from its next turn. */
  update(changes: SettingsUpdate): Promise<void>;
  /**
   * Ends a deferred call or answers a question, which may be a sub-agent's question. The outcome wakes the model, and
   * cannot hold attachments. Returns false, and changes nothing, if the call has already ended or is asking another
   * question than the one that `options.repeat` names.
   */
  resolve(callId: ToolCallId, outcome: CallOutcome, options?: AnswerOptions): Promise<boolean>;
  /**
   * Types a line into an interactive command, which may be a sub-agent's command. A text that ends with a control
   * character gets no Enter. The text is not stored, and the model does not see it. Rejects with `invalid_state` if the
   * command has ended or takes no input.
   */
  input(callId: ToolCallId, text: string): Promise<void>;
  /** Aborts a call and gives it an error result, which wakes the model. Returns false if the call has already ended. */
  cancel(callId: ToolCallId): Promise<boolean>;
  /**
   * Approves or denies a call, which may be a sub-agent's call. The model is told the `reason` and any edited `input`,
   * and history keeps both with `by`. Only the first decision counts: the method returns false if the call is not
   * waiting for one.
   */
  decide(callId: ToolCallId, approved: boolean, reason?: string, options?: DecideOptions): Promise<boolean>;
  /** Returns what the standard tools of this conversation and its sub-agents have changed in the workspace. */
  diff(): Promise<WorkspaceDiff>;
  /** Returns what `undo` would do now, and changes nothing. */
  planUndo(options?: PlanUndoOptions): Promise<UndoPlan>;
  /**
   * Takes back the changes to files of the last exchange that made any, and returns what was done. The model is told,
   * but not woken. A file that has changed since is left as it is. Rejects with `busy` while the model is at work.
   */
  undo(options?: UndoOptions): Promise<UndoPlan>;
  /**
   * Asks the model again now, after a stall or during the wait before an automatic retry. In any other state, nothing
   * happens. After a restore, or a failure of an agent's function, the sub-agents that the conversation waits for are
   * retried too.
   */
  retry(): Promise<void>;
  /**
   * Has the model summarise the history now, so that later requests are smaller. Every box stays, and open calls go on.
   * The method resolves once the request is stored, and the state is `running` until the summary is stored. Returns
   * false if there is nothing new to summarise. Rejects with `invalid_state` while the model is at work.
   *
   * The summary counts against the budget, and survives a crash. If it fails, the conversation stalls: `retry` asks for
   * the summary again, and a message goes on without it.
   */
  compact(): Promise<boolean>;
  /** Rejects this handle's pending waits with `closed`. The handle can be used again afterwards. */
  close(): Promise<void>;
}
