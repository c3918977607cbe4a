import { copyFile, mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { timerTool } from '../../src/tools/standard/timer.js';
import { eventOf, heldTool, openOn, resultsOf, startModel } from '../support/harness.js';

// Each fixture is a store as a killed process leaves it, and what that process had put in it. The release of format 1
// wrote store-v1 and, run by fixtures/store-maker.js, store-v1-queued. The same script wrote store-v2 with format 2.
// Every release must pass these tests on these very files: add a fixture for a new format, and never remake these.
const fileOf = (fixture, name) => new URL(`../fixtures/${fixture}/${name}`, import.meta.url);
const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const QUEUED_PICTURE = { name: 'queued.png', data: Buffer.from(PNG, 'base64') };

async function openFixture(fixture, tools = [], agents = undefined) {
  const model = await startModel(() => 'Continued.');
  await mkdir(model.data);
  await copyFile(fileOf(fixture, 'meanwhile.db'), join(model.data, 'meanwhile.db'));
  return { model, runtime: await openOn(model, { tools, ...(agents && { agents }) }) };
}

test.each(['store-v1', 'store-v1-queued', 'store-v2'])('%s opens whole', async (fixture) => {
  const { runtime } = await openFixture(fixture);
  const contents = JSON.parse(await readFile(fileOf(fixture, 'contents.json'), 'utf8'));
  expect((await runtime.list()).map(({ id }) => id)).toEqual(Object.keys(contents));
  for (const [id, { info, boxes }] of Object.entries(contents)) {
    expect(await runtime.describe(id)).toMatchObject({ agent: 'default', context: {}, ...info });
    expect(await runtime.read(id)).toEqual(boxes);
  }
});

// Format 1 does not record that a call still waits for a slot, so it has to be taken for one that may have run.
test.each([
  ['store-v1-queued', expect.stringContaining('outcome is unknown')],
  ['store-v2', 'behind ran'],
])('%s resumes its timers, a call that had no slot, a queued result and a queued picture', async (fixture, behind) => {
  const held = [heldTool('quick'), heldTool('slow'), heldTool('behind')];
  for (const { tool, finish } of held) finish(`${tool.name} ran`);
  const { model, runtime } = await openFixture(fixture, [timerTool, ...held.map(({ tool }) => tool)]);
  expect(await runtime.resumeAll()).toContain('work');
  const chat = await runtime.conversation('work');
  expect(await chat.send('Look.', { key: 'look', attachments: [QUEUED_PICTURE] })).toEqual({ duplicate: true });
  const { status } = await eventOf(chat, ({ status }) => status?.state === 'waiting' && status.calls.length === 1);

  // A timer defers for the time that is left, so its deadline is late by however long that step takes.
  expect(new Date(status.calls[0].deferred.dueAt).toISOString()).toMatch(/^2999-01-01T00:00:0/);
  const results = resultsOf(await chat.boxes()).sort((a, b) => a.callId.localeCompare(b.callId));
  expect(results.map(({ text }) => text)).toEqual([
    expect.stringMatching(/Soon\.$/),
    'quick ran',
    expect.stringContaining('outcome is unknown'),
    behind,
  ]);
  expect([held[0].runs, held[1].runs]).toEqual([[], []]);
  expect(model.requests[0].images).toEqual([`data:image/png;base64,${PNG}`, `data:image/png;base64,${PNG}`]);
  expect((await runtime.list({ query: 'begin look' })).map(({ id }) => id)).toEqual(['work']);
});

test('the unfinished work of store-v1 resumes: open calls, an undecided approval and the inbox', async () => {
  const held = [heldTool('once'), heldTool('safe', { rerun: true }), heldTool('deploy', { approval: true })];
  for (const { tool, finish } of held) finish(`${tool.name} ran`);
  const { model, runtime } = await openFixture(
    'store-v1',
    held.map(({ tool }) => tool),
  );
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
  const { model, runtime } = await openFixture('store-v1');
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

test('calls that the model made singly, and not in a list, are replayed as they were stored', async () => {
  const { model, runtime } = await openFixture('store-v1');
  const chat = await runtime.conversation('quiet é漢');
  const callsIn = (boxes) => boxes.filter(({ type }) => type === 'Tool Call').map(({ contents }) => contents);
  const stored = callsIn(await chat.boxes());
  await chat.ask('More.');
  expect(stored).not.toEqual([]);
  expect(callsIn(model.requests[0].boxes)).toEqual(stored);
});

test('store-v2 keeps a context, a deferred call, and a child that awaits approval', async () => {
  const [job, merge] = [heldTool('job'), heldTool('merge', { approval: true })];
  merge.finish('merged');
  const reviewer = agent({ name: 'reviewer', description: 'Reviews.', tools: [merge.tool] });
  const lead = agent({ name: 'lead', tools: [job.tool, subagent(reviewer)] });
  const { runtime } = await openFixture('store-v2', [], [lead]);
  const found = await runtime.list({
    agent: 'lead',
    context: { tenant: 'acme' },
    state: 'needsApproval',
    query: 'pull',
  });
  expect(found).toMatchObject([{ id: 'lead' }]);

  const chat = await runtime.conversation('lead');
  const { calls } = found[0].status;
  expect(await chat.resolve(calls.find(({ name }) => name === 'job').callId, { result: 'passed' })).toBe(true);
  await chat.decide(calls.find(({ name }) => name === 'merge').callId, true);
  await chat.settled();
  expect(resultsOf(await chat.boxes()).map(({ text }) => text)).toEqual([
    'passed',
    expect.stringContaining('Continued.'),
  ]);
  expect([job.runs.length, merge.runs.length]).toEqual([0, 1]);
});
