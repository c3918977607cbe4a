/** A box's place in its history. IDs start at 1 and have no gaps. */
export type BoxId = number;

/** One immutable entry of a history. The model never sees the hidden fields. */
export interface ChatBox {
  /** The box's place in its history, counted from 1 with no gaps. */
  readonly id: BoxId;
  /** The kind of box, such as `User Message` or `Tool Call`. A type that Meanwhile does not know is kept as it is. */
  readonly type: string;
  /** The text of the box, which the model reads after a header such as `[Box 3 | Tool Call]`. */
  readonly contents: string;
  /**
   * The format of `hiddenContents`, or an empty string. Each format is listed here with its fields.
   *
   * - `k1.tool-call/v1`: session, sequence, name, arguments.
   * - `k1.tool-message/v1`: session, sequence, ID of the call's box, index, message.
   * - `k1.tool-result/v1`: session, sequence, ID of the call's box, `ok` or `error`, text.
   * - `k1.tool-result/v2`: the fields of v1, metadata type, metadata contents.
   * - `meanwhile.checkpoint/v1`: ID of the last box covered, summary.
   * - `meanwhile.attachment/v1`: `image` or `text`, name, media type, call ID or nothing, an image's base64.
   * - `meanwhile.script-call/v1`: session, sequence, the script's sequence, ID of the script's box, name, the call's
   *   place in the script as JSON.
   * - `meanwhile.script-message/v1` and `meanwhile.script-notice/v1`: the first five fields of a script's call, index.
   * - `meanwhile.script-result/v1` and `meanwhile.script-late-result/v1`: the first five fields of a script's call,
   *   `ok` or `error`, metadata type, metadata contents.
   *
   * The other formats have no fields. The hidden contents of `meanwhile.message/v1` are the message's ID. Those of
   * `meanwhile.answer-schema/v1` are the JSON Schema of a structured answer, and those of `meanwhile.script-start/v1`
   * are a `ScriptStart` as JSON. `meanwhile.stopped/v1` marks a reply that a stop cut off.
   */
  readonly hiddenType: string;
  /**
   * Data that the model does not read. Most formats are a row of fields, each written `<UTF-8 byte count>:<text>`. Read
   * them with `readToolBox`, `readCheckpoint`, `readAttachment`, `readMessageId` and `readScriptStart`.
   */
  readonly hiddenContents: string;
}

/** A box that has no place in history yet. */
export type NewBox = Omit<ChatBox, 'id'>;

/** The type of a box that holds input from a program, or a checkpoint's summary. */
export const SYSTEM_MESSAGE = 'System Message';
/** The type of a box that holds a message from the user. */
export const USER_MESSAGE = 'User Message';
/** The type of a box that holds a file sent with a message. */
export const USER_ATTACHMENT = 'User Attachment';
/**
 * The type of a box that holds the model's ordinary text. Such a box opens every wave of calls and ends every turn,
 * even if it is empty.
 */
export const AGENT_RESPONSE = 'Agent Response';
/** The type of a box that holds what the model sent with `message_user`. */
export const AGENT_MESSAGE = 'Agent Message';
/** The type of a box that holds a file from the model. */
export const AGENT_ATTACHMENT = 'Agent Attachment';
/** The type of a box that holds a call's name and input. The call's messages and its one result come later. */
export const TOOL_CALL = 'Tool Call';
/** The type of a box that holds a running call's progress. A call's messages are numbered from 1. */
export const TOOL_MESSAGE = 'Tool Message';
/** The type of a box that holds a file which a call has returned. */
export const TOOL_ATTACHMENT = 'Tool Attachment';
/** The type of a box that holds a call's result. A call has at most one. */
export const TOOL_RESULT = 'Tool Result';
/** The type of a box that records one web search that Codex has made for the model. */
export const WEB_SEARCH = 'Web Search';
/** The type of a box that holds what a script's run depends on. `readScriptStart` reads its hidden fields. */
export const SCRIPT_START = 'Script Start';
/** The type of a box that holds a file which a call has returned to a script. The model does not read the box. */
export const SCRIPT_ATTACHMENT = 'Script Attachment';

/** The hidden type of an Agent Response that a stop cut off. */
export const STOPPED_HIDDEN_TYPE = 'meanwhile.stopped/v1';

export function newBox(type: string, contents: string, hiddenType = '', hiddenContents = ''): NewBox {
  return { type, contents, hiddenType, hiddenContents };
}

export function numbered(id: number, { type, contents, hiddenType, hiddenContents }: NewBox): ChatBox {
  return Object.freeze({ id, type, contents, hiddenType, hiddenContents });
}

export function isNewBox(value: unknown): value is NewBox {
  if (typeof value !== 'object' || value === null) return false;
  const { type, contents, hiddenType, hiddenContents } = value as Record<string, unknown>;
  return (
    typeof type === 'string' &&
    typeof contents === 'string' &&
    typeof hiddenType === 'string' &&
    typeof hiddenContents === 'string'
  );
}

/** Whether it holds what the model had written of a reply when it was stopped. */
export function wasStopped({ hiddenType }: NewBox): boolean {
  return hiddenType === STOPPED_HIDDEN_TYPE;
}

/** Whether it holds finished words of the model for the user. */
export function isReply(box: NewBox): boolean {
  return (box.type === AGENT_RESPONSE || box.type === AGENT_MESSAGE) && box.contents.trim() !== '' && !wasStopped(box);
}
