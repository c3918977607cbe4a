import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { readCallEnd } from '../../src/state/index.js';
import { call, calls, pause } from '../../src/testing/index.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { deferred, eventOf, heldTool, openOn, resultsOf, setUp, startModel } from '../support/harness.js';

const DAY_MS = 86_400_000;
const PARK_MS = 2000;
const obedient = ({ message, results }) =>
  message ? calls([call(message)]) : results.map(({ status, text }) => `${status} ${text}`).join();

/** A tool that defers its call, and then does `after`. */
function job(options = undefined, after = (_context) => 'ignored', fields = {}) {
  const started = deferred();
  const runs = [];
  const run = async (_input, context) => {
    runs.push(context);
    started.resolve({ ...context, ...(await context.defer(options)) });
    return after(context);
  };
  return {
    runs,
    started: started.promise,
    tool: tool({ name: 'job', description: 'Runs elsewhere.', input: z.object({}), run, ...fields }),
  };
}

/** Whether another runtime can become the owner. */
const isFree = (runtime) =>
  runtime.conversation('chat').then(
    (chat) => chat.close().then(() => true),
    () => false,
  );

describe('a deferred call', () => {
  test('is resolved once, by any process, and its tool never runs again', async () => {
    const ci = job(undefined, undefined, { rerun: true, timeoutMs: 20_000 });
    const { model, runtime, chat } = await setUp(obedient, { tools: [ci.tool], limits: { parkMs: 0 } });
    const asked = chat.ask('job');
    const { callId, token } = await ci.started;
    const other = await openOn(model, { tools: [ci.tool], limits: { idleMs: 0 } });
    await expect.poll(() => isFree(other)).toBe(true);
    expect(await other.describe('chat')).toMatchObject({
      paused: false,
      status: { state: 'waiting', calls: [{ deferred: {} }] },
    });
    expect(await other.resumeAll()).toEqual([]);

    const handle = await other.conversation('chat');
    expect([
      await handle.resolve(callId, { result: { passed: 3 } }),
      await handle.resolve(callId, { error: 'late' }),
    ]).toEqual([true, false]);
    expect(await asked).toBe('ok {"passed":3}');
    expect([ci.runs.length, model.requests.length]).toEqual([1, 2]);
    expect([
      await runtime.callOfToken('chat', 1, token),
      await runtime.callOfToken('chat', 1, `${token}x`),
      await runtime.callOfToken('chat', 2, token),
    ]).toEqual([callId, undefined, undefined]);
    expect(
      JSON.stringify([await chat.boxes(), await text(runtime.export('chat', { full: true })), model.requests]),
    ).not.toContain(token);
  });

  test('can be resolved before its tool has returned, which is left to finish', async () => {
    const finish = deferred();
    const ci = job(undefined, () => finish.promise);
    const { chat } = await setUp(obedient, { tools: [ci.tool] });
    const asked = chat.ask('job');
    const { callId, signal } = await ci.started;
    await chat.resolve(callId, { error: 'red' });
    expect([await asked, signal.aborted]).toEqual(['error red', false]);
    finish.resolve();
  });

  test('ends when its tool throws', async () => {
    const { chat } = await setUp(obedient, {
      tools: [job(undefined, () => Promise.reject(new Error('CI is down.'))).tool],
    });
    expect(await chat.ask('job')).toBe('error CI is down.');
  });

  test('resolve refuses bad input, and a call that is not deferred', async () => {
    const held = heldTool('held');
    const { chat } = await setUp(obedient, { tools: [held.tool], limits: { resultChars: 5 } });
    await chat.send('held');
    const { callId } = await held.started;
    const codeOf = (...input) => chat.resolve(...input).catch(({ code }) => code);
    expect(await codeOf(callId, { result: 1 })).toBe('invalid_state');
    expect(await codeOf(`${callId}9`, { result: 1 })).toBe('not_found');
    expect(await codeOf(callId, { result: 'too long' })).toBe('limit_exceeded');
    for (const outcome of [{}, { result: 1, error: 2 }, { result: [Promise.resolve()] }])
      expect(await codeOf(callId, outcome)).toBe('invalid_argument');
    held.finish('');
  });
});

describe('a deadline', () => {
  async function parked(options) {
    const clock = manualClock();
    const model = await startModel(obedient);
    const ci = job({ timeoutMs: 7 * DAY_MS, ...options });
    const reopen = () => openWithClock(model, clock, { tools: [ci.tool] });
    const { runtime, provider } = await reopen();
    await (await runtime.conversation('chat')).send('job');
    await ci.started;
    await clock.waitsFor(300_000);
    await clock.skip(PARK_MS);
    await expect.poll(async () => (await provider.inspect()).loadedThreads).toBe(0);
    const woken = () => model.request(({ results }) => results.length > 0);
    return { clock, model, runtime, reopen, woken };
  }

  test('wakes a conversation that this runtime has parked, with an error', async () => {
    const { clock, model, runtime, woken } = await parked();
    await clock.waitsFor(60_000);
    clock.pass(7 * DAY_MS);
    expect((await woken()).results).toMatchObject([{ status: 'error', text: expect.stringMatching(/^Timed out/) }]);
    expect(readCallEnd(resultsOf(await runtime.read('chat'))[0]).ending).toBe('timed_out');
    expect(model.requests).toHaveLength(2);
  });

  test('wakes one that this runtime has never loaded, after resumeAll, with the result given for that case', async () => {
    const { clock, runtime, reopen, woken } = await parked({ otherwise: { result: 'no news' } });
    await runtime.close();
    expect(await (await reopen()).runtime.resumeAll()).toEqual([]);
    clock.pass(7 * DAY_MS);
    expect((await woken()).results).toMatchObject([{ status: 'ok', text: 'no news' }]);
  });
});

