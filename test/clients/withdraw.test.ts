import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent } from '../../src/index.js';
import { TOOL_EXIT_MS } from '../../src/runtime/calls/run-call.js';
import { call, calls, pause, say } from '../../src/testing/index.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { deferred, eventOf, heldTool, outline, resultsOf, setUp, startModel } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { onEachStore } from '../support/places.js';
import { codeOf, newId, readUntil, sharedServer, startProxy } from './support.js';
import { serveScopes } from './tenant-support.js';

const attachments = [
  { name: 'dot.png', data: RED_DOT },
  { name: 'secret.txt', data: 'secret' },
];
const isWriting = (chat) => eventOf(chat, ({ type }) => type === 'delta');
const queuedId = async (chat, text) =>
  (await eventOf(chat, ({ type, box }) => type === 'queued' && box.contents === text)).box.hiddenContents;

/** A model that answers `Write.` with a reply which ends when the test says so. */
function slowWriter() {
  const end = deferred();
  const script = ({ message }) => (message === 'Write.' ? [say('Writing.'), pause(end.promise)] : 'Heard.');
  return { script, finish: end.resolve };
}

onEachStore((newPlace) => {
  test('a withdrawn message and its files reach neither history nor the model, from any process', async () => {
    const { script, finish } = slowWriter();
    const place = await newPlace(script);
    const runtime = await place.open();
    const chat = await runtime.conversation('chat');
    const first = await chat.send('Write.');
    await isWriting(chat);
    const other = await (await place.open()).conversation('chat');
    await chat.send('Before.');
    await chat.send('A secret.', { key: 'k', attachments });
    const asked = codeOf(chat.ask('A secret question.', { schema: z.number() }));
    const askedId = await queuedId(chat, 'A secret question.');
    await chat.send('After.');

    expect([await other.withdraw({ key: 'k' }), await chat.withdraw({ id: askedId })]).toEqual([true, true]);
    expect(await asked).toBe('stopped');
    expect(await chat.withdraw({ key: 'k' })).toBe(true);
    expect([await chat.withdraw(first), await chat.withdraw({ id: 'unknown' })]).toEqual([false, false]);
    expect(await chat.send('A secret.', { key: 'k', attachments })).toMatchObject({ duplicate: true });
    expect(await other.withdraw({ key: 'on its way' })).toBe(true);
    expect(await codeOf(chat.send('A late secret.', { key: 'on its way' }))).toBe('key_conflict');

    // A copy has what is stored, which is what the next owner would find after a crash.
    await runtime.import('copy', runtime.export('chat'));
    const stored = ['Write.', 'Before.', 'After.'];
    expect((await runtime.read('copy')).map(({ contents }) => contents)).toEqual(stored);
    finish();
    await chat.settled();
    const texts = (await chat.boxes()).map(({ contents }) => contents);
    expect(texts).toEqual(['Write.', 'Writing.', 'Before.', 'After.', 'Heard.']);
    expect(JSON.stringify(place.model.requests)).not.toContain('secret');
  });

  test('a withdrawal that races the end of the turn is true exactly if the model never reads the message', async () => {
    const ends = Array.from({ length: 6 }, () => deferred());
    const place = await newPlace(({ message }) =>
      /^\d$/.test(message) ? [say('Writing.'), pause(ends[message].promise)] : 'Heard.',
    );
    const chat = await (await place.open()).conversation('chat');
    for (const [round, end] of ends.entries()) {
      await chat.send(`${round}`);
      await isWriting(chat);
      const sent = await chat.send(`Racer ${round}.`);
      const requests = place.model.requests.length;
      end.resolve();
      await new Promise((resolve) => setTimeout(resolve, round ** 2 * 2));
      const withdrawn = await chat.withdraw(sent);
      await chat.settled();
      expect(outline(await chat.boxes()).includes(`User Message: Racer ${round}.`)).toBe(!withdrawn);
      expect(place.model.requests.length - requests).toBe(withdrawn ? 0 : 1);
    }
  });

  test('a search finds a word without its accents, and a conversation by its ID, within the other filters', async () => {
    const runtime = await (await newPlace([])).open();
    await runtime.conversation('about', { title: 'On order-7' });
    await runtime.conversation('order-7', { title: 'Le Café', context: { tenant: 'acme' } });
    const ids = async (options) => (await runtime.list(options)).map(({ id }) => id);
    for (const query of ['cafe', 'CAFÉ']) expect(await ids({ query })).toEqual(['order-7']);
    const [first] = await runtime.list({ query: ' order-7 ', limit: 1 });
    expect([first.id, ...(await ids({ query: 'order-7', after: first.cursor }))]).toEqual(['order-7', 'about']);
    expect(await ids({ query: 'order-7', context: { tenant: 'acme' }, state: 'quiet' })).toEqual(['order-7']);
    for (const filter of [{ context: { tenant: 'x' } }, { state: 'needsAnswer' }, { agent: 'x' }, { parent: 'about' }])
      expect(await ids({ query: 'order-7', ...filter })).toEqual([]);
  });
});

