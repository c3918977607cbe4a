import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as bodyOf } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { newActivity } from '../../src/domain/activity.js';
import { agent, subagent, tool, webhook } from '../../src/index.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { call, fail } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { deferred, openOn, startModel } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { change, empty } from '../support/stores.js';

const DAY = 24 * 3_600_000;
const SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;
const ACME = { tenant: 'acme' };

const refund = tool({
  name: 'refund',
  description: 'Refunds.',
  input: z.object({ usd: z.number() }),
  approval: true,
  run: () => 'paid',
});
const clerk = agent({ name: 'clerk', description: 'Refunds.', tools: [refund] });
const agents = [agent({ name: 'office', tools: [askUser(), subagent(clerk)] }), clerk];

function office({ message, results }) {
  if (message === 'Begin.') return call('clerk', { task: 'Pay.' });
  if (message === 'Pay.') return call('refund', { usd: 900 });
  if (message === 'Fail.') return fail('usageLimit');
  if (results[0]?.name === 'clerk') return call('ask_user', { question: 'Send a receipt?', choices: ['Yes', 'No'] });
  return results[0] && `Finished: ${results[0].text}`;
}

const next = async (items) => (await items.next()).value;
const texts = ({ items }) => items.map(({ text }) => text);

onEachStore((newPlace) => {
  test('each cause gives one item to another runtime, across a takeover, and a copy gives none', async () => {
    const place = await newPlace(office);
    const reader = await place.open({ agents });
    const items = reader.activity({ after: 'now', context: ACME });
    const first = await place.open({ agents });
    await (await first.conversation('chat', { context: ACME })).send('Begin.');
    const approval = await next(items);
    expect(approval).toMatchObject({
      ...{ type: 'approval', agent: 'clerk', parentId: 'chat', context: ACME },
      ...{ name: 'refund', arguments: '{"usd":900}' },
    });
    await first.close();

    const second = await place.open({ agents });
    await second.resumeAll();
    expect(await (await second.conversation(approval.conversationId)).decide(approval.callId, true)).toBe(true);
    const question = await next(items);
    expect(question).toMatchObject({
      ...{ type: 'question', conversationId: 'chat', title: 'Begin.' },
      question: { text: 'Send a receipt?', choices: ['Yes', 'No'] },
    });
    const chat = await second.conversation('chat');
    await chat.resolve(question.callId, { result: 'Yes' });
    expect(await next(items)).toMatchObject({ type: 'settled', text: expect.stringMatching(/^Finished: .*Yes/) });
    await chat.send('Fail.');
    expect(await next(items)).toMatchObject({ type: 'stalled', stall: { code: 'usage_limit' } });
    await chat.stop();
    expect(await next(items)).toMatchObject({ type: 'settled', stopped: true, text: '' });

    await second.fork('chat', 'fork');
    await second.import('copy', second.export('chat'));
    await Promise.all(['fork', 'copy'].map(async (id) => (await second.conversation(id)).settled()));
    const page = await reader.activityPage({ limit: 2 });
    expect(page).toEqual({ items: [approval, question], cursor: question.cursor, more: true });
    const rest = await reader.activityPage({ after: page.cursor });
    expect([rest.items.map(({ type }) => type), rest.more]).toEqual([['settled', 'stalled', 'settled'], false]);

    await second.delete('chat');
    expect(await reader.activityPage({ after: approval.cursor })).toEqual({ ...rest, items: [] });
    const waiting = items.next();
    await reader.close();
    expect(await waiting).toEqual({ done: true, value: undefined });
  });

  test('a damaged item is refused with the cursor that leads past it', async () => {
    const place = await newPlace(({ message }) => message);
    const runtime = await place.open();
    const chat = await runtime.conversation('chat');
    for (const text of ['a', 'b', 'c']) await chat.ask(text);
    await place.sql(`UPDATE activity SET item = replace(item, '"text":"b"', '"text":"x"')`);
    const page = await runtime.activityPage();
    const { code, message } = await runtime.activityPage({ after: page.cursor }).catch((error) => error);
    const rest = await runtime.activityPage({ after: /cursor (\S+)\.$/.exec(message)[1] });
    expect([texts(page), code, texts(rest)]).toEqual([['a'], 'store_damaged', ['c']]);
  });

  test('a conversation that cannot be loaded gives one item, however often it is tried', async () => {
    const place = await newPlace(({ message }) => message);
    const first = await place.open();
    await (await first.conversation('chat', { context: ACME })).ask('Hello.');
    await first.close();
    await place.sql('DELETE FROM boxes WHERE id = 1');
    const nodes = [await place.open(), await place.open()];
    for (const node of nodes) {
      const sent = node.conversation('chat').then((chat) => chat.send('Again.'));
      await expect(sent).rejects.toMatchObject({ code: 'store_damaged' });
    }
    expect((await nodes[0].activityPage({ types: ['stalled'], context: ACME })).items).toMatchObject([
      {
        conversationId: 'chat',
        title: 'Hello.',
        stall: { code: 'store_damaged', message: expect.stringContaining('ox ') },
      },
    ]);
  });
});

