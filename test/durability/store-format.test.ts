import { copyFile, mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventOf, heldTool, openOn, resultsOf, startModel } from '../support/harness.js';

// The fixture is a store of format 1 as a killed process leaves it, and what that process had put in it.
// Every release must pass these tests on these very files: add a fixture for a new format, and never remake this one.
const FIXTURE = new URL('../fixtures/store-v1/', import.meta.url);
const contents = JSON.parse(await readFile(new URL('contents.json', FIXTURE), 'utf8'));

async function openFixture(tools = []) {
  const model = await startModel(() => 'Continued.');
  await mkdir(model.data);
  await copyFile(new URL('meanwhile.db', FIXTURE), join(model.data, 'meanwhile.db'));
  return { model, runtime: await openOn(model, { tools }) };
}

test('a store of format 1 opens whole', async () => {
  const { runtime } = await openFixture();
  expect((await runtime.list()).map(({ id }) => id)).toEqual(['busy', 'stopped', 'stalled', 'long', 'quiet é漢']);
  for (const [id, { info, boxes }] of Object.entries(contents)) {
    expect(await runtime.describe(id)).toMatchObject(info);
    expect(await runtime.read(id)).toEqual(boxes);
  }
});

test('its unfinished work resumes: open calls, an undecided approval and the inbox', async () => {
  const held = [heldTool('once'), heldTool('safe', { rerun: true }), heldTool('deploy', { approval: true })];
  for (const { tool, finish } of held) finish(`${tool.name} ran`);
  const { model, runtime } = await openFixture(held.map(({ tool }) => tool));
  expect(await runtime.resumeAll()).toEqual(['busy']);
  const chat = await runtime.conversation('busy');
  expect(await chat.send('Queued one.', { key: 'queued' })).toEqual({ duplicate: true });
  const approval = await eventOf(chat, ({ type }) => type === 'approval');
  await eventOf(chat, ({ box }) => box?.contents.endsWith('safe ran'));
  expect(held[2].runs).toEqual([]);
  await chat.decide(approval.callId, true);
  await chat.settled();

  expect(held.map(({ runs }) => runs.map(({ input }) => input))).toEqual([[], [{}], [{ to: 'prod' }]]);
  const texts = resultsOf(await chat.boxes()).map(({ text }) => text);
  expect(texts).toEqual([expect.stringContaining('outcome is unknown'), 'safe ran', 'deploy ran']);
  expect(model.requests[0].text.match(/Hold\.|Queued \w+/g)).toEqual(['Hold.', 'Queued one', 'Queued two']);
});

test('its other conversations go on: keys, attachments, a checkpoint and a stall', async () => {
  const { model, runtime } = await openFixture();
  const quiet = await runtime.conversation('quiet é漢');
  expect(await quiet.send('a\u2028b\0c\r\né漢😀 \uD83D', { key: 'odd' })).toEqual({ duplicate: true });
  await expect(quiet.send('Chart it.', { key: 'files' })).rejects.toMatchObject({ code: 'key_conflict' });
  expect(await quiet.ask('More.')).toBe('Continued.');
  expect(model.requests[0].images).toHaveLength(1);
  expect(model.requests[0].text).toMatch(/Some notes\..*a,b\n1,2/s);

  await (await runtime.conversation('long')).ask('More.');
  expect(model.requests[1].boxes[0].contents).toMatch(/^Summary of boxes 1 to \d+:\nThe user counted\.$/);

  const stalled = await runtime.conversation('stalled');
  await expect(stalled.settled()).rejects.toMatchObject({ code: 'usage_limit' });
  await stalled.retry();
  await stalled.settled();
  expect(model.requests[2].message).toBe('Fail.');
});
