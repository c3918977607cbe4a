import type { ApprovalRequest } from '../boxes/approval.js';
import type { StoredAttachment } from '../boxes/attachment.js';
import type { CallEnd, ScriptCounts } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { ToolOutcome } from '../boxes/tool-fields.js';
import type { OpenCall } from './events.js';

/** A call's result and how the call ended. For its length use `durationOf`. */
export interface CallResult extends ToolOutcome, CallEnd {
  /** When the result was stored, which can be later than `endedAt`. */
  readonly at: number;
}

export interface CallFile {
  readonly boxId: number;
  readonly file: StoredAttachment;
}

/**
 * What a view knows of one call. The view changes this object as events come.
 *
 * A view that starts in the middle of a history may have missed the Tool Call box. It then has no `arguments`, and has
 * `name` and `startedAt` only once a status has listed the call. The same holds for a child's call.
 */
export interface Call {
  readonly callId: ToolCallId;
  readonly name?: string;
  /** As JSON text. */
  readonly arguments?: string;
  readonly startedAt?: number;
  /** Its Tool Messages, queued ones included. */
  readonly progress: readonly string[];
  readonly files: readonly CallFile[];
  /** Its latest output, while it runs. */
  readonly output?: string;
  /** Present while it waits for `decide`. */
  readonly approval?: ApprovalRequest;
  /** Present while it waits for a person's answer. */
  readonly question?: Question;
  /** Present from its approval until it ends. From then on its result has the decision. */
  readonly approved?: OpenCall['approved'];
  /** Present from a wait for a slot, or a restart that cut its tool off, until it ends. */
  readonly delayed?: OpenCall['delayed'];
  /** Present while it is a command that takes input. */
  readonly terminal?: OpenCall['terminal'];
  /** Present while it is deferred: no tool runs for it here, and it waits for a result or for its deadline. */
  readonly deferred?: Pick<NonNullable<OpenCall['deferred']>, 'dueAt' | 'childDecisions'>;
  /** The conversation that works on it, for a sub-agent's call. */
  readonly child?: string;
  /** Present if it is a child's call. The view holds it only while it waits for a person, and never sees its result. */
  readonly conversationId?: string;
  /** Present as soon as it has ended, which can be minutes before the result enters history. */
  readonly result?: CallResult;
  /** The script that made it. Its boxes then make no entries, unless they come after that script has ended. */
  readonly parent?: ToolCallId;
  /** Present if it is a script's `sleep` or `setTimeout`. */
  readonly timer?: true;
  /** Present if it is a script that has started. */
  readonly script?: Script;
}

export interface Script {
  /** The number of its Tool Call box. Absent until the view has seen one of its calls. */
  readonly boxId?: number;
  /** Absent if the view has missed its start. */
  readonly code?: string;
  /** Of all its calls, also those that the view has missed and those that have outlived it. */
  readonly counts: ScriptCounts;
  /** Its calls and timers that the view knows, in the order in which they were stored. */
  readonly calls: readonly Call[];
  /** Those of them that have no result. */
  readonly open: ReadonlySet<Call>;
}

/** A call whose Tool Call box the view has seen. */
export type WholeCall = Call & Required<Pick<Call, 'name' | 'arguments' | 'startedAt'>>;

export type CallState = 'running' | 'asking' | 'ok' | 'error';

/** A call is `asking` while it waits for a decision or for an answer. */
export function stateOf({ result, approval, question }: Call): CallState {
  return result?.status ?? (approval || question ? 'asking' : 'running');
}

/** Whether an open call waits for its tool to start: for a free slot, or after a restart. */
export function isQueued({ delayed, approval, deferred }: Pick<Call, 'delayed' | 'approval' | 'deferred'>): boolean {
  return delayed !== undefined && delayed.startedAt === undefined && !approval && !deferred;
}