/** A data folder, and a way to add items to its feed from outside any runtime. */
async function feedOf() {
  const model = await startModel([]);
  const store = await SqliteStore.open(model.data);
  onTestFinished(() => store.close());
  await store.create('c', empty());
  const lease = await store.claim('c');
  const add = (text, fields = {}) => {
    const item = { type: 'settled', at: Date.now(), conversationId: 'c', context: {}, ...fields };
    return lease.commit(change({ activity: [text].flat().map((each) => newActivity({ ...item, text: each })) }));
  };
  return { model, store, add };
}

test('a cursor of another store, or from before a restore, is refused with the cause', async () => {
  const [own, other] = [await feedOf(), await feedOf()];
  const runtime = await openOn(own.model);
  const foreign = (await (await openOn(other.model)).activityPage()).cursor;
  const refusal = (problem) => ({ code: 'cursor_foreign', message: expect.stringContaining(problem) });
  await expect(runtime.activity({ after: foreign }).next()).rejects.toMatchObject(refusal('another store'));
  expect(() => runtime.activity({ after: '12' })).toThrow(/Invalid after/);
  expect(() => runtime.activity({ context: { tenant: undefined } })).toThrow(/undefined/);
  const { cursor } = await runtime.activityPage();
  await expect(runtime.activityPage({ after: `${cursor}9` })).rejects.toMatchObject(refusal('past the end'));
  const waiting = runtime.activity({ after: cursor }).next();
  await own.store.markRestored();
  await expect(waiting).rejects.toMatchObject(refusal('restored'));
});

test('after 30 days a cursor expires only if an item that it would have got is gone', async () => {
  const { model, add } = await feedOf();
  const clock = manualClock(Date.now());
  const { runtime } = await openWithClock(model, clock);
  await add('own', { context: ACME });
  await add('other');
  await add('young', { context: ACME, at: clock.now() + 2 * DAY });
  const [own, other] = (await runtime.activityPage()).items;
  clock.pass(29 * DAY);
  expect(texts(await runtime.activityPage({ after: own.cursor }))).toEqual(['other', 'young']);
  clock.pass(2 * DAY);
  await expect(runtime.activityPage({ after: own.cursor })).rejects.toMatchObject({ code: 'cursor_expired' });
  for (const options of [{}, { after: other.cursor }, { after: own.cursor, context: ACME }])
    expect(texts(await runtime.activityPage(options))).toEqual(['young']);
});

test('a subscription repeats an item that failed, runs in one runtime at a time, and goes on from its place', async () => {
  const { model, add } = await feedOf();
  const clock = manualClock(Date.now());
  const [one, other] = [await openWithClock(model, clock), await openWithClock(model, clock)];
  const [log, errors, hung] = [[], [], deferred()];
  for (const text of ['a', 'b', 'c']) await add(text);
  const handler = ({ text }, { signal }) => {
    log.push(`one ${text}`);
    if (text === 'b' && errors.length < 2) throw new Error('Down.');
    if (text !== 'c') return undefined;
    hung.resolve(signal);
    return new Promise(() => {});
  };
  one.runtime.subscribe('mail', handler, { onError: (error) => errors.push(error) });
  expect(() => one.runtime.subscribe('mail', handler)).toThrow(/already/);
  await clock.skip(1000);
  await clock.skip(2000);
  const signal = await hung.promise;
  other.runtime.subscribe('mail', ({ text }) => log.push(`other ${text}`));
  await clock.waitsFor(1000);
  const closed = one.runtime.close({ drainMs: 500 });
  expect(signal.aborted).toBe(false);
  clock.pass(500);
  await closed;
  clock.pass(500);
  await add('d');
  await expect.poll(() => log.join()).toBe('one a,one b,one b,one b,one c,other c,other d');
  expect([signal.aborted, errors.length]).toEqual([true, 2]);
});

test('a reader with no cursor is not overtaken by the pruning that it starts', async () => {
  const { model, add } = await feedOf();
  await add(Array(2000).fill('old'), { at: Date.now() - 31 * DAY });
  await add('young');
  expect(texts(await (await openOn(model)).activityPage())).toEqual(['young']);
});

