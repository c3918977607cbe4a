import { expect, test } from 'vitest';
import { newBox } from '../boxes/box.js';
import { writeCallEnd } from '../boxes/call-end.js';
import { writeToolBox } from '../boxes/tool-boxes.js';
import { ConversationView, durationOf, stateOf } from './index.js';

const callId = `${'ab'.repeat(12)}/1`;
const call = writeToolBox({ kind: 'call', callId, name: 'build', arguments: '{}' });
const progress = (index) => writeToolBox({ kind: 'message', callId, callBoxId: 1, index, message: `step ${index}` });
const result = writeToolBox({ kind: 'result', callId, callBoxId: 1, status: 'ok', text: 'built' });
const status = (fields) => ({ type: 'status', status: { state: 'running', calls: [], queued: [], ...fields } });
const typesOf = (changes) => changes.map(({ type }) => type);

function add(view, box, at = 0) {
  return view.apply({ type: 'box', box: { id: view.lastBoxId + 1, ...box }, time: { from: at, to: at } });
}

test('progress and a result show while queued, and are not news when they enter history', () => {
  const view = new ConversationView();
  add(view, call);
  const queued = [progress(1), result].flatMap((box) => view.apply({ type: 'queued', box, at: 9 }));
  expect(typesOf(queued)).toEqual(['progress', 'ended']);
  expect([...view.pendingCalls]).toMatchObject([{ progress: ['step 1'], result: { text: 'built', at: 9 } }]);
  expect(typesOf([progress(1), result].flatMap((box) => add(view, box, 7)))).toEqual(['entry']);
  expect(view.calls.get(callId)).toMatchObject({ progress: ['step 1'], result: { text: 'built', at: 7 } });
  expect(view.pendingCalls.size).toBe(0);
});

test('an unknown box is a note, and an unknown event or a repeated box changes nothing', () => {
  const view = new ConversationView();
  add(view, newBox('Memo', 'New kind.'));
  expect(view.apply({ type: 'future' })).toEqual([]);
  expect(view.apply({ type: 'box', box: view.boxes[0], time: { from: 0, to: 0 } })).toEqual([]);
  expect(view.entries.map(({ kind }) => kind)).toEqual(['note']);
});

test.each([
  ['Hello.', ['entry']],
  ['Goodbye.', ['discard', 'entry']],
  ['', ['discard']],
])('the response %j ends the draft and the reasoning', (text, types) => {
  const view = new ConversationView();
  view.apply({ type: 'reasoning', text: 'Greeting' });
  view.apply({ type: 'delta', text: 'Hel' });
  expect([view.reasoning, view.draft]).toEqual(['Greeting', 'Hel']);
  expect(typesOf(add(view, newBox('Agent Response', text)))).toEqual(types);
  expect([view.reasoning, view.draft]).toEqual(['', '']);
});

test('a view that starts after a call was made learns of it from the present state', () => {
  const view = new ConversationView({ after: 40 });
  view.apply({ type: 'queued', box: progress(7) });
  view.apply({ type: 'output', callId, text: '90%' });
  view.apply(status({ calls: [{ callId, name: 'build', boxId: 1, calledAt: 5 }] }));
  expect([...view.pendingCalls]).toEqual([
    { callId, name: 'build', startedAt: 5, progress: ['step 7'], files: [], output: '90%' },
  ]);
  expect(view.lastBoxId).toBe(40);
});

test('a call asks until a status shows that it is decided', () => {
  const view = new ConversationView();
  add(view, call);
  view.apply({ type: 'approval', callId, name: 'build', arguments: '{}' });
  view.apply(status({ calls: [{ callId, approval: { arguments: '{}' } }] }));
  expect(stateOf(view.calls.get(callId))).toBe('asking');
  view.apply(status({ calls: [{ callId }] }));
  expect(stateOf(view.calls.get(callId))).toBe('running');
});

