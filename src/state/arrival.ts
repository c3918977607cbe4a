import { MeanwhileError } from '../base/errors.js';
import {
  AGENT_MESSAGE,
  isNewBox,
  type NewBox,
  newBox,
  SCRIPT_ATTACHMENT,
  SYSTEM_MESSAGE,
  USER_ATTACHMENT,
  USER_MESSAGE,
} from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import { CHECKPOINT_V1 } from '../boxes/checkpoint.js';
import { hasToolFormat } from '../boxes/tool-boxes.js';
import type { ToolOutcome } from '../boxes/tool-fields.js';

/**
 * Input from outside the model, for `accept`: a `system` or `user` message, an `attachment`, the `return` of a call, or
 * a `box` of any other type. Each kind schedules a turn.
 */
export type Arrival =
  | { readonly kind: 'system'; readonly text: string }
  | { readonly kind: 'user'; readonly text: string }
  | { readonly kind: 'attachment'; readonly contents?: string }
  | { readonly kind: 'return'; readonly toolCallId: ToolCallId; readonly result: ToolOutcome }
  /** A box of any type, known or not. */
  | { readonly kind: 'box'; readonly box: Pick<NewBox, 'type' | 'contents'> & Partial<NewBox> };

/** The box for an arrival that belongs to no call. Refuses one that would make the history invalid. */
export function boxOfArrival(arrival: Exclude<Arrival, { kind: 'return' }>): NewBox {
  const box = draft(arrival);
  if (!isNewBox(box))
    throw new MeanwhileError('invalid_argument', 'An arrival needs a known kind, and text in its fields.');
  const hasOwnType = box.type === AGENT_MESSAGE || box.type === SCRIPT_ATTACHMENT;
  if (hasToolFormat(box) || box.hiddenType === CHECKPOINT_V1 || hasOwnType) {
    const what = hasOwnType ? box.type : box.hiddenType;
    throw new MeanwhileError('invalid_argument', `${what} boxes have a method of their own, which keeps their rules.`);
  }
  return box;
}

function draft(arrival: Exclude<Arrival, { kind: 'return' }>): NewBox {
  switch (arrival.kind) {
    case 'system':
      return newBox(SYSTEM_MESSAGE, arrival.text);
    case 'user':
      return newBox(USER_MESSAGE, arrival.text);
    case 'attachment':
      return newBox(USER_ATTACHMENT, arrival.contents ?? '');
    case 'box':
      return newBox(arrival.box.type, arrival.box.contents, arrival.box.hiddenType, arrival.box.hiddenContents);
  }
}
