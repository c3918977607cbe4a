import { expect, test } from 'vitest';
import { writeAttachment } from '../boxes/attachment.js';
import { SCRIPT_ATTACHMENT } from '../boxes/box.js';
import { writeCallEnd } from '../boxes/call-end.js';
import { writeScriptStart, writeScriptToolBox } from '../boxes/script-boxes.js';
import { writeToolBox } from '../boxes/tool-boxes.js';
import { ConversationView } from './index.js';
import { countsText } from './script-summary.js';

const idOf = (sequence) => `${'ab'.repeat(12)}/${sequence}`;
const parent = idOf(1);
const opening = [
  writeToolBox({ kind: 'call', callId: parent, name: 'script', arguments: '{}' }),
  writeScriptStart({ callId: parent, code: 'return 1', salt: '', seed: '', startedAt: 0, timeZone: 'UTC' }),
];
const inner = (sequence, fields) =>
  writeScriptToolBox({ callId: idOf(sequence), parent, scriptBoxId: 1, name: 'check', forModel: false, ...fields });
const made = (sequence) => inner(sequence, { kind: 'call', arguments: '{}', step: { index: sequence - 2 } });
const ended = (sequence, forModel = false) => inner(sequence, { kind: 'result', status: 'ok', text: '', forModel });
const ending = (script) => {
  const metadata = writeCallEnd({ ending: 'done', script });
  return writeToolBox({ kind: 'result', callId: parent, callBoxId: 1, status: 'ok', text: '', metadata });
};
const eventsOf = (boxes) =>
  boxes.map((box, at) => ({ type: 'box', box: { id: at + 1, ...box }, time: { from: at, to: at } }));
const status = (...calls) => ({ type: 'status', status: { state: 'waiting', calls, queued: [] } });
const listed = (sequence, fields) => ({ callId: idOf(sequence), name: 'check', boxId: 1, calledAt: 0, ...fields });
const idsOf = (calls) => [...calls].map(({ callId }) => callId);

function read(events, view = new ConversationView()) {
  return { view, types: events.flatMap((event) => view.apply(event)).map(({ type }) => type) };
}

test('a script is one entry, and its calls change only its counts', () => {
  const counts = { calls: 2, done: 1, failed: 0 };
  const now = status(listed(1, { script: counts }), listed(3, { parent }));
  const { view, types } = read([...eventsOf([...opening, made(2), made(3), ended(2)]), now, now]);
  expect(types).toEqual(['entry', 'script']);
  const { script } = view.calls.get(parent);
  expect(script).toMatchObject({ boxId: 1, code: 'return 1', counts });
  expect([script.calls, script.open, view.pendingCalls].map(idsOf)).toEqual([[idOf(2), idOf(3)], [idOf(3)], [parent]]);
});

test("a script's call is pending for as long as it awaits approval, also in a view that has none of its boxes", () => {
  const script = listed(1, { script: { calls: 1, done: 0, failed: 0 } });
  const asking = status(script, listed(2, { parent, approval: { arguments: '{}' } }));
  const { view, types } = read([asking], new ConversationView({ after: 3 }));
  expect(types).toEqual(['script', 'approval']);
  expect(idsOf(view.pendingCalls)).toEqual([parent, idOf(2)]);
  view.apply(status(script, listed(2, { parent, approved: {} })));
  expect(idsOf(view.pendingCalls)).toEqual([parent]);
});

test('a call that outlives its script is pending in place of it, and is counted when it ends', () => {
  const events = eventsOf([...opening, made(2), ending({ calls: 1, done: 0, failed: 0 }), ended(2, true)]);
  const { view } = read([status(listed(2, { parent, deferred: {} }))], new ConversationView({ after: 4 }));
  expect(idsOf(view.pendingCalls)).toEqual([idOf(2)]);
  expect(read(events.slice(4), view).types).toEqual(['ended', 'entry']);
  expect(view.pendingCalls.size).toBe(0);
  view.prepend(events);
  for (const each of [view, read(events).view])
    expect(each.calls.get(parent).script.counts).toEqual({ calls: 1, done: 1, failed: 0 });
});

test('a file that a script shows the model stays one file of its call, in whichever order the boxes load', () => {
  const file = writeAttachment({ kind: 'text', name: 'a', mediaType: 'text/plain', text: 'a', callId: idOf(2) });
  const events = eventsOf([...opening, made(2), { ...file, type: SCRIPT_ATTACHMENT }, ended(2), file]);
  const late = read(events.slice(-1)).view;
  expect(late.pendingCalls.size).toBe(0);
  late.prepend(events);
  for (const view of [late, read(events).view]) expect(view.calls.get(idOf(2)).files).toMatchObject([{ boxId: 4 }]);
});

test("a script's calls that were stopped are told apart from those that failed", () => {
  const endedAs = (sequence, how) =>
    inner(sequence, { kind: 'result', status: 'error', text: '', metadata: writeCallEnd({ ending: how }) });
  const { view } = read(eventsOf([...opening, made(2), made(3), endedAs(2, 'failed'), endedAs(3, 'stopped')]));
  const { script } = view.calls.get(parent);
  expect(countsText({ calls: 3, done: 0, failed: 2 }, script)).toBe('3 calls: 1 failed, 1 stopped, 1 open');
  // The status that counts both results has not come yet.
  expect(countsText({ calls: 2, done: 0, failed: 0 }, script)).toBe('2 calls: 2 open');
});
