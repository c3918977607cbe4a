import { expect, test } from 'vitest';
import { newBox } from '../src/boxes/box.js';
import { writeToolBox } from '../src/boxes/tool-boxes.js';
import { Thread } from './thread.js';

const callId = `${'ab'.repeat(12)}/1`;
const user = newBox('User Message', 'Hello.');
const response = newBox('Agent Response', '');
const call = writeToolBox({ kind: 'call', callId, name: 'build', arguments: '{}' });
const progress = writeToolBox({ kind: 'message', callId, callBoxId: 1, index: 1, message: 'linking' });
const result = writeToolBox({ kind: 'result', callId, callBoxId: 1, status: 'ok', text: 'built' });

function add(thread, box, at = 0) {
  thread.apply({ type: 'box', box: { id: thread.boxes.length + 1, ...box }, time: { from: at, to: at } }, at);
}

test('progress and a result show while queued, and only once after they enter history', () => {
  const thread = new Thread();
  add(thread, call);
  for (const box of [progress, result]) thread.apply({ type: 'queued', box }, 9);
  expect(thread.calls.get(callId)).toMatchObject({ progress: ['linking'], result: { text: 'built', at: 9 } });
  for (const box of [progress, result]) add(thread, box, 7);
  expect(thread.calls.get(callId)).toMatchObject({ progress: ['linking'], result: { text: 'built', at: 7 } });
  expect(thread.entries.map(({ kind }) => kind)).toEqual(['call']);
});

test('an unknown box is shown, an unknown event is ignored, and a late result is marked where it came', () => {
  const thread = new Thread();
  for (const box of [response, call, newBox('Memo', 'New kind.'), result]) add(thread, box);
  thread.apply({ type: 'future' }, 0);
  expect(thread.entries.map(({ kind }) => kind)).toEqual(['call', 'note', 'return']);
});

test('a pause starts a new stretch of the timeline, unless a call is open', () => {
  const thread = new Thread();
  for (const box of [user, response, call]) add(thread, box);
  for (const box of [user, result]) add(thread, box, 600_000);
  add(thread, user, 1_200_000);
  expect(thread.activity.stretches).toMatchObject([
    { from: 0, to: 600_000, calls: [{ callId }] },
    { from: 1_200_000, calls: [] },
  ]);
});

test('a call that never ends is carried from one bounded stretch to the next', () => {
  const thread = new Thread();
  add(thread, call);
  for (let at = 0; at < 130; at += 1) add(thread, response, at);
  const sizes = thread.activity.stretches.map(({ calls, responses }) => `${calls.length} ${responses.length}`);
  expect(sizes).toEqual(['1 60', '1 60', '1 10']);
});
