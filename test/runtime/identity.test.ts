import { describe, expect, test } from 'vitest';
import { createHandler } from '../../src/server/index.js';
import { readMessageId } from '../../src/state/index.js';
import { pause } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, outline } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';
import { onEachStore } from '../support/places.js';
import { TOKEN } from '../support/server.js';

const NOT_FOUND = { code: 'not_found' };
const userMessages = (boxes) => boxes.filter(({ type }) => type === 'User Message');

async function fullExport(runtime, id) {
  let text = '';
  for await (const line of runtime.export(id, { full: true })) text += line;
  return text;
}

onEachStore((newPlace) => {
  describe.each([
    ['has unloaded it and kept its thread', { idleMs: 0, threadMs: 60_000 }],
    ['still has it loaded', {}],
  ])('an ID that is used again names a new conversation, to a runtime that %s', (_, limits) => {
    async function setUp() {
      const { model, open, sql, table } = await newPlace(takeOrders);
      const tools = [heldTool('work', { run: () => 'done' }).tool];
      const [first, second] = [await open({ tools, limits }), await open({ tools })];
      const old = await first.conversation('chat');
      // A copy keeps the IDs of its source's calls, which must not make it the same conversation.
      await old.ask('Run work');
      const beforePassword = (await old.boxes()).length;
      await old.ask('The password is hunter2.');
      // No event tells that a conversation is unloaded, but it then has no owner.
      if (limits.idleMs === 0)
        await expect.poll(() => sql(`SELECT 1 FROM ${table} WHERE owner_id IS NOT NULL`)).toEqual([]);
      return { model, first, second, old, beforePassword };
    }

    test('after an import, the model reads nothing that was taken out', async () => {
      const { model, first, second, old } = await setUp();
      const cleaned = (await fullExport(second, 'chat')).replaceAll('hunter2', 'removed');
      await second.delete('chat');
      await second.import('chat', cleaned);

      const chat = await first.conversation('chat');
      expect(await chat.ask('Go on.')).toBe('Answer 3.');
      expect(model.requests.at(-1).text).toContain('The password is removed.');
      expect(JSON.stringify(model.requests.at(-1).body)).not.toContain('hunter2');
      await expect(old.send('Still there?')).rejects.toMatchObject(NOT_FOUND);
      expect(userMessages(await chat.boxes())).toHaveLength(3);
    });

    test('after a rewind by fork, it goes on from the earlier box', async () => {
      const { model, first, second, old, beforePassword } = await setUp();
      await second.fork('chat', 'rewound', { at: beforePassword });
      await second.delete('chat');
      await second.fork('rewound', 'chat');

      expect(await (await first.conversation('chat')).ask('Go on.')).toBe('Answer 2.');
      expect(JSON.stringify(model.requests.at(-1).body)).not.toContain('hunter2');
      await expect(old.send('Still there?')).rejects.toMatchObject(NOT_FOUND);
    });
  });

  test.each(['the same runtime', 'another runtime'])(
    'a handle on a conversation that %s deleted never reaches a new one with its ID',
    async (who) => {
      const { open } = await newPlace(takeOrders);
      const runtime = await open();
      const other = who === 'another runtime' ? await open() : runtime;
      const old = await runtime.conversation('chat');
      await old.ask('Old.');
      await old.close();
      await other.delete('chat');
      await (await other.conversation('chat')).ask('New.');

      for (const use of [
        () => old.send('Lost.'),
        () => old.stop(),
        () => old.update({ title: 'Lost' }),
        () => old.boxes(),
      ]) {
        await expect(use()).rejects.toMatchObject(NOT_FOUND);
      }
      const chat = await runtime.conversation('chat');
      expect(outline(await chat.boxes())).toEqual(['User Message: New.', 'Agent Response: Answer 1.']);
      expect(await runtime.describe('chat')).toMatchObject({ title: 'New.' });
    },
  );

  test("send gives the ID that the message's box has, and the same ID for a repeated key", async () => {
    const finished = deferred();
    const { model, open } = await newPlace((request) => [pause(finished.promise), takeOrders(request)]);
    const chat = await (await open()).conversation('chat');
    const sent = [await chat.send('Same.', { key: 'one' })];
    await model.request(() => true);
    sent.push(await chat.send('Same.', { key: 'two' }), await chat.send('Same.'));
    expect(sent).toEqual(Array(3).fill({ id: expect.any(String), duplicate: false }));
    const ids = sent.map(({ id }) => id);
    expect(new Set(ids).size).toBe(3);
    expect(await chat.send('Same.', { key: 'two' })).toEqual({ id: ids[1], duplicate: true });

    finished.resolve();
    await chat.settled();
    await chat.close();
    expect(await chat.send('Same.', { key: 'one' })).toEqual({ id: ids[0], duplicate: true });
    const boxes = await chat.boxes();
    expect(userMessages(boxes).map((box) => readMessageId(box))).toEqual(ids);
    expect(readMessageId(boxes.at(-1))).toBeUndefined();
  });

  test('the same key, sent at once from two runtimes, is stored once', async () => {
    const { open } = await newPlace(takeOrders);
    const chats = [await (await open()).conversation('chat'), await (await open()).conversation('chat')];
    const keys = ['a', 'b', 'c', 'd', 'e'];
    const pairs = await Promise.all(keys.map((key) => Promise.all(chats.map((chat) => chat.send(key, { key })))));
    for (const [first, second] of pairs) {
      expect(second).toEqual({ id: first.id, duplicate: !first.duplicate });
    }
    await chats[1].settled();
    expect(
      userMessages(await chats[1].boxes())
        .map(({ contents }) => contents)
        .sort(),
    ).toEqual(keys);
  });

  describe('two runtimes that ask the same words each get their own reply', () => {
    const ask = (chat) => chat.ask('status?', { wait: 'reply' });

    test('one after the other', async () => {
      const { open } = await newPlace(takeOrders);
      const chats = [await (await open()).conversation('chat'), await (await open()).conversation('chat')];
      const replies = [];
      for (const chat of [...chats, ...chats]) replies.push(await ask(chat));
      expect(replies).toEqual(['Answer 1.', 'Answer 2.', 'Answer 3.', 'Answer 4.']);
    });

    test('when each owns the conversation in turn', async () => {
      const { open } = await newPlace(takeOrders);
      const chats = [];
      for (const runtime of [await open(), await open()])
        chats.push(await runtime.conversation('chat', { resume: false }));
      const replies = [];
      for (const chat of [...chats, ...chats]) {
        replies.push(await ask(chat));
        await chat.settled();
        await chat.close();
      }
      expect(replies).toEqual(['Answer 1.', 'Answer 2.', 'Answer 3.', 'Answer 4.']);
    });

    test('while the first reply is being written', async () => {
      const finished = deferred();
      const { model, open } = await newPlace((request) => [pause(finished.promise), takeOrders(request)]);
      const [first, second] = [await (await open()).conversation('chat'), await (await open()).conversation('chat')];
      const asked = [ask(first)];
      await model.request(() => true);
      asked.push(ask(second));
      await eventOf(first, ({ type }) => type === 'queued');
      finished.resolve();
      expect(await Promise.all(asked)).toEqual(['Answer 1.', 'Answer 2.']);
    });
  });

  test.each([
    ['before the model has written', 'Think.', ({ model }) => model.request(() => true)],
    ['while the model writes', 'Write.', ({ chat }) => eventOf(chat, ({ type }) => type === 'delta')],
    ['while its call runs', 'Run work', ({ work }) => work.started],
  ])('a keyed ask that is stopped %s is stopped each time that it is repeated', async (_, text, underWay) => {
    const forever = pause(deferred().promise);
    const held = { 'Think.': forever, 'Write.': ['One moment.', forever] };
    const { model, open } = await newPlace((request) => held[request.message] ?? takeOrders(request));
    const work = heldTool('work');
    const runtime = await open({ tools: [work.tool] });
    const chat = await runtime.conversation('chat');
    const outcomeIn = (conversation) => conversation.ask(text, { key: 'k' }).catch(({ code }) => ({ code }));
    const stopped = { code: 'stopped' };

    const first = outcomeIn(chat);
    await underWay({ model, chat, work });
    await chat.stop();
    expect(await first).toEqual(stopped);
    expect(await outcomeIn(chat)).toEqual(stopped);
    await chat.ask('Something else.');
    await chat.ask('And another thing.');

    const requests = model.requests.length;
    expect(await outcomeIn(chat)).toEqual(stopped);
    await runtime.import('copy', await fullExport(runtime, 'chat'));
    await runtime.close();
    const later = await open();
    for (const id of ['chat', 'copy']) expect(await outcomeIn(await later.conversation(id)), id).toEqual(stopped);
    expect(model.requests).toHaveLength(requests);
  });

  test.each([1, 2])('of the PUTs that create one conversation at once on %i servers, one is 201', async (servers) => {
    const { open } = await newPlace(takeOrders);
    const handlers = [];
    while (handlers.length < servers) handlers.push(createHandler(await open(), { token: TOKEN }));
    const put = async (index) => {
      const headers = { Authorization: `Bearer ${TOKEN}`, 'Content-Type': 'application/json' };
      const body = JSON.stringify({ title: `Title ${index}` });
      const request = new Request('http://localhost/v1/conversations/chat', { method: 'PUT', headers, body });
      return (await handlers[index % servers](request)).status;
    };
    const statuses = await Promise.all([0, 1, 2, 3].map(put));
    expect(statuses.toSorted()).toEqual([200, 200, 200, 201]);
    expect(await (await open()).describe('chat')).toMatchObject({ title: `Title ${statuses.indexOf(201)}` });
  });
});
