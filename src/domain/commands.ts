// What can be asked of a conversation's owner. A posted command is stored as JSON, so these types are a part of the
// storage format.
import type { Context } from '../base/context.js';
import type { ErrorCode } from '../base/errors.js';
import type { StoredAttachment } from '../boxes/attachment.js';
import type { NewBox } from '../boxes/box.js';
import type { CallEnd, Decision } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { ResultMetadata, ToolOutcome } from '../boxes/tool-fields.js';
import type { MessageToWithdraw, SettingsUpdate, StopOptions } from '../interface/options.js';
import type { DeferredPhase, ForwardedApproval, Job, OpenQuestion, ValueOutcome } from './calls.js';
import type { FileUse } from './file-versions.js';
import type { Files } from './files.js';
import type { KeyedMessage } from './keys.js';

/** A call's result on its way into history. Without an `ending`, its status says whether it is done or failed. */
export interface CallResult extends ToolOutcome, Partial<CallEnd> {
  readonly attachments?: readonly StoredAttachment[];
  /** For a script: what it is to get in place of the text, as JSON. */
  readonly value?: string;
  /** Stored in place of how the call ended. */
  readonly metadata?: ResultMetadata;
  /** It ends any wait of the model: the call was rejected before it started, or somebody has cancelled it. */
  readonly urgent?: true;
}

/** A deferred call's deadline, its result at that deadline, and the digest of the token that may resolve it. */
export interface Deferral extends Pick<DeferredPhase, 'run' | 'dueAt' | 'defaultDeadline' | 'otherwise' | 'job'> {
  readonly tokenDigest: string;
  readonly question?: Question;
}

export interface SendCommand {
  readonly type: 'send';
  /** The message, and then what goes with it. */
  readonly boxes: readonly NewBox[];
  /** The pictures that `boxes` refer to. Those of a posted command are in the store already. */
  readonly files?: Files;
  /** A posted command has no `message`, because its key was checked and stored when it was posted. */
  readonly key?: { readonly name: string; readonly message?: KeyedMessage };
  /** Set if a schedule sends it. It then lifts no stall, and one `byModel` does not count as a message from outside. */
  readonly firing?: { readonly scheduleId: string; readonly byModel?: true };
  /** For a child's task: the parent's call that waits for the answer. */
  readonly reportTo?: ToolCallId;
  /** For a child's task: the JSON Schema, as text, that the answer must fit. */
  readonly output?: string;
  /** For a child's task: the parent's present context, which replaces the child's. */
  readonly context?: Context;
  /** With `context`: the parent's present time zone, if it has one. */
  readonly timeZone?: string;
}

type OnCall<Type, Fields = unknown> = { readonly type: Type; readonly callId: ToolCallId } & Fields;

export type Command =
  | SendCommand
  | ({ readonly type: 'stop' } & StopOptions)
  | { readonly type: 'withdrawMessage'; readonly message: MessageToWithdraw }
  | { readonly type: 'retry' }
  | { readonly type: 'compact' }
  // A short System Message that does not wake the model.
  | { readonly type: 'note'; readonly box: NewBox }
  | { readonly type: 'update'; readonly settings: SettingsUpdate }
  | OnCall<'cancel'>
  // What the user types into a command, encrypted for the key of its terminal.
  | OnCall<'input', { readonly sealed: string }>
  | OnCall<'decide', Decision & { readonly all?: boolean; readonly repeat?: number; readonly input?: string }>
  | OnCall<'resolve', { readonly result: ValueOutcome; readonly repeat?: number }>
  // Like `resolve`, but refused unless the call has asked a question.
  | OnCall<'answer', { readonly result: ValueOutcome; readonly repeat?: number }>
  // From a worker.
  | OnCall<'progress', { readonly message: string; readonly wake: boolean }>
  | OnCall<'defer', { readonly deferral: Deferral }>
  | OnCall<'edited', { readonly input: string }>
  | OnCall<'saved', { readonly saved: string }>
  // The tool of a deferred call has returned.
  | OnCall<'returned'>
  // It has returned after the call had ended, so it may have started its job after `onCancel`.
  | OnCall<'lateJob', { readonly job: Job; readonly saved?: string }>
  // The agent's `tools` function has failed on the worker, which gives the call back.
  | OnCall<'toolsFailed', { readonly message: string; readonly mayHaveRun: boolean }>
  | OnCall<'file', { readonly use: FileUse }>
  // From a worker or a child.
  | OnCall<'result', { readonly result: CallResult }>
  // From a child.
  | OnCall<
      'approvals',
      { readonly approvals: readonly ForwardedApproval[]; readonly questions?: readonly OpenQuestion[] } & Pick<
        CallEnd,
        'childDecisions'
      >
    >
  | OnCall<'words', { readonly boxId: number; readonly text: string }>
  // From a parent: its call has ended, so the task that it gave is to stop. This is the stored name of "stop the task".
  | OnCall<'withdraw'>;

/** What came of a posted command: whether it had an effect, or why it was rejected. */
export type Reply = { readonly done: boolean } | { readonly code: ErrorCode; readonly message: string };

/** The result of a call that may or may not have run. */
export const OUTCOME_UNKNOWN: CallResult = {
  status: 'error',
  text:
    'The outcome is unknown: the host stopped while this call was open. It may have run in full, in part or not at all, ' +
    'and it was not started again. Check its effects before you repeat it.',
  ending: 'unknown',
};

/** An error result that the model must read at once. */
export function urgentError(text: string): CallResult {
  return { status: 'error', text, urgent: true };
}
