import { expect, test } from 'vitest';
import { newBox } from '../../src/boxes/box.js';
import { writeScriptToolBox } from '../../src/boxes/script-boxes.js';
import { writeToolBox } from '../../src/boxes/tool-boxes.js';
import { PageView } from './page-view.js';

const callId = `${'ab'.repeat(12)}/1`;
const user = newBox('User Message', 'Hello.');
const response = newBox('Agent Response', '');
const call = writeToolBox({ kind: 'call', callId, name: 'build', arguments: '{}' });
const progress = writeToolBox({ kind: 'message', callId, callBoxId: 1, index: 1, message: 'linking' });
const result = writeToolBox({ kind: 'result', callId, callBoxId: 1, status: 'ok', text: 'built' });

const newPage = () => new PageView({ id: 'chat', boxCount: 0 });

function add(page, box, at = 0) {
  page.apply({ type: 'box', box: { id: page.view.lastBoxId + 1, ...box }, time: { from: at, to: at } });
}

test('a result has a row of its own only if a message came after its call', () => {
  const kindsOf = (boxes) => {
    const page = newPage();
    for (const box of boxes) add(page, box);
    return page.rows.map(({ kind }) => kind);
  };
  expect(kindsOf([response, call, progress, result])).toEqual(['call']);
  expect(kindsOf([response, call, newBox('Memo', 'New kind.'), result])).toEqual(['call', 'note', 'result']);
});

test('a pause starts a new stretch of the timeline, unless a call is open', () => {
  const page = newPage();
  for (const box of [user, response, call]) add(page, box);
  for (const box of [user, result]) add(page, box, 600_000);
  add(page, user, 1_200_000);
  expect(page.stretches.all).toMatchObject([
    { from: 0, to: 600_000, calls: [{ callId }] },
    { from: 1_200_000, calls: [] },
  ]);
});

test('a call that never ends is carried from one bounded stretch to the next', () => {
  const page = newPage();
  add(page, call);
  for (let at = 0; at < 130; at += 1) add(page, response, at);
  const sizes = page.stretches.all.map(({ calls, responses }) => `${calls.length} ${responses.length}`);
  expect(sizes).toEqual(['1 60', '1 60', '1 10']);
});

test('earlier boxes give a call its card and its lane, though its result was loaded first', async () => {
  const blank = Array.from({ length: 199 }, () => response);
  const events = [user, call, ...blank, result].map((box, at) => ({
    type: 'box',
    box: { id: at + 1, ...box },
    time: { from: at, to: at },
  }));
  const history = async ({ before }) => events.slice(0, before - 1);
  const page = new PageView({ id: 'chat', boxCount: events.length, history, onEarlier: () => undefined });
  for (const event of events.slice(page.view.lastBoxId)) page.apply(event);
  expect(page.rows).toMatchObject([{ kind: 'result' }]);
  await page.loadTowards(1);
  expect(page.rows).toMatchObject([{ kind: 'user' }, { kind: 'call', call: { result: { text: 'built' } } }]);
  expect(page.stretches.all.at(-1).calls).toMatchObject([{ name: 'build' }]);
});

test('what comes before a long script shows while its calls load, and their pages make one stretch', async () => {
  const link = { parent: callId, scriptBoxId: 2, name: 'check', forModel: false, kind: 'call', arguments: '{}' };
  const made = Array.from({ length: 2500 }, (_, index) =>
    writeScriptToolBox({ ...link, callId: `${'ab'.repeat(12)}/${index + 2}`, step: { index } }),
  );
  const events = [user, call, ...made, result].map((box, at) => ({
    type: 'box',
    box: { id: at + 1, ...box },
    time: { from: at, to: at },
  }));
  const history = async ({ before, limit }) => events.slice(0, before - 1).slice(-limit);
  const page = new PageView({ id: 'chat', boxCount: events.length, history, onEarlier: () => undefined });
  for (const event of events.slice(page.view.lastBoxId)) page.apply(event);
  const rows = [{ kind: 'user' }, { kind: 'call', call: { result: { text: 'built' } } }];
  for (const firstBoxId of [1304, 304, 1]) {
    await page.loadTowards(page.firstBoxId - 1);
    expect(page).toMatchObject({ rows, firstBoxId, firstShownBoxId: 1 });
  }
  expect(page.rows[1].call.script.calls).toHaveLength(2500);
  expect(page.stretches.all).toMatchObject([{ from: 0, to: 2502, calls: [{ callId }] }]);
});
