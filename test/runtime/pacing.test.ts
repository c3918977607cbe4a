import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { tool } from '../../src/index.js';
import { call, calls, fail, messageUser, rawCall } from '../../src/testing/index.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { deferred, eventOf, outline, startModel, stateOf } from '../support/harness.js';

const RESPONSE_MS = 300;
const GRACE_MS = 100;
const GATHER_MS = 50;
const WAIT_MS = 77_000;

const job = (name) => call('job', { name });

/** A message such as "all a b" has the model list `job` once for each name, with that wait. It never speaks. */
function obedient({ message }) {
  const [wait, ...names] = message?.split(' ') ?? [];
  return ['all', 'any', 'none'].includes(wait) ? calls(names.map(job), { wait }) : undefined;
}

async function setUp({ script = obedient, limits = {}, retries = 0, ...options } = {}) {
  const clock = manualClock();
  const model = await startModel(
    (request) => {
      clock.pass(RESPONSE_MS);
      return script(request);
    },
    { retries },
  );
  const results = new Map();
  const contexts = new Map();
  const resultOf = (name) => results.get(name) ?? results.set(name, deferred()).get(name);
  const definition = tool({
    name: 'job',
    description: 'Runs until the test ends it.',
    input: z.object({ name: z.string() }),
    run({ name }, context) {
      contexts.set(name, context);
      context.signal.addEventListener('abort', () => resultOf(name) && results.get(name).resolve(''));
      return resultOf(name).promise;
    },
    ...options,
  });
  const settings = { tools: [definition], limits: { waitMs: WAIT_MS, ...limits } };
  const { runtime, provider } = await openWithClock(model, clock, settings);
  const chat = await runtime.conversation('chat');
  return {
    ...{ clock, chat, model, runtime, provider, contexts },
    reopen: async () => {
      await runtime.close({ drainMs: 0 });
      results.clear();
      return (await openWithClock(model, clock, settings)).runtime.conversation('chat');
    },
    /** Resolves once the result is stored. */
    async finish(name, on = chat) {
      resultOf(name).resolve(name);
      await eventOf(on, ({ box }) => box?.contents.endsWith(`Result:\n${name}`));
    },
    /** Sends a message, and resolves once the model's list is held. */
    async hold(message) {
      await chat.send(message);
      await clock.waitsFor(WAIT_MS);
    },
    /** Starts calls that the model does not wait for, and lets it end its turn. */
    async leaveRunning(...names) {
      await chat.send(`none ${names.join(' ')}`);
      await clock.skip(options.graceMs ?? GRACE_MS);
      await stateOf(chat, 'waiting');
    },
    /** What was new to the model in each request. */
    read: () => model.requests.map(({ message, results }) => message ?? results.map(({ text }) => text).join()),
  };
}

describe('wait: all', () => {
  test('the model is asked once, when the last call has ended', async () => {
    const { chat, finish, hold, read } = await setUp();
    await hold('all a b c');
    await finish('c');
    await finish('a');
    expect(chat.status()).toMatchObject({ state: 'waiting', calls: [{ boxId: 4 }] });
    await finish('b');
    await chat.settled();
    expect(read()).toEqual(['all a b c', 'c,a,b']);
  });

  test('an empty list waits for every open call, and for nothing if none is open', async () => {
    const { chat, finish, hold, leaveRunning, read } = await setUp();
    await chat.ask('all');
    await leaveRunning('a', 'b');
    await hold('all');
    await finish('a');
    expect(chat.status().state).toBe('waiting');
    await finish('b');
    await chat.settled();
    expect(read()).toEqual(['all', '', 'none a b', '', 'all', 'a,b']);
  });

  test('a cancel ends it', async () => {
    const { clock, chat, hold, read } = await setUp();
    await hold('all a b');
    await chat.cancel(chat.status().calls[0].callId);
    await clock.skip(GATHER_MS);
    await stateOf(chat, 'waiting');
    expect(read()).toEqual(['all a b', expect.stringMatching(/^Cancelled/)]);
  });

  test('a late request for approval does not end it, and the model reads only the decision', async () => {
    const needed = deferred();
    const script = ({ message, results }) => (message ? job('a') : results.length === 0 ? calls([]) : undefined);
    const { clock, chat, read } = await setUp({ script, approval: () => needed.promise });
    await chat.send('Go.');
    await clock.skip(GRACE_MS);
    await clock.waitsFor(WAIT_MS);
    needed.resolve(true);
    const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
    clock.pass(WAIT_MS - 1);
    await chat.decide(callId, false, 'Not today.');
    await chat.settled();
    expect(read()).toEqual(['Go.', '', expect.stringContaining('Not today.')]);
  });

  test('the result of an earlier list ends it', async () => {
    const { clock, chat, finish, hold, leaveRunning, read } = await setUp();
    await leaveRunning('old');
    await hold('all new');
    await finish('old');
    await clock.skip(GATHER_MS);
    await stateOf(chat, 'waiting');
    expect(read()).toEqual(['none old', '', 'all new', 'old']);
  });

  test('of several native calls in a response, the last wait counts for all their entries', async () => {
    const reply = [job('a'), calls([job('b')], { wait: 'none' }), calls([job('c')], { wait: 'all' })];
    const { chat, finish, hold, read } = await setUp({ script: ({ message }) => message && reply });
    await hold('Go.');
    for (const name of ['a', 'c', 'b']) await finish(name);
    await chat.settled();
    expect(read()).toEqual(['Go.', 'a,c,b']);
  });

  test('text after the list, and the usage, are stored before the wait', async () => {
    const { chat, hold } = await setUp({ script: () => [calls([job('a')]), 'Started.'] });
    await hold('Go.');
    expect(outline(await chat.boxes()).at(-1)).toBe('Agent Response: Started.');
    expect(chat.status().usage.inputTokens).toBeGreaterThan(0);
  });
});

