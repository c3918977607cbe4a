import type { Stall, StallCode } from '../base/errors.js';
import type { ApprovalRequest } from '../boxes/approval.js';
import type { ChatBox, NewBox } from '../boxes/box.js';
import type { ChildDecision, Decision, ScriptCounts } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { OutputChange } from './output-change.js';
import type { Usage } from './usage.js';

export type { Stall };

/** A failure that the runtime will try again by itself: a failed turn, or a write that the store has refused. */
export interface Retry {
  /** The cause of the failure. A refused write has the code `store_failed`. */
  readonly code: StallCode;
  /** What happened, for a person to read. */
  readonly message: string;
  /** The time of the next try, in milliseconds since 1970. A write is tried repeatedly from then on. */
  readonly at: number;
}

/** When a box began and when it was stored, in milliseconds since 1970. */
export interface BoxTime {
  /**
   * For an Agent Response, when the model began to write it. For any other box, when the box arrived, which is earlier
   * than `to` if it waited in the inbox.
   */
  readonly from: number;
  /** When the box entered history. */
  readonly to: number;
}

/** A call that has no result yet. */
export interface OpenCall {
  /** The call's ID, as `resolve`, `cancel` and `decide` take it. */
  readonly callId: ToolCallId;
  /** The name of the call's tool. */
  readonly name: string;
  /** The ID of the call's Tool Call box. For a call that a script made, this is the ID of the script's box. */
  readonly boxId: number;
  /** When the call was stored, in milliseconds since 1970. */
  readonly calledAt: number;
  /** The script that made the call, if a script did. The field stays set if the call outlives its script. */
  readonly parent?: ToolCallId;
  /** Present if this entry is a script's `sleep` or `setTimeout`, and not a call of a tool. */
  readonly timer?: true;
  /** Present if the call is a script that has started: the counts of the script's stored calls. */
  readonly script?: ScriptCounts;
  /** Present if the call is a script whose code has nothing to do until one of its open calls ends. */
  readonly waitsForCalls?: true;
  /** Present while the call waits for `decide`. */
  readonly approval?: ApprovalRequest;
  /** Present while the call waits for a person's answer, which `resolve` gives. */
  readonly question?: Question;
  /** Present while the call is a command that takes `input`. `prompt` is set while the command seems to wait at one. */
  readonly terminal?: { readonly prompt?: string };
  /** Present once the call is approved. `input` is the approver's edit, and `startedAt` is when the tool started. */
  readonly approved?: Omit<Decision, 'approved'> & { readonly input?: string; readonly startedAt?: number };
  /**
   * Present once the call has had to wait for a `concurrentTools` slot, or a restart has cut its tool off. It is queued
   * until it has `startedAt`, which is when its present run began. `earlierRuns` are the starts of the runs that were cut off.
   * A wait for a slot is no longer reported once the call is deferred.
   */
  readonly delayed?: { readonly startedAt?: number; readonly earlierRuns?: readonly number[] };
  /**
   * Present once the call is deferred. `dueAt` is its deadline in milliseconds since 1970, if it has one. For a
   * sub-agent's call, `child` is the ID of the sub-agent's conversation.
   */
  readonly deferred?: {
    readonly dueAt?: number;
    /** Present if the tool gave no deadline, so that `dueAt` is the default one. */
    readonly defaultDeadline?: true;
    readonly child?: string;
    /** The call waits for an MCP task. A runtime has to be open to poll the task, and `resolve` cannot end the call. */
    readonly polled?: true;
    /** The last 20 requests for approval that were decided in the child or below it. */
    readonly childDecisions?: readonly ChildDecision[];
  };
  /**
   * Present if a sub-agent made the call: the ID of the sub-agent's conversation. Such a call is listed here while it
   * waits for a person, and `boxId` is then the box that gave the sub-agent its task.
   */
  readonly conversationId?: string;
}

/** What a conversation is doing now, and what it has used. */
export interface ConversationStatus {
  /**
   * `running` while the model has input to answer, `waiting` while only calls are open, `quiet` when nothing is left to
   * do, and `stalled` when the conversation cannot go on until somebody acts.
   */
  readonly state: 'running' | 'waiting' | 'quiet' | 'stalled';
  /** The cause of the stall, while the state is `stalled`. */
  readonly stall?: Stall;
  /** Present while a failed turn or write waits for its next try. The state is `running` then. */
  readonly retry?: Retry;
  /** Present from a `stop` that left nothing at work until the next input. */
  readonly stopped?: true;
  /** The calls that have no result yet. */
  readonly calls: readonly OpenCall[];
  /** The texts of the User Messages that are stored but have not yet entered history. */
  readonly queued: readonly string[];
  /** The tokens that this conversation has used so far, without those of its sub-agents. */
  readonly usage: Usage;
  /** The tokens of `usage`, split by the name of the model. Absent until a model has answered. */
  readonly usageByModel?: Readonly<Record<string, Usage>>;
  /** How full the model's context is: the tokens of its last request and response. */
  readonly contextTokens?: number;
  /** The model that `update` has set in place of the agent's, if any. */
  readonly model?: string;
  /** The reasoning effort that `update` has set in place of the agent's, if any. */
  readonly effort?: string;
}