test('an undecided approval holds no owner, and keeps the prompt cache', async () => {
  const deploy = heldTool('deploy', { approval: true });
  deploy.finish('deployed');
  const { model, runtime, chat } = await setUp(obedient, { tools: [deploy.tool], limits: { parkMs: 0 } });
  const asked = chat.ask('deploy');
  const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
  const other = await openOn(model, { tools: [deploy.tool] });
  await expect.poll(() => isFree(other)).toBe(true);
  expect((await runtime.describe('chat')).paused).toBe(false);
  await chat.decide(callId, true);
  expect(await asked).toBe('ok deployed');
  expect(new Set(model.requests.map(({ body }) => body.prompt_cache_key)).size).toBe(1);
});

test('a rerun tool finds what it has saved', async () => {
  const saved = deferred();
  const run = async (_input, context) => {
    if (context.saved) return `from ${context.saved.page}`;
    expect(() => context.save('x'.repeat(2_000_000))).toThrow('savedChars');
    await context.save({ page: 7 }).then(saved.resolve);
    return new Promise((resolve) => context.signal.addEventListener('abort', resolve));
  };
  const tools = [tool({ name: 'crawl', description: 'Crawls.', input: z.object({}), rerun: true, run })];
  const { model, runtime, chat } = await setUp(obedient, { tools });
  await chat.send('crawl');
  await saved.promise;
  await runtime.close({ drainMs: 0 });
  const reopened = await (await openOn(model, { tools })).conversation('chat');
  await reopened.settled();
  expect(resultsOf(await reopened.boxes())).toMatchObject([{ text: 'from 7' }]);
});

describe('work that another process leaves behind', () => {
  test('a result is answered by a runtime that has called resumeAll', async () => {
    const ci = job();
    const script = (request) => (request.model === 'gpt-5.5' ? pause(new Promise(() => {})) : obedient(request));
    const { model, runtime, chat } = await setUp(script, { tools: [ci.tool], limits: { parkMs: 0 } });
    await chat.send('job');
    const { callId } = await ci.started;
    const other = await openOn(model, { tools: [ci.tool], model: 'gpt-5.5' });
    await expect.poll(() => other.conversation('chat')).toBeDefined();
    await runtime.resumeAll();
    await (await other.conversation('chat')).resolve(callId, { result: 'green' });
    await other.close();
    await expect.poll(async () => (await runtime.read('chat')).at(-1).contents).toBe('ok green');
  });

  test('a child with no owner is resumed by whoever waits for its parent', async () => {
    const ci = job({ timeoutMs: 300, otherwise: { result: 'late' } });
    const options = { tools: [subagent(agent({ name: 'helper', tools: [ci.tool] }))] };
    const script = (request) =>
      request.message === 'Go.' ? calls([call('helper', { task: 'job' })]) : obedient(request);
    const { model, runtime, chat } = await setUp(script, options);
    await chat.send('Go.');
    await ci.started;
    await runtime.close();
    const handle = await (await openOn(model, options)).conversation('chat', { resume: false });
    await handle.settled();
    expect((await handle.boxes()).at(-1).contents).toMatch(/ok late$/);
  });
});

test('a wait for all goes on while the conversation is parked', async () => {
  const script = ({ message }) => (message ? calls([call('job'), call('job'), call('job')]) : 'Done.');
  const { model, chat } = await setUp(script, { tools: [job().tool], limits: { parkMs: 200 } });
  const asked = chat.ask('Go.');
  await eventOf(chat, ({ box }) => box?.id === 6);
  for (const { callId } of chat.status().calls) {
    expect(chat.status().state).toBe('waiting');
    await chat.resolve(callId, { result: 'green' });
  }
  expect([await asked, model.requests.length]).toEqual(['Done.', 2]);
});

test('a throw ends a deferred call, also if wrapCall catches it', async () => {
  const tools = [job(undefined, () => Promise.reject(new Error('CI is down.'))).tool];
  const wrapCall = (_call, next) => next().catch(({ message }) => `Caught: ${message}`);
  const { chat } = await setUp(obedient, { agents: [agent({ name: 'a', tools, wrapCall })] });
  expect(await chat.ask('job')).toBe('ok Caught: CI is down.');
});