describe('wait: any', () => {
  test('a late result takes those that land with it', async () => {
    const { clock, chat, finish, hold, read } = await setUp();
    await hold('any a b c');
    clock.pass(RESPONSE_MS);
    await finish('b');
    await clock.waitsFor(GATHER_MS);
    await finish('c');
    clock.pass(GATHER_MS);
    await stateOf(chat, 'waiting');
    expect(read()).toEqual(['any a b c', 'b,c']);
  });

  test('an early result waits for the rest of its list, for as long as the response took', async () => {
    const { clock, chat, finish, hold, read } = await setUp();
    await hold('any a b c');
    clock.pass(150);
    await finish('a');
    await clock.waitsFor(RESPONSE_MS - 150);
    await finish('b');
    clock.pass(RESPONSE_MS - 150);
    await stateOf(chat, 'waiting');
    expect(read()).toEqual(['any a b c', 'a,b']);
  });
});

describe('wait: none', () => {
  test('results within the grace cost no request of their own', async () => {
    const { clock, chat, finish, read } = await setUp();
    await chat.send('none a b');
    await clock.waitsFor(GRACE_MS);
    await finish('b');
    clock.pass(GRACE_MS - 1);
    await finish('a');
    await chat.settled();
    expect(read()).toEqual(['none a b', 'b,a']);
  });

  test("a single {name, arguments} is the same, and a message ends its tool's long grace", async () => {
    const script = ({ message }) => (message === 'Go.' ? job('a') : undefined);
    const { clock, chat, read } = await setUp({ script, graceMs: 60_000 });
    await chat.send('Go.');
    await clock.waitsFor(60_000);
    await chat.send('Hello?');
    await stateOf(chat, 'waiting');
    expect(read()).toEqual(['Go.', 'Hello?']);
  });

  test('after the turn, results that land together wake the model once, and a message does not wait for them', async () => {
    const { clock, chat, finish, leaveRunning, read } = await setUp();
    await leaveRunning('a', 'b', 'c', 'd');
    await finish('a');
    await clock.waitsFor(GATHER_MS);
    await finish('b');
    clock.pass(GATHER_MS);
    await stateOf(chat, 'waiting');
    await finish('c');
    await chat.send('Hello?');
    await stateOf(chat, 'waiting');
    expect(read()).toEqual(['none a b c d', '', 'a,b', 'Hello?']);
  });
});

describe.each(['all', 'any'])('a wait for %s', (wait) => {
  test.each(['user', 'system'])('ends on a %s message', async (role) => {
    const { chat, hold, model } = await setUp();
    await hold(`${wait} a`);
    await chat.send('Hello?', { role });
    await stateOf(chat, 'waiting');
    expect(model.requests.map(({ boxes }) => boxes.at(-1).contents)).toEqual([`${wait} a`, 'Hello?']);
  });

  test('ends on notify, and not on progress', async () => {
    const { clock, chat, contexts, hold, model } = await setUp();
    await hold(`${wait} a`);
    contexts.get('a').progress('quiet');
    await eventOf(chat, ({ box }) => box?.contents.endsWith('quiet'));
    expect(chat.status().state).toBe('waiting');
    contexts.get('a').notify('loud');
    await clock.skip(GATHER_MS);
    await stateOf(chat, 'waiting');
    expect(model.requests).toHaveLength(2);
    expect(model.requests[1].fresh.at(-1).contents).toMatch(/loud$/);
  });

  test('ends on stop, with no request', async () => {
    const { chat, hold, read } = await setUp();
    await hold(`${wait} a`);
    await chat.stop();
    await chat.ask('Hello?');
    expect(read()).toEqual([`${wait} a`, 'Hello?']);
  });

  test.each([
    ['no object', '7', 'call_ktool'],
    ['without arguments', '{"name":"job"}', 'job'],
    ['for an unknown tool', '{"name":"nope","arguments":{}}', 'nope'],
    ['against the schema', '{"name":"job","arguments":{"name":1}}', 'job'],
  ])('ends on an entry that is %s, and the others run', async (_kind, entry, name) => {
    const list = rawCall('call_ktool', `{"calls":[${entry},${job('a').entry}],"wait":"${wait}"}`);
    const { clock, chat, contexts, model } = await setUp({ script: ({ message }) => message && list });
    await chat.send('Go.');
    await clock.skip(GATHER_MS);
    await stateOf(chat, 'waiting');
    expect(model.requests[1].results).toMatchObject([{ name, status: 'error' }]);
    expect([...contexts.keys()]).toEqual(['a']);
  });

  test('outlasts a request for approval, which costs no model request', async () => {
    const { clock, chat, finish, hold, provider, read } = await setUp({ approval: true });
    await hold(`${wait} a`);
    const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
    clock.pass(WAIT_MS);
    await expect.poll(async () => (await provider.inspect()).loadedThreads).toBe(0);
    await chat.decide(callId, true);
    await finish('a');
    await chat.settled();
    expect(read()).toEqual([`${wait} a`, 'a']);
  });

  test('ends on a message during a request for approval, of which the model is then told once', async () => {
    const { chat, hold, model } = await setUp({ approval: true });
    await hold(`${wait} a`);
    await eventOf(chat, ({ type }) => type === 'approval');
    await chat.send('Well?');
    await model.request(({ message }) => message === 'Well?');
    await stateOf(chat, 'waiting');
    await hold(wait);
    expect(model.requests).toHaveLength(3);
    for (const { notes } of model.requests.slice(1)) {
      expect(notes.filter((note) => note.includes('approval'))).toEqual(["[Box 3 awaits the user's approval]"]);
    }
  });
});

