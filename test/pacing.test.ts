import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Adapter } from '../src/codex/index.js';
import { tool } from '../src/index.js';
import { LimitsSchema } from '../src/runtime/limits.js';
import { Runtime } from '../src/runtime/runtime.js';
import { SqliteStore } from '../src/store/sqlite.js';
import { call } from '../src/testing/index.js';
import { deferred, eventOf, startModel, stateOf } from './support/harness.js';

const RESPONSE_MS = 500;

/** Time passes only when the test says so. A wait that should not happen therefore never ends. */
function manualClock() {
  let now = 0;
  const timers = new Set<{ at: number; ms: number; action: () => void }>();
  return {
    now: () => now,
    after(ms, action) {
      const timer = { at: now + ms, ms, action };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    pass(ms) {
      now += ms;
      for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.action();
    },
    /** Resolves once the runtime is waiting for this long. */
    waitsFor: (ms) => expect.poll(() => [...timers].map((timer) => timer.ms), { interval: 5 }).toContain(ms),
  };
}

/** The model calls `job` once for each word after "Run", or after "Ponder", which takes it a minute. It never speaks. */
async function setUp(options = {}, limits = {}) {
  const clock = manualClock();
  const model = await startModel(({ message }) => {
    const [verb, ...names] = message?.split(' ') ?? [];
    clock.pass(verb === 'Ponder' ? 60_000 : RESPONSE_MS);
    return verb === 'Run' || verb === 'Ponder' ? names.map((name) => call('job', { name })) : undefined;
  });
  const results = new Map();
  const resultOf = (name) => results.get(name) ?? results.set(name, deferred()).get(name);
  const job = tool({
    name: 'job',
    description: 'Runs until the test ends it.',
    input: z.object({ name: z.string() }),
    run: ({ name }) => resultOf(name).promise,
    ...options,
  });
  const store = await SqliteStore.open(model.data);
  const runtime = new Runtime(
    { store, provider: new Adapter(model.codex), clock, limits: LimitsSchema.parse(limits) },
    [job],
  );
  onTestFinished(async () => {
    for (const { resolve } of results.values()) resolve('');
    await runtime.close();
  });
  const chat = await runtime.conversation('chat');
  const finish = (name) => resultOf(name).resolve(name);
  let skipped = 0;
  return {
    clock,
    chat,
    model,
    finish,
    /** What was new to the model in each request. */
    read: () =>
      model.requests.slice(skipped).map(({ message, results }) => message ?? results.map(({ text }) => text).join()),
    /** Gives `job` a first call that takes `ms`, which covers its grace and one response. */
    async teach(ms) {
      await chat.send('Run lesson');
      await clock.waitsFor(100);
      clock.pass(100);
      await stateOf(chat, 'waiting');
      clock.pass(ms - 100 - RESPONSE_MS);
      finish('lesson');
      await chat.settled();
      skipped = model.requests.length;
    },
  };
}

test('results within the grace cost no request of their own', async () => {
  const { clock, chat, finish, read } = await setUp();
  await chat.send('Run a b');
  await clock.waitsFor(100);
  finish('b');
  clock.pass(99);
  finish('a');
  await chat.settled();
  expect(read()).toEqual(['Run a b', 'b,a']);
});

/** Three calls that have outlasted their grace, the first of which has just returned. */
async function gathering() {
  const context = await setUp();
  const { clock, chat, finish } = context;
  await chat.send('Run a b c');
  await clock.waitsFor(100);
  clock.pass(100);
  await stateOf(chat, 'waiting');
  finish('a');
  await clock.waitsFor(30);
  return context;
}

test('results that land together wake the model once, as soon as the last is in', async () => {
  const { clock, chat, finish, read } = await gathering();
  clock.pass(29);
  finish('b');
  await eventOf(chat, ({ box }) => box?.contents.endsWith('Result:\nb'));
  finish('c');
  await chat.settled();
  expect(read()).toEqual(['Run a b c', '', 'a,b,c']);
});

test('a result waits only a moment for the others', async () => {
  const { clock, chat, read } = await gathering();
  clock.pass(30);
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a b c', '', 'a']);
});

test("a user's message does not wait for results to gather", async () => {
  const { chat, read } = await gathering();
  await chat.send('Hello?');
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a b c', '', 'Hello?']);
});

/** Calls of a tool that last took about one response, for which the next request is being held. */
async function holding(message) {
  const context = await setUp();
  await context.teach(600);
  await context.chat.send(message);
  await context.clock.waitsFor(1.5 * RESPONSE_MS);
  return context;
}

test('a tool that has been finishing within about one response is waited for', async () => {
  const { clock, chat, finish, read } = await holding('Run a');
  clock.pass(600);
  finish('a');
  await chat.settled();
  expect(read()).toEqual(['Run a', 'a']);
});

test('any result ends the hold, and takes those that land with it', async () => {
  const { clock, chat, finish, read } = await holding('Run a b c');
  finish('b');
  await clock.waitsFor(30);
  finish('c');
  await expect.poll(() => chat.status().calls).toHaveLength(1);
  clock.pass(30);
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a b c', 'b,c']);
});

test("a user's message ends the hold", async () => {
  const { chat, read } = await holding('Run a');
  await chat.send('Hello?');
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a', 'Hello?']);
});

test('a stop ends the hold, and the next message is not held', async () => {
  const { chat, read } = await holding('Run a');
  await chat.stop();
  await chat.ask('Hello?');
  expect(read()).toEqual(['Run a', 'Hello?']);
});

test.each(['user', 'system'])("a %s message ends a tool's long grace", async (role) => {
  const { clock, chat, model } = await setUp({ graceMs: 60_000 });
  await chat.send('Run a');
  await clock.waitsFor(60_000);
  await chat.send('Hello?', { role });
  await stateOf(chat, 'waiting');
  expect(model.requests[1].boxes.at(-1).contents).toBe('Hello?');
});

test('a very long response does not earn a very long hold', async () => {
  const { clock, chat, teach } = await setUp();
  await teach(8000);
  await chat.send('Ponder a');
  await clock.waitsFor(10_000);
});

test("waiting for a call never uses up the response's deadline", async () => {
  const { clock, chat, read, teach } = await setUp({}, { responseMs: 1100 });
  await teach(600);
  await chat.send('Run a');
  await clock.waitsFor(300);
  clock.pass(300);
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a', '']);
});

test('a call that is slower than usual holds the model back for at most a response and a half', async () => {
  const { clock, chat, read } = await holding('Run a');
  clock.pass(1.5 * RESPONSE_MS);
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a', '']);
});

test('a tool that has only been slow is not waited for at all', async () => {
  const { chat, read, teach } = await setUp();
  await teach(5000);
  await chat.send('Run a');
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a', '']);
});

test("a tool's own graceMs stands, whatever its calls have taken", async () => {
  const { clock, chat, read, teach } = await setUp({ graceMs: 100 });
  await teach(600);
  await chat.send('Run a');
  await clock.waitsFor(100);
  clock.pass(100);
  await stateOf(chat, 'waiting');
  expect(read()).toEqual(['Run a', '']);
});
