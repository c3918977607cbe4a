import type { ToolCallId } from './call-id.js';
import type { TextReference } from './shortened.js';

/** What the model is told of a call's end. */
export interface ToolOutcome {
  readonly status: 'ok' | 'error';
  readonly text: string;
  /**
   * Present if the text is stored apart, so that `text` is only the part that is kept in memory.
   * @internal
   */
  readonly apart?: TextReference;
}

/** Carried by a version 2 result, and hidden from the model. */
export interface ResultMetadata {
  readonly type: string;
  readonly contents: string;
}

/** What each box of a call has if a script made the call. Its `callBoxId` is then the script's box too. */
export interface InScript {
  /** The script's call. */
  readonly parent: ToolCallId;
  readonly scriptBoxId: number;
  /** The tool's name. */
  readonly name: string;
  /** Whether the model reads this box: one from `notify`, or one that came after the script had ended. */
  readonly forModel: boolean;
}

/** A call's place in its script. */
export interface ScriptStep {
  /** Counts the script's calls and timers from 0, in the order in which its code made them. */
  readonly index: number;
  /** It is no tool's call, but a `sleep` or a `setTimeout`. */
  readonly timer?: true;
  /** It was to run even if an earlier script had made it. */
  readonly fresh?: true;
  /** Present if it repeats a call that did not succeed, and has that call's idempotency key. */
  readonly key?: string;
  /** The time that the script is to be shown with its result, if not the real one, because it follows an earlier script. */
  readonly at?: number;
}

/** What a Tool Call, Tool Message or Tool Result holds. */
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