test("a sub-agent's queued task cannot be withdrawn, so its call gets the answer to that task", async () => {
  const { script, finish } = slowWriter();
  const lead = ({ message }) => call('helper', JSON.parse(message));
  const { runtime, chat } = await setUp(
    (request) => (request.message?.startsWith('{') ? lead(request) : script(request)),
    { agents: [agent({ name: 'lead', tools: [subagent(agent({ name: 'helper', description: 'Helps.' }))] })] },
  );
  await chat.ask(JSON.stringify({ task: 'First.' }));
  const child = await runtime.conversation((await runtime.list({ parent: 'chat' }))[0].id);
  await child.send('Write.');
  await isWriting(child);
  await chat.send(JSON.stringify({ task: 'Second.', conversation: child.id }));
  expect(await codeOf(child.withdraw({ id: await queuedId(child, 'Second.') }))).toBe('invalid_state');
  finish();
  await chat.settled();
  expect(resultsOf(await chat.boxes()).at(-1).text).toMatch(/Heard\.$/);
});

const server = await sharedServer();

test('a client withdraws a message, and hears of a withdrawal that it missed while it had no connection', async () => {
  const { script, finish } = slowWriter();
  server.replies.set('Write.', script);
  const proxy = await startProxy(server.port);
  const chat = await server.client().conversation(newId());
  await chat.send('Write.');
  await isWriting(chat);
  const events = await server.client({ url: proxy.url }).events(chat.id);
  const [one, two] = [await chat.send('Same.', { attachments }), await chat.send('Same.', { attachments })];
  await readUntil(events, ({ status }) => status?.queued.length === 2);
  expect(await chat.withdraw(one)).toBe(true);
  const isWithdrawal = ({ type }) => type === 'withdrawn';
  expect((await readUntil(events, isWithdrawal)).at(-1).messageId).toBe(one.id);

  proxy.down = true;
  proxy.cut();
  await chat.withdraw(two);
  await chat.send('Same.', { attachments });
  proxy.down = false;
  const missed = await readUntil(events, isWithdrawal);
  expect(missed.at(-1).messageId).toBe(two.id);
  expect(missed.filter(({ type }) => type === 'queued')).toHaveLength(3);
  expect(await codeOf(chat.withdraw({}))).toBe('invalid_argument');

  const { request } = serveScopes(server.runtime, { rival: { context: { tenant: 'rival' } } });
  expect((await request('rival', 'POST', `${chat.id}/withdraw`, { id: two.id })).status).toBe(404);
  finish();
});

test('a stop that says what the user had seen is refused once another message has come', async () => {
  const chat = await server.client().conversation(newId());
  const sent = await chat.send('use hold');
  await eventOf(chat, ({ type }) => type === 'output');
  expect(await codeOf(chat.stop({ seen: { boxId: 0 } }))).toBe('invalid_state');
  expect(resultsOf(await chat.boxes())).toEqual([]);
  await chat.stop({ seen: { boxId: 0, messageIds: [sent.id] } });
  expect(chat.status().stopped).toBe(true);
});

test("the end of a running call's output outlasts its process, and storing it does not move the conversation in the list", async () => {
  const build = heldTool('build');
  const model = await startModel([calls([call('build')]), 'It was cut off.']);
  const clock = manualClock();
  const { runtime } = await openWithClock(model, clock, { tools: [build.tool] });
  const chat = await runtime.conversation('chat');
  await chat.send('Build.');
  (await build.started).show('step 1\nstep 2');
  // The response's usage is stored after its call has started, and is a change.
  await eventOf(chat, ({ status }) => status?.state === 'waiting' && status.usage.inputTokens > 0);
  const { updatedAt } = await runtime.describe('chat');
  await clock.skip(2000);
  // It changes nothing, but comes after the write of the output.
  await chat.retry();
  expect((await runtime.describe('chat')).updatedAt).toBe(updatedAt);
  const closing = runtime.close({ drainMs: 0 });
  await clock.skip(TOOL_EXIT_MS);
  await closing;

  const next = await (await openWithClock(model, manualClock(), { tools: [build.tool] })).runtime.conversation('chat');
  await next.settled();
  expect(resultsOf(await next.boxes())[0].text).toMatch(
    /^The outcome is unknown.*\nIts output so far:\nstep 1\nstep 2$/,
  );
});
