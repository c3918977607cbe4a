import type { ToolCallId } from './call-id.js';
import type { TextReference } from './shortened.js';

/** A call's result, as the model is told it. */
export interface ToolOutcome {
  /** Whether the call succeeded. */
  readonly status: 'ok' | 'error';
  /** The result, or the description of the error. */
  readonly text: string;
  /**
   * Present if the text is stored apart, so that `text` is only the part that is kept in memory.
   * @internal
   */
  readonly apart?: TextReference;
}

/** Data that is stored with a result, and that the model does not read. */
export interface ResultMetadata {
  /** The name of the data's format, such as `meanwhile.call-end/v1`. */
  readonly type: string;
  /** The data, as text. */
  readonly contents: string;
}

/** The fields that each box of a call has if a script made the call. `callBoxId` is then the script's box too. */
export interface InScript {
  /** The call ID of the script that made the call. */
  readonly parent: ToolCallId;
  /** The ID of the script's own Tool Call box. */
  readonly scriptBoxId: number;
  /** The name of the call's tool. */
  readonly name: string;
  /** Whether the model reads this box. It reads a box from `notify`, and a box that came after the script had ended. */
  readonly forModel: boolean;
}

/** A call's place in its script. */
export interface ScriptStep {
  /** Counts the script's calls and timers from 0, in the order in which its code made them. */
  readonly index: number;
  /** Present if the step is a `sleep` or a `setTimeout`, and not a call of a tool. */
  readonly timer?: true;
  /** Present if the code asked for the call to run even if an earlier script had made it. */
  readonly fresh?: true;
  /** Present if the call repeats one that did not succeed: the idempotency key that it takes over. */
  readonly key?: string;
  /** The time that the script is to be shown with its result, if not the real one, because it follows an earlier script. */
  readonly at?: number;
}

/**
 * The fields of a Tool Call, a Tool Message or a Tool Result, as `readToolBox` gives them. `kind` says which of the
 * three the box is. A call's `arguments` are JSON text, and `callBoxId` is the ID of the Tool Call box that a message
 * or a result belongs to.
 */
export type ToolBox = Partial<InScript> &
  (
    | {
        readonly kind: 'call';
        readonly callId: ToolCallId;
        readonly name: string;
        readonly arguments: string;
        readonly step?: ScriptStep;
      }
    | {
        readonly kind: 'message';
        readonly callId: ToolCallId;
        readonly callBoxId: number;
        readonly index: number;
        readonly message: string;
      }
    | (ToolOutcome & {
        readonly kind: 'result';
        readonly callId: ToolCallId;
        readonly callBoxId: number;
        readonly metadata?: ResultMetadata;
      })
  );
