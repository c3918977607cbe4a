import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { ConversationView, readAttachment } from '../../src/client/index.js';
import { fail, script } from '../../src/testing/index.js';
import { eventOf, outline } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { returnedIn } from '../support/scripts.js';
import { codeOf, historyOf, newId, readUntil, sharedServer } from './support.js';

const server = await sharedServer();
const isStatus = ({ type }) => type === 'status';
const callIn = async (chat, matches) =>
  (await eventOf(chat, (event) => isStatus(event) && event.status.calls.some(matches))).status.calls.find(matches);

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

describe.each([
  ['the library', () => server.runtime],
  ['the client', () => server.client()],
])('%s', (_name, runtimeOf) => {
  test('sends, asks and settles, and takes each key once', async () => {
    const chat = await runtimeOf().conversation(`${newId()}/é ?#%`);
    const key = ' ключ 1 ';
    expect(await chat.ask('one', { key })).toBe('Echo one');
    expect(await chat.send('two')).toEqual({ id: expect.any(String), duplicate: false });
    await chat.settled();
    expect(chat.status()).toMatchObject({ state: 'quiet', calls: [] });
    expect(chat.status().usage.outputTokens).toBeGreaterThan(0);
    expect(await chat.ask('one', { key })).toBe('Echo one');
    expect(await chat.send('one', { key })).toEqual({ id: expect.any(String), duplicate: true });
    expect(await codeOf(chat.send('other', { key }))).toBe('key_conflict');
    expect((await chat.boxes()).map(({ contents }) => contents)).toEqual(['one', 'Echo one', 'two', 'Echo two']);
  });

  test('holds an answer to either kind of schema, with corrections', async () => {
    const chat = await runtimeOf().conversation(newId());
    const answers = ['{"n":1}', '{"n":2}', '{"n":1}', '{"n":7,"note":null}', '{"n":1}', '{"n":1}', '{"n":1}'];
    server.replies.set('count', () => answers.shift());
    const even = z
      .object({ n: z.number().refine((n) => n % 2 === 0, 'must be even') })
      .transform(({ n }) => new Set([n]));
    expect(await chat.ask('count', { schema: even })).toEqual(new Set([2]));
    const properties = { n: { type: 'number', minimum: 5 }, note: { type: 'string' } };
    expect(await chat.ask('count', { schema: { type: 'object', properties } })).toEqual({ n: 7 });
    expect(await codeOf(chat.ask('count', { schema: even }))).toBe('invalid_answer');
    expect(outline(await chat.boxes()).filter((line) => line.includes('n: must be even'))).toHaveLength(3);
  });

  test('gives the first words early, and a wait ends by its signal, by close or by stop', async () => {
    const chat = await runtimeOf().conversation(newId());
    expect(await chat.ask('use hold', { wait: 'reply', key: 'k' })).toBe('Starting.');
    const first = await callIn(chat, Boolean);
    const stop = new AbortController();
    const waits = [chat.settled({ signal: stop.signal }), chat.ask('use hold', { key: 'k', signal: stop.signal })].map(
      codeOf,
    );
    stop.abort();
    expect(await Promise.all(waits)).toEqual(['cancelled', 'cancelled']);
    expect(await codeOf(chat.resolve(first.callId, { result: 1 }))).toBe('invalid_state');
    expect(await codeOf(chat.cancel(`${'0'.repeat(24)}/1`))).toBe('not_found');
    expect([await chat.cancel(first.callId), await chat.cancel(first.callId)]).toEqual([true, false]);
    await chat.settled();

    const stopped = codeOf(chat.ask('use hold again'));
    await callIn(chat, Boolean);
    await chat.stop();
    expect([await stopped, chat.status().state]).toEqual(['stopped', 'quiet']);

    const closed = codeOf(chat.ask('use job'));
    await callIn(chat, ({ deferred }) => deferred);
    await chat.close();
    expect(await closed).toBe('closed');
  });

  test("resolves a deferred call, and decides a child's", async () => {
    const runtime = runtimeOf();
    const chat = await runtime.conversation(newId());
    const answer = chat.ask('use job');
    const { callId } = await callIn(chat, ({ deferred }) => deferred);
    expect(await chat.resolve(callId, { result: { at: new Date(0) } })).toBe(true);
    expect(await chat.resolve(callId, { error: new Error('late') })).toBe(false);
    expect(await answer).toBe('Got {"at":"1970-01-01T00:00:00.000Z"}');

    const second = chat.ask('use helper');
    const asked = await callIn(chat, ({ approval }) => approval);
    expect(await chat.decide(asked.callId, false, 'Not today.', { by: 'ops' })).toBe(true);
    expect(await second).toContain('Not today.');
    expect(await runtime.list({ parent: chat.id })).toMatchObject([{ id: asked.conversationId, agent: 'helper' }]);
  });

  test('opens a conversation only with a context that agrees with its own', async () => {
    const [runtime, id] = [runtimeOf(), newId()];
    await runtime.conversation(id, { context: { tenant: 'acme', plan: { seats: 3, tier: 'pro' } } });
    for (const options of [{}, { create: false }, { resume: false }]) {
      for (const context of [{ tenant: 'globex' }, { tenant: undefined }, { tenant: 'acme', user: 'bob' }]) {
        const error = await runtime.conversation(id, { ...options, context }).catch((thrown) => thrown);
        expect(error).toMatchObject({ code: 'invalid_argument', message: expect.not.stringContaining('acme') });
      }
      for (const context of [{}, { tenant: 'acme' }, { plan: { tier: 'pro', seats: 3 } }])
        expect((await runtime.conversation(id, { ...options, context })).id).toBe(id);
    }
  });

  test('a handle reaches nothing of a later conversation with its ID, even an import of its own', async () => {
    const [runtime, id] = [runtimeOf(), newId()];
    const chat = await runtime.conversation(id);
    await chat.send('use job');
    const { callId } = await callIn(chat, ({ deferred }) => deferred);
    const exported = (await all(runtime.export(id, { full: true }))).join('');
    await runtime.delete(id);
    const later = await runtime.import(id, exported);
    for (const use of [
      () => chat.send('Hi.'),
      () => chat.send('Hi.', { key: 'k' }),
      () => chat.ask('Hi.'),
      () => chat.settled(),
      () => chat.stop(),
      () => chat.retry(),
      () => chat.update({ title: 'Mine' }),
      () => chat.cancel(callId),
      () => chat.decide(callId, true),
      () => chat.resolve(callId, { result: 1 }),
      () => chat.models(),
      () => chat.boxes(),
      () => chat.history(),
      async () => chat.events().next(),
    ])
      expect(await codeOf(use()), `${use}`).toBe('not_found');
    expect(await runtime.describe(id)).toEqual(later);
  });

  test("a script gets a resolved value with its type, and a large integer's digits", async () => {
    const chat = await runtimeOf().conversation(newId());
    server.replies.set('plan', ({ results }) => results[0]?.text ?? script('return await tools.job({});'));
    const answer = chat.ask('plan');
    const { callId } = await callIn(chat, ({ deferred }) => deferred);
    await chat.resolve(callId, { result: { id: 1234567890123456789n, count: 2n } });
    expect(returnedIn(await answer)).toEqual({ id: '1234567890123456789', count: 2 });
  });

  test('rejects with the code of a stall, which retry ends', async () => {
    const chat = await runtimeOf().conversation(newId());
    const answers = [fail('unauthorized'), 'Back.'];
    server.replies.set('stall', () => answers.shift());
    expect(await codeOf(chat.ask('stall'))).toBe('not_signed_in');
    expect([await codeOf(chat.settled()), chat.status().state]).toEqual(['not_signed_in', 'stalled']);
    await chat.retry();
    await chat.settled();
    expect((await chat.boxes()).at(-1).contents).toBe('Back.');
  });

  test('keeps attachments, settings and history through a fork, an export and an import', async () => {
    const runtime = runtimeOf();
    const tenant = newId();
    const chat = await runtime.conversation(newId(), { context: { tenant }, title: 'First' });
    const long = 'é'.repeat(20_000);
    const attachments = [
      { name: 'dot.png', data: new Uint8Array(RED_DOT) },
      { name: 'a.txt', data: 'GIF89a is text here' },
      { name: 'b.txt', data: new TextEncoder().encode(long) },
    ];
    await chat.send('look', { attachments });
    await chat.settled();
    const boxes = await chat.boxes();
    expect(boxes.map(readAttachment).filter(Boolean)).toMatchObject([
      { base64: RED_DOT.toString('base64') },
      { text: 'GIF89a is text here' },
      { text: long },
    ]);
    await chat.update({ title: 'Second', budget: { tokens: 1e6 }, effort: null });
    expect(await runtime.describe(chat.id)).toEqual(await server.runtime.describe(chat.id));

    const fork = await runtime.fork(chat.id, newId(), { at: 1 });
    expect(fork).toMatchObject({ boxCount: 1, forkedFrom: { id: chat.id, at: 1 } });
    expect(await all(runtime.export(chat.id, { full: false }))).toEqual(boxes.map((box) => `${JSON.stringify(box)}\n`));
    const copy = await runtime.import(newId(), runtime.export(chat.id));
    expect(copy).toMatchObject({ title: 'Second', context: { tenant } });
    expect(await runtime.read(copy.id)).toEqual(boxes);

    await runtime.delete(fork.id);
    const [first] = await runtime.list({ context: { tenant }, limit: 1 });
    const rest = await runtime.list({ context: { tenant }, after: first.cursor });
    expect([first, ...rest].map(({ id }) => id)).toEqual([copy.id, chat.id]);
  });

  test('reads a long history forwards, and backwards from its newest boxes', async () => {
    const runtime = runtimeOf();
    const { id } = await runtime.import(newId(), historyOf(1100));
    const chat = await runtime.conversation(id, { create: false, resume: false });
    expect(await chat.boxes()).toHaveLength(1100);
    expect(await runtime.read(id, { after: 5, limit: 2 })).toMatchObject([{ id: 6 }, { id: 7 }]);
    expect(await runtime.read(id, { limit: 0 })).toEqual([]);
    expect(await runtime.history(id, { limit: 1 })).toMatchObject([{ type: 'box', box: { id: 1100 } }]);

    const view = new ConversationView();
    const events = chat.events({ last: 3 });
    for (const event of await readUntil(events, isStatus)) view.apply(event);
    expect(view.boxes.map((box) => box.id)).toEqual([1098, 1099, 1100]);
    while (view.firstBoxId > 1) view.prepend(await chat.history({ before: view.firstBoxId, limit: 400 }));
    expect(view.entries.map(({ box }) => box)).toEqual(await chat.boxes());

    const beyond = await runtime.events(id, { after: 5000 });
    expect(await readUntil(beyond, isStatus)).toHaveLength(1);
    await runtime.delete(id);
    expect([await all(events), await all(beyond)]).toEqual([[], []]);
  });

  test('gives the events that the runtime gives, whole or as changes', async () => {
    const chat = await runtimeOf().conversation(newId());
    const streams = [];
    for (const changes of [false, true])
      streams.push(chat.events({ changes }), await server.runtime.events(chat.id, { changes }));
    await Promise.all(streams.map((events) => readUntil(events, isStatus)));
    await chat.ask('hello');
    const isQuiet = ({ status }) => status?.state === 'quiet';
    const [whole, wholeHere, changed, changedHere] = await Promise.all(
      streams.map((events) => readUntil(events, isQuiet)),
    );
    expect([whole, changed]).toEqual([wholeHere, changedHere]);
    expect([whole.at(-1).type, changed.at(-1).type]).toEqual(['status', 'statusChange']);

    const pending = streams.map((events) => events.next());
    await Promise.all(streams.map((events) => events.return()));
    for (const read of pending) expect((await read).done).toBe(true);
    expect(await all(chat.events({ signal: AbortSignal.abort() }))).toEqual([]);
  });

  test('refuses each bad call with the same code, and stores nothing', async () => {
    const runtime = runtimeOf();
    const chat = await runtime.conversation(newId());
    const cases = {
      invalid_argument: [
        ...['', '.', '..', 'a\nb', '\ud800', 7].map((id) => () => runtime.conversation(id)),
        () => runtime.conversation(chat.id, { agent: 'helper' }),
        () => runtime.conversation(chat.id, { agent: 'helper', create: false }),
        () => runtime.conversation(newId(), { context: { at: new Date() } }),
        () => runtime.conversation(newId(), { titel: 'x' }),
        () => runtime.list({ context: { tenant: undefined } }),
        () => runtime.list({ state: 'asleep' }),
        () => runtime.list({ limit: -1 }),
        () => runtime.fork(chat.id, newId(), { at: 9 }),
        () => runtime.import(newId(), 7),
        () => runtime.events(chat.id, { last: -1 }),
        () => chat.history({ limit: 0 }),
        () => chat.send(' '),
        () => chat.send('x', { key: '' }),
        () => chat.send('x', { role: 'agent' }),
        () => chat.send('x', { attachments: [{ name: 'a', data: new Uint8Array([255]) }] }),
        () => chat.send('x', { attachments: [{ name: 'a', data: 7 }] }),
        () => chat.ask(' '),
        () => chat.ask('x', { wait: 'reply', schema: z.number() }),
        () => chat.ask('x', { schema: { n: z.number() } }),
        () => chat.ask('x', { schema: { type: 'nonsense' } }),
        () => chat.update({ budget: { tokens: Number.NaN } }),
        () => chat.update({ context: { seen: new Set() } }),
        () => chat.resolve('x', {}),
        () => chat.stop({ calls: 'no' }),
      ],
      not_found: [
        () => runtime.conversation('nobody', { create: false }),
        () => runtime.events('nobody'),
        () => runtime.read('nobody', { limit: 0 }),
        () => runtime.delete('nobody'),
        () => all(runtime.export('nobody')),
        () => chat.cancel('nonsense'),
        () => chat.decide(`${'0'.repeat(24)}/1`, true),
      ],
      already_exists: [() => runtime.fork(chat.id, chat.id), () => runtime.import(chat.id, runtime.export(chat.id))],
      invalid_history: [() => runtime.import(newId(), '{'), () => runtime.import(newId(), new Uint8Array([255]))],
      unknown_agent: [() => runtime.conversation(newId(), { agent: 'nobody' })],
      limit_exceeded: [() => chat.send('x'.repeat(500_001)), () => chat.ask('x'.repeat(500_001))],
    };
    for (const [code, calls] of Object.entries(cases))
      for (const call of calls) expect(await codeOf(call()), `${call}`).toBe(code);
    expect(await chat.boxes()).toEqual([]);
  });
});
