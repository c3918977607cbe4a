import type { Stall, StallCode } from '../base/errors.js';
import type { ApprovalRequest } from '../boxes/approval.js';
import type { ChatBox, NewBox } from '../boxes/box.js';
import type { ChildDecision, Decision, ScriptCounts } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { OutputChange } from './output-change.js';
import type { Usage } from './usage.js';

export type { Stall };

/** A failed turn, or with `store_failed` a refused write, that will be tried again without anybody asking. */
export interface Retry {
  readonly code: StallCode;
  readonly message: string;
  /** When, in milliseconds since 1970. A write is tried again and again from then on. */
  readonly at: number;
}

/**
 * Milliseconds since 1970. `to` is when the box entered history. `from` is when the model began on it, for an Agent
 * Response, and otherwise when it arrived, which is earlier than `to` if it had to wait in the inbox.
 */
export interface BoxTime {
  readonly from: number;
  readonly to: number;
}

/** A call that has no result yet. */
export interface OpenCall {
  readonly callId: ToolCallId;
  readonly name: string;
  /** The ID of its Tool Call box. For a call that a script made, it is the script's box. */
  readonly boxId: number;
  readonly calledAt: number;
  /** The script that made it, if the model did not make it itself. It stays set if the call outlives its script. */
  readonly parent?: ToolCallId;
  /** Present if it is no tool's call, but a script's `sleep` or `setTimeout`. */
  readonly timer?: true;
  /** Present if it is a script that has started. It counts the calls that are stored so far. */
  readonly script?: ScriptCounts;
  /** Present if it is a script that only waits for its open calls: its code has nothing to do until one of them ends. */
  readonly waitsForCalls?: true;
  /** Present while the call waits for `decide`. */
  readonly approval?: ApprovalRequest;
  /** Present while the call waits for a person's answer, which `resolve` gives. */
  readonly question?: Question;
  /** Present while it is a command that takes `input`. It has a `prompt` while the command seems to wait at one. */
  readonly terminal?: { readonly prompt?: string };
  /** Present once the call is approved. `input` is the approver's edit, and `startedAt` is when its tool then started. */
  readonly approved?: Omit<Decision, 'approved'> & { readonly input?: string; readonly startedAt?: number };
  /**
   * Present once the call has had to wait for a `concurrentTools` slot, or a restart has cut its tool off. It is queued
   * until it has `startedAt`, which is when its present run began. `earlierRuns` are the starts of the runs that were cut off.
   */
  readonly delayed?: { readonly startedAt?: number; readonly earlierRuns?: readonly number[] };
  /** Present once the call is deferred: its deadline if it has one, and for a sub-agent the child conversation. */
  readonly deferred?: {
    readonly dueAt?: number;
    /** Its tool gave no deadline, so `dueAt` is the default one. */
    readonly defaultDeadline?: true;
    readonly child?: string;
    /** The call waits for an MCP task. A runtime has to be open to poll the task, and `resolve` cannot end the call. */
    readonly polled?: true;
    /** The last 20 requests for approval that were decided in the child or below it. */
    readonly childDecisions?: readonly ChildDecision[];
  };
  /** Present for a call of a child, which is listed here while it waits for a person. `boxId` is then the sub-agent's call. */
  readonly conversationId?: string;
}

export interface ConversationStatus {
  /** `running` while the model has input to answer, and `waiting` while only tools are at work. */
  readonly state: 'running' | 'waiting' | 'quiet' | 'stalled';
  readonly stall?: Stall;
  /** Present while a failed turn or write waits for its next try. The state is `running` then. */
  readonly retry?: Retry;
  /** Present from a `stop` that left nothing at work until the next input. */
  readonly stopped?: true;
  readonly calls: readonly OpenCall[];
  /** User messages that are stored, but not yet in history. */
  readonly queued: readonly string[];
  /** The conversation's total so far. */
  readonly usage: Usage;
  /** The same by model, once a model has answered. */
  readonly usageByModel?: Readonly<Record<string, Usage>>;
  /** How full the model's context is: the tokens of its last request and response. */
  readonly contextTokens?: number;
  /** These two are present where `update` has set them, so every viewer hears of a switch. */
  readonly model?: string;
  readonly effort?: string;
}

/** How one status differs from the one before. Its size does not grow with the calls that stay as they were. */
export interface StatusChange {
  /** Every other field of the new status. */
  readonly status: Omit<ConversationStatus, 'calls' | 'queued'>;
  readonly calls: { readonly changed: readonly OpenCall[]; readonly ended: readonly ToolCallId[] };
  /** The first `kept` queued messages stay, and `added` follow them. */
  readonly queued: { readonly kept: number; readonly added: readonly string[] };
}

/** The call that asks a person something. */
export interface Asker {
  readonly callId: ToolCallId;
  readonly name: string;
  /** Present if it is a child's call. Either conversation can decide or answer it. */
  readonly conversationId?: string;
  /** The script that made the call, if one did. */
  readonly parent?: ToolCallId;
}

/** Later releases may add types: ignore those that you do not know. */
export type ConversationEvent =
  /** A box is in history. An Agent Response replaces the deltas that came before it. Commentary is one of its own. */
  | { readonly type: 'box'; readonly box: ChatBox; readonly time: BoxTime }
  /** Input was stored at the time `at`, and waits for the model's next request. It will come again as a `box`, unless it is withdrawn. */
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
   * It has changed. This comes last among the events of one write. Statuses are merged for a reader that lags, and while
   * they list more than eight calls and messages. A change of `state` is never skipped or delayed.
   */
  | { readonly type: 'status'; readonly status: ConversationStatus }
  /** For a reader that asked for `changes`, this takes the place of every `status` but the first. */
  | ({ readonly type: 'statusChange' } & StatusChange)
  /** Only from a client: the server has gone back to a backup. All events so far are void, and the stream starts again. */
  | { readonly type: 'reset' };

export type BoxEvent = Extract<ConversationEvent, { type: 'box' }>;

/** The events that nothing is stored for. */
export type LiveEvent = Extract<ConversationEvent, { type: 'delta' | 'reasoning' | 'discard' | 'output' }>;
