/** A box's place in its history. IDs start at 1 and have no gaps. */
export type BoxId = number;

/** One immutable entry of a history. The model never sees the hidden fields. */
export interface ChatBox {
  readonly id: BoxId;
  readonly type: string;
  readonly contents: string;
  readonly hiddenType: string;
  readonly hiddenContents: string;
}

/** A box that has no place in history yet. */
export type NewBox = Omit<ChatBox, 'id'>;

export const SYSTEM_MESSAGE = 'System Message';
export const USER_MESSAGE = 'User Message';
export const USER_ATTACHMENT = 'User Attachment';
/** The model's ordinary text. */
export const AGENT_RESPONSE = 'Agent Response';
/** What the model sent on purpose with `message_user`. */
export const AGENT_MESSAGE = 'Agent Message';
export const AGENT_ATTACHMENT = 'Agent Attachment';
export const TOOL_CALL = 'Tool Call';
/** Progress of a running call. */
export const TOOL_MESSAGE = 'Tool Message';
export const TOOL_ATTACHMENT = 'Tool Attachment';
export const TOOL_RESULT = 'Tool Result';
/** A search that Codex has made for the model. */
export const WEB_SEARCH = 'Web Search';
/** What a script's run depends on. It has only hidden fields. */
export const SCRIPT_START = 'Script Start';
/** A file that a call has returned to a script. The model does not read it. */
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
