import { readFile } from 'node:fs/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { Adapter } from '../../src/codex/index.js';
import { tool } from '../../src/index.js';
import { LimitsSchema } from '../../src/runtime/limits.js';
import { call, rawCall } from '../../src/testing/index.js';
import { echo } from '../support/echo.js';
import { deferred, heldTool, openOn, outline, resultsOf, setUp, stateOf } from '../support/harness.js';
import { collect } from '../support/histories.js';

const over = (limit) => ({ code: 'limit_exceeded', message: expect.stringContaining(limit) });
const once =
  (...steps) =>
  ({ message }) =>
    message ? steps : undefined;

test('a message is taken up to each limit, and refused past it with nothing stored', async () => {
  const { model, chat } = await setUp(['Ok.'], { limits: { attachments: 2, attachmentBytes: 10 } });
  const file = (bytes) => ({ name: 'a.txt', data: Buffer.from('x'.repeat(bytes)) });
  const text = (chars) => 'x'.repeat(chars);
  await expect(chat.send(text(500_001))).rejects.toMatchObject(over('messageChars'));
  await expect(chat.send(text(499_999), { attachments: [file(2)] })).rejects.toMatchObject(over('messageChars'));
  await expect(chat.send('Hi.', { attachments: [file(11)] })).rejects.toMatchObject(over('attachmentBytes'));
  await expect(chat.send('Hi.', { attachments: [1, 1, 1].map(file) })).rejects.toMatchObject(over('attachments'));
  expect(await chat.boxes()).toEqual([]);
  expect(await chat.ask(text(499_980), { attachments: [10, 10].map(file) })).toBe('Ok.');
  expect(model.requests[0].message).toHaveLength(499_980);
});

test('a result is kept up to resultChars, and past it becomes an error result', async () => {
  const { chat } = await setUp(once(...[1000, 1001].map((times) => call('echo', { text: 'x', times }))), {
    tools: [echo],
    limits: { resultChars: 1000 },
  });
  await chat.ask('Go.');
  expect(resultsOf(await chat.boxes())).toMatchObject([
    { status: 'ok', text: 'x'.repeat(1000) },
    { status: 'error', text: expect.stringContaining('resultChars of 1000') },
  ]);
});

test('a call may nest 100 deep; a deeper one gets an error result that names the limit', async () => {
  const deep = heldTool('deep');
  deep.finish('ran');
  const nested = (depth) =>
    rawCall(
      'call_ktool',
      `{"calls":[{"name":"deep","arguments":${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}}],"wait":"none"}`,
    );
  const { chat } = await setUp(once(...[99, 100, 200, 50_000].map(nested)), { tools: [deep.tool] });
  await chat.ask('Go.');
  const results = resultsOf(await chat.boxes()).sort((a, b) => a.callBoxId - b.callBoxId);
  expect(results.map(({ text }) => /^ran|limit of 100/.exec(text)?.[0])).toEqual([
    'ran',
    ...Array(3).fill('limit of 100'),
  ]);
});

test('a flood of progress is merged, a long message is cut, and the last word and a wake-up get through', async () => {
  const run = (_input, { progress, notify }) => {
    progress('x'.repeat(21));
    for (let step = 1; step <= 10_000; step += 1) (step === 9000 ? notify : progress)(`step ${step}`);
  };
  const flood = tool({ name: 'flood', description: 'Floods.', input: z.object({}), run });
  const { chat } = await setUp(once(call('flood')), {
    tools: [flood],
    limits: { progressChars: 20, progressPerSecond: 1 },
  });
  await chat.ask('Go.');
  const lines = outline(await chat.boxes()).filter((line) => line.startsWith('Tool Message'));
  expect(lines[0]).toBe(`Tool Message: ${'x'.repeat(20)}\n(Cut at the limit progressChars of 20.)`);
  expect(lines).toHaveLength(101);
  expect(lines[100]).toBe('Tool Message: step 9000\n(9900 more skipped, over the limit progressPerSecond of 1.)');
});

test('calls over concurrentTools wait their turn, in order, and one cancelled while it waits never runs', async () => {
  const started = [];
  const gates = [0, 1, 2, 3, 4].map(() => deferred());
  const run = ({ n }) => started.push(n) && gates[n].promise;
  const job = tool({ name: 'job', description: 'Waits.', input: z.object({ n: z.int() }), graceMs: 0, run });
  const { chat } = await setUp(once(...gates.map((_, n) => call('job', { n }))), {
    tools: [job],
    limits: { concurrentTools: 2 },
  });
  await chat.send('Go.');
  await stateOf(chat, 'waiting');
  await chat.cancel(chat.status().calls[2].callId);
  expect(started).toEqual([0, 1]);
  gates[1].resolve();
  await expect.poll(() => started).toEqual([0, 1, 3]);
  for (const gate of gates) gate.resolve();
  await chat.settled();
  expect(started).toEqual([0, 1, 3, 4]);
});