/** How a status differs from the one before. A change does not grow with the number of calls that stay as they were. */
export interface StatusChange {
  /** The whole new status, except for its two lists. */
  readonly status: Omit<ConversationStatus, 'calls' | 'queued'>;
  /** The open calls that are new or have changed, and the IDs of the calls that have ended. */
  readonly calls: { readonly changed: readonly OpenCall[]; readonly ended: readonly ToolCallId[] };
  /** The first `kept` queued messages stay, and `added` follow them. */
  readonly queued: { readonly kept: number; readonly added: readonly string[] };
}

/** The call that asks a person something. */
export interface Asker {
  /** The call's ID, to pass to `decide` or `resolve`. */
  readonly callId: ToolCallId;
  /** The name of the call's tool. */
  readonly name: string;
  /** Present if a sub-agent made the call: the ID of its conversation. Either conversation can respond. */
  readonly conversationId?: string;
  /** The script that made the call, if one did. */
  readonly parent?: ToolCallId;
}

/**
 * One event of a conversation. Later releases may add types, so ignore those that you do not know.
 *
 * - `box`: a box has entered history. `queued`: input is stored, and waits in the inbox.
 * - `withdrawn`: a queued message has been taken back.
 * - `delta`: more text of the next reply. `reasoning`: more of its reasoning summary. `discard`: both are void.
 * - `output` and `outputChange`: the latest output of a running call.
 * - `approval` and `question`: a call waits for a person.
 * - `usage`: tokens were spent.
 * - `status` and `statusChange`: the status has changed.
 * - `reset`: a client's server has gone back to a backup, and the stream starts again.
 */
export type ConversationEvent =
  /** A box has entered history. An Agent Response replaces the deltas before it. Commentary has a box of its own. */
  | { readonly type: 'box'; readonly box: ChatBox; readonly time: BoxTime }
  /**
   * Input was stored at the time `at`, and waits for the model's next request. The input comes again as a `box`, unless
   * it is withdrawn.
   */
  | { readonly type: 'queued'; readonly box: NewBox; readonly at: number }
  /** A queued message has been taken back, with its files. Neither will come as a `box`. */
  | { readonly type: 'withdrawn'; readonly messageId: string }
  /** More of the next Agent Response. */
  | { readonly type: 'delta'; readonly text: string }
  /** More of a summary of the model's reasoning. It is never stored, and ends at the next Agent Response or `discard`. */
  | { readonly type: 'reasoning'; readonly text: string }
  /** The deltas since the last Agent Response are void. */
  | { readonly type: 'discard' }
  /** The latest output of a running call, in place of the one before. */
  | { readonly type: 'output'; readonly callId: ToolCallId; readonly text: string }
  /** For a reader that asked for `changes`, this takes the place of a call's every `output` but the first. */
  | ({ readonly type: 'outputChange'; readonly callId: ToolCallId } & OutputChange)
  /** A call waits for `decide`. */
  | ({ readonly type: 'approval' } & Asker & ApprovalRequest)
  /** A call waits for `resolve` to bring a person's answer. */
  | ({ readonly type: 'question'; readonly question: Question } & Asker)
  /** `usage` is what was spent since the last such event. */
  | { readonly type: 'usage'; readonly usage: Usage; readonly total: Usage }
  /**
   * The status has changed. This event comes last among the events of one write. A change of `state` is never skipped
   * or delayed, but other statuses are merged for a reader that lags. A status with more than eight calls and queued
   * messages also waits up to 5 ms for each of them, to be merged with the statuses that follow.
   */
  | { readonly type: 'status'; readonly status: ConversationStatus }
  /** For a reader that asked for `changes`, this takes the place of every `status` but the first. */
  | ({ readonly type: 'statusChange' } & StatusChange)
  /** Only from a client: the server has gone back to a backup. All events so far are void, and the stream starts again. */
  | { readonly type: 'reset' };

/** The event that says that a box has entered history, with the box and its times. */
export type BoxEvent = Extract<ConversationEvent, { type: 'box' }>;

/** The events that nothing is stored for. */
export type LiveEvent = Extract<ConversationEvent, { type: 'delta' | 'reasoning' | 'discard' | 'output' }>;
