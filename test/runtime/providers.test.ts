import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, calls, fail, keepGoing, pause, refuse, say, think, usage } from '../../src/testing/index.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { deferred, eventOf, heldTool, openOn, outline, setUp, startModel, stateOf } from '../support/harness.js';

const never = new Promise(() => {});
const commentary = (text) => say(text, { phase: 'commentary' });
const answer = (text) => say(text, { phase: 'final' });

test('commentary is stored apart from the answer, and ask returns the answer alone', async () => {
  const { chat } = await setUp([[think('Six sevens.'), commentary('Let me see.'), answer('{"n":42}')]]);
  const events = chat.events();
  expect(await chat.ask('Go.', { schema: z.object({ n: z.number() }) })).toEqual({ n: 42 });
  const seen = [];
  for await (const event of events) {
    if (event.text || event.box?.type === 'Agent Response')
      seen.push(`${event.type} ${event.text ?? event.box.contents}`);
    if (seen.length === 5) break;
  }
  expect(seen).toEqual([
    'reasoning Six sevens.',
    'delta Let me see.',
    'box Let me see.',
    'delta {"n":42}',
    'box {"n":42}',
  ]);
});

test.each([
  ['a content filter', fail('contentFilter'), 'provider_refused'],
  ['an invalid prompt', fail('invalidPrompt'), 'provider_refused'],
  ['a refusal', refuse('I cannot help with that.'), 'provider_refused'],
  ['running out of output tokens', fail('outputLimit'), 'output_limit'],
])('%s stalls within six requests', async (_kind, reply, code) => {
  const { chat, model } = await setUp(() => reply, {}, { retries: 5 });
  await expect(chat.ask('Go.')).rejects.toMatchObject({ code });
  expect(model.requests.length).toBeLessThanOrEqual(6);
});

describe('backing off', () => {
  test.each(['rateLimit', 'overloaded'])(
    '%s is waited out for minutes, visibly, and across a restart',
    async (fault) => {
      const clock = manualClock();
      const model = await startModel(() => (clock.now() < 180_000 ? fail(fault) : 'Back.'));
      const first = (await openWithClock(model, clock)).runtime;
      await (await first.conversation('chat')).send('Go.');
      for (const ms of [250, 1000, 4000, 16_000, 64_000]) await clock.skip(ms);
      await clock.waitsFor(120_000);
      await first.close();
      clock.pass(20_000);
      const chat = await (await openWithClock(model, clock)).runtime.conversation('chat');
      expect(chat.status()).toMatchObject({ state: 'running', retry: { at: 205_250, message: expect.any(String) } });
      await clock.skip(100_000);
      await chat.settled();
      expect(chat.status().retry).toBeUndefined();
      expect(model.requests).toHaveLength(7);
    },
  );

  test('retry and stop end the wait at once', async () => {
    const { chat, model } = await setUp([fail('rateLimit'), fail('rateLimit')], { limits: { retryMs: 3_600_000 } });
    await chat.send('Go.');
    await eventOf(chat, ({ status }) => status?.retry);
    await chat.retry();
    await eventOf(chat, ({ status }) => status?.retry && model.requests.length === 2);
    await chat.stop();
    expect(chat.status()).not.toHaveProperty('retry');
    expect(chat.status().state).toBe('quiet');
  });

  test('passing faults with progress between them never add up to a stall', async () => {
    const round = [calls([call('check_calls')]), fail('serverError')];
    const { chat } = await setUp([...round, ...round, ...round, ...round, ...round, 'Done.']);
    expect(await chat.ask('Go.')).toBe('Done.');
  });

  test('a usage limit says when it resets', async () => {
    const { chat } = await setUp([fail('usageLimit')]);
    await expect(chat.ask('Go.')).rejects.toMatchObject({ code: 'usage_limit' });
    expect(chat.status().stall.resetsAt).toBeGreaterThan(Date.now());
  });
});

describe('a response that does not end the turn', () => {
  test('counts toward the runaway limit', async () => {
    const { chat, model } = await setUp(() => ['More.', keepGoing()], { limits: { unattendedRequests: 5 } });
    await expect(chat.ask('Go.')).rejects.toMatchObject({ code: 'runaway' });
    // Codex has made the next request by the time that it shows.
    expect(model.requests.length).toBeLessThanOrEqual(8);
  });

  test('does not keep a message out', async () => {
    const sent = deferred();
    const { chat, model } = await setUp(({ text }) =>
      text.includes('Hello?') ? 'Here.' : [pause(sent.promise), 'More.', keepGoing()],
    );
    await chat.send('Go.');
    await model.request(() => true);
    await chat.send('Hello?');
    sent.resolve();
    await chat.settled();
    expect(outline(await chat.boxes()).at(-1)).toBe('Agent Response: Here.');
    expect(model.requests.length).toBeLessThanOrEqual(5);
  });
});