test('an item that always fails, or hangs, holds back only its own conversation, also after a restart', async () => {
  const { model, add } = await feedOf();
  const clock = manualClock(Date.now());
  const [taken, errors] = [[], []];
  const addAll = async (...all) => {
    for (const text of all) await add(text, { conversationId: text[0] });
  };
  await addAll('a refused', 'b hangs', 'a later', 'c first');
  const { runtime } = await openWithClock(model, clock);
  const handler = ({ text }) => {
    if (text === 'a refused') throw new Error('Too large.');
    return text === 'b hangs' && errors.length < 2 ? new Promise(() => {}) : taken.push(text);
  };
  runtime.subscribe('mail', handler, { onError: ({ message }) => errors.push(message) });
  await clock.skip(600_000);
  await expect.poll(() => taken).toEqual(['c first']);
  expect(errors.slice(0, 2)).toEqual(['Too large.', expect.stringContaining('timeoutMs of 600000')]);
  await clock.waitsFor(1000);
  clock.pass(1000);
  await expect.poll(() => taken).toEqual(['c first', 'b hangs']);
  await addAll(...Array(150).fill('d other'), 'a last', 'c second');
  await expect.poll(() => taken.at(-1), { timeout: 10_000 }).toBe('c second');
  await runtime.close();

  const later = [];
  (await openWithClock(model, clock)).runtime.subscribe('mail', ({ text }) => later.push(text));
  await expect.poll(() => later).toEqual(['a refused', 'a later', 'a last']);
});

test('a handler that takes nothing is tried with 100 conversations, and then gets every item', async () => {
  const { model, add } = await feedOf();
  const clock = manualClock(Date.now());
  const ids = Array.from({ length: 105 }, (_, index) => `c${index}`);
  for (const id of ids) await add(id, { conversationId: id });
  const [tried, taken] = [[], []];
  let isUp = false;
  const handler = ({ text }) => (isUp ? taken.push(text) : Promise.reject(tried.push(text)));
  (await openWithClock(model, clock)).runtime.subscribe('mail', handler);
  await clock.waitsFor(1000);
  expect(tried).toEqual(ids.slice(0, 100));
  isUp = true;
  clock.pass(1000);
  await expect.poll(() => taken.toSorted(), { timeout: 10_000 }).toEqual(ids.toSorted());
});

test('a subscription that was away for over 30 days is told so, and gets what is left', async () => {
  const { model, store, add } = await feedOf();
  for (const text of ['seen', 'lost']) await add(text, { at: Date.now() - 31 * DAY });
  await add('left');
  await (await store.activity.claim('mail', 1)).release();
  const [handler, onError, fresh] = [vi.fn(), vi.fn(), deferred()];
  const runtime = await openOn(model);
  runtime.subscribe('mail', handler, { onError });
  runtime.subscribe('new', fresh.resolve, { after: 'now' });
  await expect.poll(() => handler.mock.calls).toMatchObject([[{ text: 'left' }, {}]]);
  expect(onError.mock.calls).toMatchObject([[{ code: 'cursor_expired' }]]);
  await add('later');
  expect(await fresh.promise).toMatchObject({ text: 'later' });
});

test('a webhook signs its item, and takes silence, a redirect or an error for a failure', async () => {
  const received = [];
  const answers = [204, 302, 500];
  const server = createServer(async (request, response) => {
    received.push([request.headers['webhook-id'], new Webhook(SECRET).verify(await bodyOf(request), request.headers)]);
    if (answers.length > 0) response.writeHead(answers.shift(), { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const item = { id: 'one', type: 'settled', text: 'é漢😀' };
  const post = (timeoutMs?) =>
    webhook({ url: `${origin}/hidden`, secret: SECRET, timeoutMs })(item, new AbortController());
  await post();
  await expect(post()).rejects.toThrow(`${origin} answered with the status 302.`);
  await expect(post()).rejects.toThrow('500');
  expect(received).toEqual(Array(3).fill(['one', item]));
  await expect(post(50)).rejects.toThrow(`${origin} could not be reached: no answer within 50 ms.`);
  for (const wrong of [{ secret: 'hunter2' }, { url: 'ftp://127.0.0.1/' }, { url: 'http://ana:hunter2@127.0.0.1/' }])
    expect(() => webhook({ url: origin, secret: SECRET, ...wrong })).toThrow(/^Invalid webhook: (?!.*hunter2)/);
});
