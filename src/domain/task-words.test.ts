import { expect, test } from 'vitest';
import { newBox, numbered } from '../boxes/box.js';
import { withMessageId } from '../boxes/message.js';
import { lastWordsOnTask } from './task-words.js';

const task = { callId: 'call', afterBoxId: 1 };
const history = [
  newBox('User Message', 'What time is it?'),
  newBox('Agent Response', 'Noon.'),
  withMessageId(newBox('User Message', 'Start the server.'), task.callId),
  newBox('Agent Response', 'It is up.'),
  newBox('Agent Response', ''),
].map((box, index) => numbered(index + 1, box));

test('what a child said while its task waited in the inbox is not about the task', () => {
  expect(lastWordsOnTask(history, task, { through: 3 })).toBeUndefined();
  expect(lastWordsOnTask(history, task)?.contents).toBe('It is up.');
  expect(lastWordsOnTask(history, task, { afterBoxId: 4 })).toBeUndefined();
});