test.each([
  [{ ending: 'done', startedAt: 20, endedAt: 50 }, 30],
  [{ ending: 'cancelled', startedAt: 20, endedAt: 25, child: 'kid' }, 5],
  [{ ending: 'denied', decision: { approved: false, reason: 'No.', by: 'ops' }, endedAt: 50 }, undefined],
  [{ ending: 'stopped', neverStarted: true, endedAt: 50 }, undefined],
  [{ ending: 'unknown', startedAt: 20, endedAt: 900 }, undefined],
])('a result carries its end, %j, and the call took %s ms', (end, duration) => {
  const view = new ConversationView();
  add(view, call, 10);
  const metadata = writeCallEnd(end);
  add(view, writeToolBox({ kind: 'result', callId, callBoxId: 1, status: 'error', text: '', metadata }), 99);
  expect(view.calls.get(callId).result).toMatchObject(end);
  expect(view.calls.get(callId).child).toBe(end.child);
  expect(durationOf(view.calls.get(callId))).toBe(duration);
});

test.each([
  ['ok', 'done', 89],
  ['error', 'failed', undefined],
])('a result of format 1 with the status %s is %s, whatever its text says', (status, ending, duration) => {
  const view = new ConversationView();
  add(view, call, 10);
  add(view, writeToolBox({ kind: 'result', callId, callBoxId: 1, status, text: 'Cancelled by the user.' }), 99);
  expect(view.calls.get(callId).result.ending).toBe(ending);
  expect(durationOf(view.calls.get(callId))).toBe(duration);
});

test("a child's approval is a pending call until the status drops it", () => {
  const view = new ConversationView();
  const asked = { callId, name: 'deploy', conversationId: 'kid' };
  const changes = [
    { type: 'approval', ...asked, arguments: '{}' },
    status({ calls: [{ ...asked, approval: { arguments: '{}' } }] }),
  ].flatMap((event) => view.apply(event));
  expect(typesOf(changes)).toEqual(['approval']);
  expect([...view.pendingCalls]).toMatchObject([{ ...asked, approval: { arguments: '{}' } }]);
  view.apply(status());
  expect([view.pendingCalls.size, view.calls.size]).toEqual([0, 0]);
});

test('a web search is an entry of its own kind', () => {
  const view = new ConversationView();
  add(view, newBox('Web Search', 'node release dates'));
  expect(view.entries).toMatchObject([{ kind: 'search', box: { contents: 'node release dates' } }]);
});

test('a status change reads none of the calls that it leaves alone', () => {
  const view = new ConversationView();
  let reads = 0;
  const other = new Proxy(
    { callId: `${'ab'.repeat(12)}/2`, boxId: 2 },
    { get: (target, key) => ++reads && target[key] },
  );
  view.apply(status({ calls: [{ callId, boxId: 1 }, other] }));
  reads = 0;
  const changed = [{ callId, boxId: 1, deferred: { dueAt: 7, child: 'kid' } }];
  view.apply({
    type: 'statusChange',
    status: { state: 'waiting' },
    calls: { changed, ended: [] },
    queued: { kept: 0, added: [] },
  });
  expect(view.calls.get(callId)).toMatchObject({ deferred: { dueAt: 7 }, child: 'kid' });
  expect(reads).toBe(0);
});

test('each stall and each wait for another try is reported once', () => {
  const view = new ConversationView();
  const stall = { code: 'overloaded', message: 'Busy.' };
  const retry = (at) => ({ retry: { ...stall, at } });
  const statuses = [retry(1), retry(1), retry(2), { stall }, { stall }, {}, { stall }].map(status);
  expect(typesOf(statuses.flatMap((event) => view.apply(event)))).toEqual(['retry', 'retry', 'stall', 'stall']);
});

test('the last of 100,000 boxes cost about as much as the first', () => {
  const view = new ConversationView();
  add(view, call);
  const costs = Array.from({ length: 50 }, (_, batch) => {
    const before = process.cpuUsage();
    for (let index = batch * 500 + 1; index <= (batch + 1) * 500; index += 1) {
      const other = { callId: `${'ab'.repeat(12)}/${index + 1}`, callBoxId: 1 };
      add(view, newBox('Agent Response', 'Next.'));
      add(view, writeToolBox({ kind: 'call', ...other, name: 'lint', arguments: '{}' }));
      add(view, progress(index));
      add(view, writeToolBox({ kind: 'result', ...other, status: 'ok', text: '' }));
      view.apply(status({ calls: [{ callId }] }));
      view.resume();
    }
    const { user, system } = process.cpuUsage(before);
    return user + system;
  });
  expect(view.boxes).toHaveLength(100_001);
  // The least of several batches leaves out compilation and garbage collection.
  expect(Math.min(...costs.slice(-10))).toBeLessThan(4 * Math.min(...costs.slice(0, 10)));
});
