// The client's declarations load this file, so it names no type of Node's.

import type { ChatBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { BoxEvent, ConversationEvent, ConversationStatus } from '../view/events.js';
import type { UsageReport } from '../view/usage.js';
import type { ActivityItem, ActivityOptions, ActivityPage, ActivityPageOptions } from './activity.js';
import type { GivenInstructions, InstructionsOptions } from './instructions.js';
import type { Models } from './models.js';
import type {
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

/** What both `open` and `connect` give. Code that takes this type runs in the runtime's process, or anywhere else. */
export interface RuntimeApi extends SchedulesApi {
  /** Opens a conversation and resumes its unfinished work. It is created if need be, unless `create` is false. */
  conversation(id: string, options?: ConversationOptions): Promise<ConversationApi>;
  /** Most recently changed first. */
  list(options?: ListOptions): Promise<ConversationInfo[]>;
  describe(id: string): Promise<ConversationInfo>;
  /** The stored boxes, or at most `limit` of those with IDs above `after`. */
  read(id: string, options?: { readonly after?: number; readonly limit?: number }): Promise<ChatBox[]>;
  /** Like a conversation's own `history`, without opening it. */
  history(id: string, options?: HistoryOptions): Promise<BoxEvent[]>;
  /**
   * The instructions and tool signatures that the model had when box `at` was stored, or else the latest. Gives nothing if
   * the model had not answered by then. Over HTTP, a scope needs the right `instructions`.
   */
  instructions(id: string, options?: InstructionsOptions): Promise<GivenInstructions | undefined>;
  /**
   * Like a conversation's own `events`, without opening it. Across processes on SQLite there are no deltas or output.
   */
  events(id: string, options?: EventOptions): Promise<AsyncIterableIterator<ConversationEvent>>;
  /**
   * The conversation as JSON Lines, a line at a time, with its times, usage, agent, settings, message keys and the
   * conversations of its sub-agents. `full: false` gives only its boxes.
   */
  export(id: string, options?: { readonly full?: boolean }): AsyncGenerator<string, void>;
  /**
   * Makes a quiet conversation from an export, whole or not at all. An export that is empty or cut short is
   * `invalid_history`, and so is a time before 2000 or over a year ahead.
   */
  import(id: string, source: ExportedText, options?: NewConversationOptions): Promise<ConversationInfo>;
  /** Copies a conversation up to box `at`, or to its end. */
  fork(id: string, newId: string, options?: { readonly at?: number }): Promise<ConversationInfo>;
  /** Ends a conversation's work and erases it, with its children. */
  delete(id: string): Promise<void>;
  /**
   * Ends the deferred call that gave this key to `defer`, or got this token from it. Returns false if the call had already
   * ended. Rejects with `not_found` if no call has had it, or its conversation is deleted.
   */
  resolve(keyOrToken: string, outcome: CallOutcome): Promise<boolean>;
  /** The tokens that were used in this store, also by conversations that are deleted. A fork or an import adds none. */
  usage(options?: UsageOptions): Promise<UsageReport>;
  /**
   * The approvals, questions, stalls, answers and skipped firings of all conversations, oldest first, and then each new one.
   * A client that loses its connection goes on after the last item that it gave.
   */
  activity(options?: ActivityOptions): AsyncIterableIterator<ActivityItem>;
  /** One page of `activity`. It does not wait for new items. */
  activityPage(options?: ActivityPageOptions): Promise<ActivityPage>;
  /** Ends its events, and rejects its waits with `closed`. Closing a client leaves the server at work. */
  close(): Promise<void>;
}

/** A handle on one conversation, from either `open` or `connect`. */
export interface ConversationApi {
  readonly id: string;
  /** Resolves once the message is stored. It also ends a stall, unless that is `restored`. */
  send(text: string, options?: SendOptions): Promise<Sent>;
  /**
   * Takes back a User Message that is still queued, with its files, so that the model never reads it. Returns true if the
   * message is withdrawn, also by an earlier call, and false if it is already in history or the ID is unknown. A `key`
   * that no message has yet is blocked, so a `send` that is still on its way rejects with `key_conflict`. An `ask` that
   * waits for the message rejects with `stopped`.
   */
  withdraw(message: MessageToWithdraw): Promise<boolean>;
  /** Resolves when no turn and no tool is left. On a stall, it rejects with the stall's code. */
  settled(options?: WaitOptions): Promise<void>;
  /**
   * Sends a message, waits until the model has ended its turn with no call open, and returns its last words; or with a
   * `schema`, those words as a checked value.
   */
  ask(text: string, options?: AskOptions & { readonly schema?: undefined }): Promise<string>;
  /**
   * The provider enforces `schema` too, in a turn that starts with no call open, if it is plain enough for strict mode:
   * every property required, no others allowed, and no `$ref`, `pattern` or `default`. A message that comes meanwhile
   * is still answered in plain words.
   */
  ask<const S extends Schema>(
    text: string,
    options: SendOptions & WaitOptions & { readonly schema: S },
  ): Promise<Infer<S, unknown>>;
  /** The whole stored history. */
  boxes(): Promise<ChatBox[]>;
  /** One page of the stored boxes, with their times, for reading backwards from the newest. It is oldest first. */
  history(options?: HistoryOptions): Promise<BoxEvent[]>;
  /** The latest status that this handle knows. */
  status(): ConversationStatus;
  /** The stored boxes; then what is queued, undecided or being written just now, and the status; then live events. */
  events(options?: EventOptions): AsyncIterableIterator<ConversationEvent>;
  /** Ends the turn and, unless `calls` is false, cancels every call. */
  stop(options?: StopOptions): Promise<void>;
  /**
   * The model and effort in use, the others to choose from, and the plan's rate limits. It starts Codex if need be. It
   * makes no model request, and rejects with `not_signed_in` if nobody is.
   */
  models(): Promise<Models>;
  /** Changes what is given, and leaves the rest. */
  update(changes: SettingsUpdate): Promise<void>;
  /** Ends a deferred call, or answers a question, which may be that of a child. Returns false if it had already ended. */
  resolve(callId: ToolCallId, outcome: CallOutcome): Promise<boolean>;
  /**
   * Types a line into an interactive command, for the user. The text is not stored, and the model does not see it. It rejects
   * with `invalid_state` if the command has ended or has no terminal.
   */
  input(callId: ToolCallId, text: string): Promise<void>;
  /** Aborts a call and gives it an error result. Returns false if it had already ended. */
  cancel(callId: ToolCallId): Promise<boolean>;
  /** Approves or denies a call, which may be that of a child. Returns false if it is not awaiting a decision. */
  decide(callId: ToolCallId, approved: boolean, reason?: string, options?: DecideOptions): Promise<boolean>;
  /** What its standard tools, and those of its sub-agents, have changed in the workspace. */
  diff(): Promise<WorkspaceDiff>;
  /** What `undo` would do now. It changes nothing. */
  planUndo(options?: PlanUndoOptions): Promise<UndoPlan>;
  /**
   * Takes back the changes to files of the last exchange that made any, and returns what it did. The model is told, but not
   * woken. A file that has changed since is left as it is. Rejects with `busy` while the model is at work.
   */
  undo(options?: UndoOptions): Promise<UndoPlan>;
  /** Asks the model again now, after a stall or during the wait before a retry. */
  retry(): Promise<void>;
  /**
   * Has the model summarise the history now, so that later requests are smaller. Every box stays, and open calls go on.
   * It resolves once the request is stored, and the state is `running` until the summary is. Returns false if there is
   * nothing new to summarise. Rejects with `invalid_state` while the model is at work.
   */
  compact(): Promise<boolean>;
  /** Rejects this handle's waits with `closed`. The handle can be used again. */
  close(): Promise<void>;
}
