import { type ChatBox, isReply } from '../boxes/box.js';
import { readMessageId } from '../boxes/message.js';
import type { Control } from './control.js';

/**
 * The last thing that a child has said about its task, among the boxes after `afterBoxId` and up to `through`. What it said
 * while the task still waited in its inbox was an answer to something else.
 */
export function lastWordsOnTask(
  history: readonly ChatBox[],
  task: Pick<NonNullable<Control['reportTo']>, 'callId' | 'afterBoxId'>,
  { afterBoxId = 0, through = history.length } = {},
): ChatBox | undefined {
  const last = history
    .slice(Math.max(afterBoxId, task.afterBoxId), through)
    .findLast((box) => isReply(box) || readMessageId(box) === task.callId);
  return last && isReply(last) ? last : undefined;
}
