import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { tool } from '../../src/index.js';
import { call, calls } from '../../src/testing/index.js';
import { eventOf, heldTool, openOn, resultsOf, setUp, startModel, stateOf } from '../support/harness.js';
import { serveRuntime } from '../support/server.js';

/** Starts the tools that a message names, and waits for them. */
const obedient = ({ message }) => (message ? calls(message.split(' ').map((name) => call(name))) : 'Done.');

/** A tool that runs until it is aborted. */
function abortable(name, options = {}) {
  const runs = [];
  const run = (_input, context) => {
    runs.push(context);
    return new Promise((resolve) => context.signal.addEventListener('abort', resolve));
  };
  const started = (count = 1) => expect.poll(() => runs.length, { interval: 5 }).toBe(count);
  return { runs, started, tool: tool({ name, description: name, input: z.object({}), run, ...options }) };
}

test.each([
  ['stop', ({ chat }) => chat.stop()],
  ['cancel', ({ chat, callId }) => chat.cancel(callId)],
  ['stop over HTTP', async ({ runtime }) => (await serveRuntime(runtime)).api('POST', '/chat/stop')],
])('%s on a closed conversation does not start its call again', async (_command, end) => {
  const job = abortable('job', { rerun: true });
  const { chat, runtime } = await setUp(obedient, { tools: [job.tool] });
  await chat.send('job');
  await job.started();
  await chat.close({ drainMs: 0 });
  await end({ chat, runtime, callId: job.runs[0].callId });
  await chat.settled();
  expect(job.runs).toHaveLength(1);
  expect(resultsOf(await chat.boxes())).toMatchObject([{ text: expect.stringMatching(/^Cancelled/) }]);
});

test('a call that was waiting for a slot starts after a reopen', async () => {
  const [first, second] = [abortable('first'), heldTool('second')];
  const options = { tools: [first.tool, second.tool], limits: { concurrentTools: 1 } };
  const { model, runtime, chat } = await setUp(obedient, options);
  await chat.send('first second');
  await first.started();
  await runtime.close({ drainMs: 0 });
  expect(second.runs).toEqual([]);
  second.finish('ran');
  const reopened = await (await openOn(model, options)).conversation('chat');
  await reopened.settled();
  expect(resultsOf(await reopened.boxes()).map(({ text }) => text)).toEqual([
    expect.stringContaining('unknown'),
    'ran',
  ]);
});

test('a rerun tool that has since been given approval asks first, and only once', async () => {
  const model = await startModel(obedient);
  const job = abortable('job', { rerun: true });
  const reopen = (changes) => openOn(model, { tools: [{ ...job.tool, ...changes }] });
  const first = await reopen({});
  await (await first.conversation('chat')).send('job');
  await job.started();
  await first.close({ drainMs: 0 });

  const second = await reopen({ approval: true });
  const chat = await second.conversation('chat');
  const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
  expect(job.runs).toHaveLength(1);
  await chat.decide(callId, true);
  await job.started(2);
  await second.close({ drainMs: 0 });
  await (await reopen({ approval: true })).conversation('chat');
  await job.started(3);
  expect(new Set(job.runs.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
});

test("a fork's call has its original's ID, and a key of its own", async () => {
  const job = heldTool('job');
  job.finish('ran');
  const { runtime, chat } = await setUp(obedient, { tools: [job.tool] });
  await chat.ask('job');
  await runtime.fork('chat', 'fork');
  await chat.ask('job');
  await (await runtime.conversation('fork')).ask('job');
  const contexts = job.runs.map(({ context }) => context);
  expect(contexts[2].callId).toBe(contexts[1].callId);
  expect(new Set(contexts.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(3);
});

test.each([
  ['cancelled', {}, ({ chat, callId }) => chat.cancel(callId)],
  ['stopped', {}, ({ chat }) => chat.stop()],
  ['closed', {}, ({ runtime }) => runtime.close({ drainMs: 0 })],
  ['timed_out', { timeoutMs: 1 }, ({ chat }) => chat.settled()],
])('signal.reason says %s', async (code, options, end) => {
  const job = abortable('job', options);
  const { runtime, chat } = await setUp(obedient, { tools: [job.tool] });
  await chat.send('job');
  await job.started();
  await end({ runtime, chat, callId: job.runs[0].callId });
  expect(job.runs[0].signal.reason).toMatchObject({ code, name: 'AbortError' });
});

test('a repeated ask returns its own answer, whatever has happened since', async () => {
  const job = heldTool('job');
  onTestFinished(() => job.finish(''));
  let answers = 0;
  const { chat } = await setUp(({ message }) => (message === 'job' ? obedient({ message }) : `${++answers}`), {
    tools: [job.tool],
  });
  const askBoth = async () => [await chat.ask('Same.', { key: 'one' }), await chat.ask('Same.', { key: 'two' })];
  expect(await askBoth()).toEqual(['1', '2']);
  expect(await askBoth()).toEqual(['1', '2']);
  const stopped = expect(chat.ask('job', { key: 'three' })).rejects.toMatchObject({ code: 'stopped' });
  await job.started;
  await stateOf(chat, 'waiting');
  expect(await askBoth()).toEqual(['1', '2']);
  await chat.stop();
  await stopped;
  await chat.ask('Later.');
  expect(await askBoth()).toEqual(['1', '2']);
  await expect(chat.ask('job', { key: 'three' })).rejects.toMatchObject({ code: 'stopped' });
});

test('instructions that leave no room stall once, with the reason and no request', async () => {
  const { chat, model } = await setUp([], { instructions: 'word '.repeat(6000), limits: { contextTokens: 10_000 } });
  await expect(chat.ask('Go.')).rejects.toMatchObject({
    code: 'context_overflow',
    message: expect.stringContaining('instructions'),
  });
  expect(model.requests).toEqual([]);
});
