import { type ChatBox, type NewBox, newBox, SYSTEM_MESSAGE, USER_ATTACHMENT, USER_MESSAGE } from './box.js';

/** The hidden contents are the message's ID. */
const MESSAGE_V1 = 'meanwhile.message/v1';
/** The hidden type of the box after a message that asks for an answer in JSON. The hidden contents are the schema. */
export const ANSWER_SCHEMA_V1 = 'meanwhile.answer-schema/v1';
const TITLE_CHARS = 80;

export function isMessage({ type }: NewBox): boolean {
  return type === USER_MESSAGE || type === SYSTEM_MESSAGE;
}

/** Whether the box was sent together with the message before it. */
export function goesWithMessage({ type, hiddenType }: NewBox): boolean {
  return type === USER_ATTACHMENT || hiddenType === ANSWER_SCHEMA_V1;
}

export function withMessageId({ type, contents }: NewBox, id: string): NewBox {
  return newBox(type, contents, MESSAGE_V1, id);
}

/**
 * Returns the ID that `send` gave the message in this box, or `undefined` for any other box. A message that an earlier
 * release put into history has its box number as its ID.
 */
export function readMessageId(box: NewBox | ChatBox): string | undefined {
  if (!isMessage(box)) return undefined;
  if (box.hiddenType === MESSAGE_V1) return box.hiddenContents;
  return box.hiddenType === '' && 'id' in box ? `${box.id}` : undefined;
}

/** The start of the first User Message among `boxes`. */
export function titleOf(boxes: readonly NewBox[]): string {
  const first = boxes.find(({ type }) => type === USER_MESSAGE)?.contents ?? '';
  return first.trimStart().slice(0, TITLE_CHARS).replace(/\s+/g, ' ').toWellFormed();
}
