import { type ChatBox, type NewBox, newBox, SYSTEM_MESSAGE, USER_MESSAGE } from './box.js';

/** The hidden contents are the message's ID. */
const MESSAGE_V1 = 'meanwhile.message/v1';
const TITLE_CHARS = 80;

export function isMessage({ type }: NewBox): boolean {
  return type === USER_MESSAGE || type === SYSTEM_MESSAGE;
}

export function withMessageId({ type, contents }: NewBox, id: string): NewBox {
  return newBox(type, contents, MESSAGE_V1, id);
}

/**
 * The ID that `send` returned for the message in this box, or `undefined` for any other box. A message that an earlier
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
