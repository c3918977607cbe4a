import { AGENT_MESSAGE, AGENT_RESPONSE, type ChatBox, TOOL_CALL } from '../../../boxes/box.js';

/** Where the input starts that the model has yet to answer. The empty Agent Response of a turn that was cut short is no answer. */
export function firstUnanswered(boxes: readonly ChatBox[]): number {
  const isOwn = ({ type }: ChatBox) => type === AGENT_RESPONSE || type === AGENT_MESSAGE || type === TOOL_CALL;
  const last = boxes.findLastIndex(isOwn);
  return 1 + (boxes[last]?.contents === '' ? boxes.findLastIndex((box, at) => at < last && isOwn(box)) : last);
}