test('a reader that falls behind by eventBacklog is told so, and holds up nobody', async () => {
  const { chat } = await setUp(() => 'Ok.', { limits: { eventBacklog: 8 } });
  const slow = chat.events();
  for (const text of ['1', '2', '3']) await chat.ask(text);
  await expect(collect(slow)).rejects.toMatchObject(over('eventBacklog'));
  expect((await chat.events({ after: 5 }).next()).value.box).toMatchObject({ id: 6, contents: 'Ok.' });
});

/** Gives a count of the threads that the runtime's Codex holds. */
function watchThreads() {
  const spy = vi.spyOn(Adapter.prototype, 'startThread');
  onTestFinished(() => spy.mockRestore());
  return async () => (await spy.mock.contexts[0].inspect()).loadedThreads;
}

test('an idle conversation gives up its thread and ownership, and comes back on use; one with a call stays', async () => {
  const loadedThreads = watchThreads();
  const slow = heldTool('slow');
  const { model, runtime, chat } = await setUp(
    ({ message, boxes }) => (message === 'Work.' ? call('slow') : `Read ${boxes.length}.`),
    { tools: [slow.tool], limits: { idleMs: 0 } },
  );
  const working = await runtime.conversation('working');
  await working.send('Work.');
  await stateOf(working, 'waiting');
  const events = chat.events();
  expect(await chat.ask('1')).toBe('Read 1.');
  await expect.poll(loadedThreads).toBe(1);

  const other = await openOn(model);
  expect((await other.conversation('working')).status().calls).toHaveLength(1);
  expect(await (await other.conversation('chat')).ask('2')).toBe('Read 3.');
  await other.close();
  expect(await chat.ask('3')).toBe('Read 5.');
  expect((await slow.started).signal.aborted).toBe(false);
  slow.finish('done');
  await runtime.close();
  expect((await collect(events)).flatMap(({ type, box }) => (type === 'box' ? box.id : []))).toEqual([
    1, 2, 3, 4, 5, 6,
  ]);
});

test('Codex holds no thread once many conversations have been closed, deleted or stopped', async () => {
  const loadedThreads = watchThreads();
  const { runtime } = await setUp(({ message }) => message);
  await Promise.all(
    Array.from({ length: 24 }, async (_, index) => {
      const chat = await runtime.conversation(`c${index}`);
      expect(await chat.ask(chat.id)).toBe(chat.id);
      if (index % 2) await chat.send('More.');
      await [() => chat.close(), () => runtime.delete(chat.id), () => chat.stop().then(() => chat.close())][
        index % 3
      ]();
    }),
  );
  await expect.poll(loadedThreads).toBe(0);
});

test('the doc comments give the default of every limit, and the remedy for every stall', async () => {
  const source = (path) => readFile(new URL(`../../src/${path}`, import.meta.url), 'utf8');
  const [, comment, codes] = /^(.*?)type StallCode =([^;]+)/s.exec(await source('base/errors.ts'));
  expect(codes.match(/\w+/g).filter((code) => !comment.includes(`\`${code}\``))).toEqual([]);
  const fields = (await source('runtime/limits.ts')).matchAll(/\/\*\*((?:(?!\*\/).)*)\*\/\s*readonly (\w+)/gs);
  const described = [...fields].flatMap(([, text, name]) => (/default/i.test(text) ? name : []));
  expect(described.sort()).toEqual(Object.keys(LimitsSchema.in.shape).sort());
});

test.each([
  ['cancelled', (chat, callId) => chat.cancel(callId)],
  ['stopped', (chat) => chat.stop()],
])('a call that is %s keeps the end of what it has shown', async (_how, end) => {
  const build = heldTool('build');
  const { chat } = await setUp(({ message }) => (message ? call('build') : 'Over.'), { tools: [build.tool] });
  await chat.send('Go.');
  const { callId, show } = await build.started;
  show(`${'x'.repeat(5000)}so far`);
  await end(chat, callId);
  await chat.settled();
  expect(resultsOf(await chat.boxes())[0].text).toMatch(/ work\.\nIts output so far:\nx{1994}so far$/);
});
