import type { ApprovalRequest } from '../boxes/approval.js';
import type { StoredAttachment } from '../boxes/attachment.js';
import type { CallEnd, ScriptCounts } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { ToolOutcome } from '../boxes/tool-fields.js';
import type { OpenCall } from './events.js';

/** A call's result, and how the call ended. */
export interface CallResult extends ToolOutcome, CallEnd {
  /** When the result was stored, in milliseconds since 1970. That can be later than `endedAt`. */
  readonly at: number;
}

/** A file that a call has attached. */
export interface CallFile {
  /** The ID of the box that holds the file. */
  readonly boxId: number;
  /** The file's name, type and contents. */
  readonly file: StoredAttachment;
}

/**
 * What a `ConversationView` knows of one call. The view changes this object as events come.
 *
 * A view that starts in the middle of a history may have missed the Tool Call box. The call then has no `arguments`,
 * and has `name` and `startedAt` only once a status has listed the call. The same holds for a sub-agent's call.
 */
export interface Call {
  /** The call's ID, to pass to `decide`, `resolve` or `cancel`. */
  readonly callId: ToolCallId;
  /** The name of the call's tool. */
  readonly name?: string;
  /** The call's arguments, as JSON text. */
  readonly arguments?: string;
  /** When the call was made, in milliseconds since 1970. */
  readonly startedAt?: number;
  /** The texts of the call's Tool Messages, including those that are still queued. */
  readonly progress: readonly string[];
  /** The files that the call has attached. */
  readonly files: readonly CallFile[];
  /** The call's latest output, while the call runs. */
  readonly output?: string;
  /** The request for approval, while the call waits for `decide`. */
  readonly approval?: ApprovalRequest;
  /** The question, while the call waits for a person's answer. */
  readonly question?: Question;
  /** The approval, from the decision until the call ends. From then on, `result` has the decision. */
  readonly approved?: OpenCall['approved'];
  /** Present from when the call waits for a free slot, or a restart cuts its tool off, until the call ends. */
  readonly delayed?: OpenCall['delayed'];
  /** Present while the call is a command that takes input. */
  readonly terminal?: OpenCall['terminal'];
  /**
   * Present while the call is deferred, which means that no tool runs and the call waits for a result or a deadline.
   */
  readonly deferred?: Pick<NonNullable<OpenCall['deferred']>, 'dueAt' | 'childDecisions'>;
  /** For a call to a sub-agent: the ID of the conversation that does the work. */
  readonly child?: string;
  /**
   * For a call that a sub-agent has made: the ID of the sub-agent's conversation. The view holds such a call only while
   * the call waits for a person, and never sees its result.
   */
  readonly conversationId?: string;
  /** The result, as soon as the call has ended. That can be minutes before the result enters the history. */
  readonly result?: CallResult;
  /**
   * The call ID of the script that made this call. Such a call's boxes make no entries, unless they come after the
   * script has ended.
   */
  readonly parent?: ToolCallId;
  /** Present if the call is a script's `sleep` or `setTimeout`. */
  readonly timer?: true;
  /** The code and the calls of a script, if this call is a script that has started. */
  readonly script?: Script;
}

/** What a `ConversationView` knows of one script. */
export interface Script {
  /** The ID of the script's Tool Call box. It is absent until the view has seen one of the script's calls. */
  readonly boxId?: number;
  /** The script's code. It is absent if the view has missed the script's start. */
  readonly code?: string;
  /**
   * The counts of all the script's calls, including those that the view has missed and those that have outlived the
   * script.
   */
  readonly counts: ScriptCounts;
  /** How many of the calls that `counts` has as `failed` the view knows to have been stopped or cancelled. */
  readonly stopped: number;
  /** The script's calls and timers that the view knows, in the order in which they were stored. */
  readonly calls: readonly Call[];
  /** The members of `calls` that have no result yet. */
  readonly open: ReadonlySet<Call>;
}

/** A call whose Tool Call box the view has seen. */
export type WholeCall = Call & Required<Pick<Call, 'name' | 'arguments' | 'startedAt'>>;

/** Whether a person, or the end of its script, has cut the call short. */
export function wasStopped({ result }: Pick<Call, 'result'>): boolean {
  return result?.ending === 'stopped' || result?.ending === 'cancelled';
}

export type CallState = 'running' | 'asking' | 'ok' | 'error';

/** A call is `asking` while it waits for a decision or for an answer. */
export function stateOf({ result, approval, question }: Call): CallState {
  return result?.status ?? (approval || question ? 'asking' : 'running');
}

/** Whether an open call waits for its tool to start: for a free slot, or after a restart. */
export function isQueued({ delayed, approval, deferred }: Pick<Call, 'delayed' | 'approval' | 'deferred'>): boolean {
  return delayed !== undefined && delayed.startedAt === undefined && !approval && !deferred;
}