describe('a long wait', () => {
  test('does not count as response time', async () => {
    const { clock, chat, finish, hold, read } = await setUp({ limits: { responseMs: 1000 } });
    await hold('all a');
    clock.pass(WAIT_MS - 1);
    await finish('a');
    await chat.settled();
    expect(read()).toEqual(['all a', 'a']);
  });

  test('closes the turn and frees the thread with no request, and goes on waiting for all', async () => {
    const { clock, chat, finish, hold, provider, read } = await setUp();
    await hold('all a b c');
    await finish('a');
    clock.pass(WAIT_MS);
    await expect.poll(async () => (await provider.inspect()).loadedThreads).toBe(0);
    expect(outline(await chat.boxes()).slice(-2)).toEqual(['Agent Response: ', 'Tool Result: ok a']);
    expect(chat.status().state).toBe('waiting');
    expect(read()).toEqual(['all a b c']);
    await finish('b');
    expect(chat.status().state).toBe('waiting');
    await finish('c');
    await chat.settled();
    expect(read()).toEqual(['all a b c', 'a,b,c']);
  });

  test('costs no request across a restart', async () => {
    const { finish, hold, read, reopen } = await setUp({ rerun: true });
    await hold('all a');
    const chat = await reopen();
    expect(chat.status().state).toBe('waiting');
    await finish('a', chat);
    await chat.settled();
    expect(read()).toEqual(['all a', 'a']);
  });
});

test('after a broken stream, the model is not left waiting with a message unread', async () => {
  const script = ({ text, body }) => {
    if (text.includes('Hello?')) return 'Here.';
    const called = body.input.some(({ type }) => type === 'function_call');
    return called ? calls([]) : [calls([job('a')]), fail('disconnect')];
  };
  const { clock, chat } = await setUp({ script, retries: 1 });
  await chat.send('Go.');
  await clock.waitsFor(3000);
  await chat.send('Hello?');
  clock.pass(3000);
  expect((await eventOf(chat, ({ box }) => box?.contents === 'Here.')).type).toBe('box');
});

test('a result that missed the request after a broken stream ends the wait of that response', async () => {
  const script = ({ text, body }) => {
    if (text.includes('Tool Result')) return 'Read.';
    const called = body.input.some(({ type }) => type === 'function_call');
    return called ? calls([job('b')]) : [calls([job('a')]), fail('disconnect')];
  };
  const { clock, chat, finish } = await setUp({ script, retries: 1 });
  await chat.send('Go.');
  await clock.waitsFor(3000);
  await finish('a');
  clock.pass(3000);
  await clock.waitsFor(GATHER_MS);
  clock.pass(GATHER_MS);
  await eventOf(chat, ({ box }) => box?.contents === 'Read.');
  expect(chat.status().calls).toHaveLength(1);
});

test('the response after a broken stream does not take over its wait', async () => {
  const script = ({ body }) => {
    const made = body.input.filter(({ type }) => type === 'function_call').length;
    return [[calls([job('a')]), fail('disconnect')], messageUser('Working on it.'), 'Going on.'][made];
  };
  const { clock, chat } = await setUp({ script, retries: 1 });
  await chat.send('Go.');
  await clock.waitsFor(3000);
  clock.pass(3000);
  await clock.waitsFor(GRACE_MS);
  clock.pass(GRACE_MS);
  await eventOf(chat, ({ box }) => box?.contents === 'Going on.');
  expect(chat.status().calls).toHaveLength(1);
});

test('a model that keeps waiting for nothing is stopped as a runaway', async () => {
  const { chat, model } = await setUp({ script: () => calls([]) });
  await expect(chat.ask('Go.')).rejects.toMatchObject({ code: 'runaway' });
  expect(model.requests).toHaveLength(10);
});
