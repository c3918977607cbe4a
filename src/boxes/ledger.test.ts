import { expect, test } from 'vitest';
import { newBox } from './box.js';
import { writeCheckpoint } from './checkpoint.js';
import { Ledger } from './ledger.js';
import { writeToolBox } from './tool-boxes.js';

const session = 'ab'.repeat(12);
const callId = `${session}/1`;
const user = newBox('User Message', 'Hi.');
const response = newBox('Agent Response', '');
const call = writeToolBox({ kind: 'call', callId, name: 'a', arguments: '{}' });
const message = (index) => writeToolBox({ kind: 'message', callId, callBoxId: 2, index, message: 'm' });
const result = (callBoxId = 2) => writeToolBox({ kind: 'result', callId, callBoxId, status: 'ok', text: 'r' });
const check = (boxes) =>
  Ledger.of(
    session,
    boxes.map((box, index) => ({ id: index + 1, ...box })),
  );

test('a call has one Tool Call, then messages numbered from 1, then at most one result', () => {
  expect(check([response, call, message(1), user, message(2)]).openCalls()).toEqual([callId]);
  expect(check([response, call, message(1), result()]).openCalls()).toEqual([]);
});

test.each([
  ['a first ID other than 1', [{ ...user, id: 0 }], 'must be 1'],
  ['a gap in the IDs', [user, { ...user, id: 3 }], 'must be 2'],
  ['a field that is not text', [{ ...user, contents: 1 }], 'must be text'],
  ['a call outside a stage', [response, user, call], 'must follow the Agent Response'],
  ['a message outside a stage', [newBox('Agent Message', 'x')], 'must follow the Agent Response'],
  ['one call made twice', [response, call, call], 'already made in box 2'],
  ['a result of no call', [result()], 'no earlier box'],
  ['a second result', [response, call, result(), result()], 'already has its result'],
  ['progress after the result', [response, call, result(), message(1)], 'already has its result'],
  ['progress out of order', [response, call, message(2)], 'number 1, not 2'],
  ['a result that names another box', [response, call, result(1)], 'made in box 2, not 1'],
  ['damaged hidden fields', [response, { ...call, hiddenContents: 'x' }], 'not in the format'],
  ['contents that differ from the hidden fields', [response, { ...call, contents: 'x' }], 'do not match'],
  ['a tool box of the wrong type', [response, { ...call, type: 'User Message' }], 'must be Tool Call'],
  ['a checkpoint that covers itself', [user, writeCheckpoint({ summary: '', through: 2 })], 'earlier boxes'],
])('a history with %s is refused, naming the box', (_what, boxes, problem) => {
  const error = { code: 'invalid_history', position: boxes.length, problem: expect.stringContaining(problem) };
  expect(() => check(boxes)).toThrow(expect.objectContaining(error));
});