describe('the prompt cache', () => {
  async function idle() {
    const clock = manualClock();
    const model = await startModel(({ message }) => `Re: ${message}`);
    const { runtime, provider } = await openWithClock(model, clock);
    const chat = await runtime.conversation('chat');
    await chat.ask('One.');
    await clock.skip(5 * 60_000);
    await clock.waitsFor(25 * 60_000);
    const keys = () => new Set(model.requests.map(({ body }) => body.prompt_cache_key)).size;
    return { clock, model, runtime, chat, keys, threads: async () => (await provider.inspect()).loadedThreads };
  }

  test('a conversation that was unloaded comes back to its thread', async () => {
    const { chat, keys, model } = await idle();
    await chat.ask('Two.');
    expect(keys()).toBe(1);
    expect(model.requests[1].boxes.map(({ contents }) => contents)).toEqual(['One.', 'Two.']);
  });

  test('after another process has added to it, history is replayed with real roles', async () => {
    const { chat, model } = await idle();
    const other = await openOn(model);
    await expect.poll(() => other.conversation('chat')).toBeDefined();
    await (await other.conversation('chat')).ask('Two.');
    await other.close();
    await chat.ask('Three.');
    const messages = model.requests[2].body.input.filter(({ role }) => role === 'user' || role === 'assistant');
    expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user', 'assistant', 'user']);
    expect(messages[3].content[0].text).toBe('Re: Two.');
  });

  test.each([
    ['after threadMs', ({ clock }) => clock.pass(25 * 60_000)],
    ['on close', ({ chat }) => chat.close()],
    ['on delete', ({ runtime }) => runtime.delete('chat')],
  ])('the thread is freed %s', async (_when, act) => {
    const context = await idle();
    expect(await context.threads()).toBe(1);
    await act(context);
    await expect.poll(context.threads).toBe(0);
  });
});

describe('usage', () => {
  test('keeps reasoning and cache-write tokens', async () => {
    const { chat } = await setUp(() => [
      'A long enough answer.',
      usage(100, { cached: 20, cacheWrite: 30, reasoning: 2 }),
    ]);
    await chat.ask('One.');
    await chat.ask('Two.');
    const expected = { inputTokens: 200, cachedInputTokens: 40, cacheWriteInputTokens: 60, reasoningTokens: 4 };
    expect(chat.status().usage).toMatchObject(expected);
  });

  test('counts an estimate for a response that is stopped', async () => {
    const { chat } = await setUp([[say('x'.repeat(3000), { finished: false }), pause(never)]]);
    await chat.send('y'.repeat(30_000));
    await eventOf(chat, ({ type }) => type === 'delta');
    await chat.stop();
    expect(chat.status().usage.inputTokens).toBeGreaterThan(10_000);
    expect(chat.status().usage.outputTokens).toBe(1000);
  });
});

describe("Codex's output schema", () => {
  const strict = z.strictObject({ n: z.number() });

  test('is used if the provider can enforce the schema, and for that exchange only', async () => {
    const { chat, model } = await setUp(() => '{"n":1}');
    await chat.ask('One.', { schema: strict });
    await chat.ask('Two.');
    await chat.ask('Three.', { schema: z.strictObject({ n: z.number().optional() }) });
    expect(model.requests.map(({ outputSchema }) => outputSchema?.required)).toEqual([['n'], undefined, undefined]);
  });

  test('does not bind the answer to a message that comes meanwhile', async () => {
    const slow = heldTool('slow');
    const { chat, model } = await setUp([calls([call('slow')]), 'Yes.', '{"n":1}'], { tools: [slow.tool] });
    const asked = chat.ask('Go.', { schema: strict });
    await slow.started;
    await stateOf(chat, 'waiting');
    await chat.send('Still there?');
    await stateOf(chat, 'waiting');
    slow.finish('');
    expect(await asked).toEqual({ n: 1 });
    expect(model.requests[1]).toMatchObject({ message: 'Still there?', outputSchema: undefined });
  });
});
