import { describe, expect, test, vi } from 'vitest';
import { ConversationView, connect } from '../../src/client/index.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { pause, say } from '../../src/testing/index.js';
import { deferred, eventOf, openOn, startModel } from '../support/harness.js';
import { useRunningTime } from '../support/running-time.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { codeOf, historyOf, newId, readUntil, sharedServer, startProxy } from './support.js';

const server = await sharedServer();
const isStatus = ({ type }) => type === 'status';
const contentsOf = async (chat) => (await chat.boxes()).map(({ contents }) => contents);

/** A `fetch` for which the server carries out the next request to `route`, but whose answer is lost. */
function losing(route) {
  const fault = {
    armed: true,
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (!fault.armed || !new URL(url).pathname.endsWith(route)) return response;
      fault.armed = false;
      await response.text();
      throw new TypeError('fetch failed');
    },
  };
  return fault;
}

describe('requests', () => {
  test('a send whose answer is lost is stored once, and says truly whether it was a duplicate', async () => {
    const fault = losing('/messages');
    const chat = await server.client({ fetch: fault.fetch }).conversation(newId());
    const duplicates = [];
    for (const [text, key] of [['a'], ['b', 'k'], ['b', 'k']]) {
      fault.armed = true;
      duplicates.push((await chat.send(text, { key })).duplicate);
      expect(fault.armed).toBe(false);
      await chat.settled();
    }
    expect(duplicates).toEqual([false, false, true]);
    expect(await contentsOf(chat)).toEqual(['a', 'Echo a', 'b', 'Echo b']);
  });

  test('an ask whose answer is lost asks once, and a delete whose answer is lost says so', async () => {
    const chat = await server.client({ fetch: losing('/ask').fetch }).conversation(newId());
    expect(await chat.ask('a')).toBe('Echo a');
    expect(await contentsOf(chat)).toEqual(['a', 'Echo a']);
    expect(await codeOf(server.client({ fetch: losing(chat.id).fetch }).delete(chat.id))).toBe('unreachable');
  });

  test("a refusal is final, and a proxy's 503 is not", async () => {
    const counted = vi.fn(fetch);
    expect(await codeOf(server.client({ fetch: counted, token: 'wrong' }).list())).toBe('unauthorized');
    expect(await codeOf(server.client({ fetch: counted }).describe('nobody'))).toBe('not_found');
    expect(counted).toHaveBeenCalledTimes(2);

    const page = (status) => new Response('<html>', { status });
    const client = server.client({ fetch: counted });
    counted.mockResolvedValueOnce(page(503));
    expect(await client.list({ query: 'nothing-like-it' })).toEqual([]);
    for (const status of [200, 404]) {
      counted.mockResolvedValueOnce(page(status));
      expect(await codeOf(client.list())).toBe('bad_response');
    }
  });

  test.each([
    [200, {}],
    [200, null],
    [201, { id: 'a' }],
  ])("another service's JSON is a bad response: %i %j", async (status, body) => {
    const client = server.client({ fetch: async () => Response.json(body, { status }) });
    const ofOne = ['conversation', 'describe', 'read', 'history', 'events', 'delete'].map((name) => client[name]('a'));
    const all = [...ofOne, client.list(), client.fork('a', 'b'), client.import('a', '')];
    expect(await Promise.all(all.map(codeOf))).toEqual(all.map(() => 'bad_response'));
  });

  test('a server that hangs fails requests, uploads and waits', async () => {
    useRunningTime();
    const runtime = await openOn(await startModel([]));
    const proxy = await startProxy((await serveRuntime(runtime)).listener.port);
    const client = server.client({ url: proxy.url, timeoutMs: 200, retryMs: 0 });
    const { id } = await runtime.conversation(newId());
    const chat = await server.client({ url: proxy.url, timeoutMs: 1000, retryMs: 0 }).conversation(id);
    proxy.frozen = true;
    const hung = [client.list(), client.import(newId(), ' '.repeat(1e6)), chat.settled()];
    expect(await Promise.all(hung.map(codeOf))).toEqual(['unreachable', 'unreachable', 'unreachable']);
  });

  test('a slow upload and a long wait outlast the limit on silence', async () => {
    useRunningTime();
    const timeoutMs = 600;
    const outlast = () => new Promise((resolve) => setTimeout(resolve, 2 * timeoutMs));
    const model = await startModel(({ message }) => (message === 'slowly' ? [pause(outlast()), 'Done.'] : 'Heard.'));
    const { url } = await serveRuntime(await openOn(model));
    const slow = vi.fn(async (url, init) => {
      if (init.body?.length > 1e5) await outlast();
      return fetch(url, init);
    });
    const client = server.client({ url, fetch: slow, timeoutMs, retryMs: 0 });
    const [uploader, waiter] = [await client.conversation(newId()), await client.conversation(newId())];
    const upload = uploader.send('here', { attachments: [{ name: 'a.txt', data: 'x '.repeat(1e5) }] });
    expect(await Promise.all([upload, waiter.ask('slowly')])).toEqual([
      { id: expect.any(String), duplicate: false },
      'Done.',
    ]);
    expect(slow.mock.calls.filter(([, { method }]) => method === 'POST')).toHaveLength(2);
  });

  test('a schema whose pattern would hold up the server is refused', async () => {
    const chat = await server.client().conversation(newId());
    server.replies.set('letters', () => JSON.stringify(`${'a'.repeat(60)}!`));
    expect(await codeOf(chat.ask('letters', { schema: { type: 'string', pattern: '^(a+)+$' } }))).toBe(
      'invalid_argument',
    );
  });

  test("an idle handle holds no request, and polling its status sees another's work", async () => {
    const signals = [];
    const record = (url, init) => signals.push(init.signal) && fetch(url, init);
    const client = server.client({ fetch: record });
    const chat = await client.conversation(newId());
    await chat.ask('a');
    await eventOf(chat, isStatus);
    expect(signals.filter(({ aborted }) => !aborted)).toEqual([]);
    await (await server.runtime.conversation(chat.id)).send('use job');
    await expect.poll(() => chat.status().state).toBe('waiting');

    const [waiting, events] = [codeOf(chat.settled()), chat.events()];
    await readUntil(events, isStatus);
    await client.close();
    expect([await waiting, (await events.next()).done, await codeOf(client.list())]).toEqual([
      'closed',
      true,
      'closed',
    ]);
  });

  test('bad options are refused at once', () => {
    const url = server.url;
    for (const options of [
      {},
      { url: 'localhost:1' },
      { url, token: 'a b' },
      { url, timeoutMs: 1 },
      { url, tokn: 'x' },
    ])
      expect(() => connect(options)).toThrow(expect.objectContaining({ code: 'invalid_argument' }));
  });
});

describe('events', () => {
  test('a stream that is cut every few hundred bytes gives each box once', async () => {
    const { id } = await server.runtime.import(newId(), historyOf(12));
    let cuts = 0;
    const cutting = async (url, init) => {
      const response = await fetch(url, init);
      if (!url.includes('/events')) return response;
      let left = 900 + 37 * cuts++;
      const transform = (chunk, controller) => {
        controller.enqueue(chunk.subarray(0, left));
        left -= chunk.length;
        if (left <= 0) controller.terminate();
      };
      return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
    };
    const events = await readUntil(await server.client({ fetch: cutting }).events(id, { last: 11 }), isStatus);
    expect(events.flatMap(({ box }) => box?.id ?? [])).toEqual([2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    expect(cuts).toBeGreaterThan(2);
  });

  test('after a hang, the draft is void and comes again, and nothing else is repeated', async () => {
    const proxy = await startProxy(server.port);
    const local = await server.runtime.conversation(newId());
    await local.send('use deploy');
    await eventOf(local, ({ type }) => type === 'approval');
    server.replies.set('write', () => [say('Half a', { finished: false }), pause(new Promise(() => {}))]);
    await local.send('write');
    await eventOf(local, ({ type, text }) => type === 'delta' && text.endsWith('a'));
    await local.send('later', { role: 'system' });

    const onConnection = vi.fn(() => {
      proxy.frozen = false;
    });
    const chat = await server.client({ url: proxy.url, timeoutMs: 600 }).conversation(local.id);
    const events = chat.events({ onConnection, changes: true });
    const before = await readUntil(events, isStatus);
    expect(before.map(({ type }) => type).slice(-4)).toEqual(['queued', 'approval', 'delta', 'status']);
    proxy.frozen = true;
    const after = await readUntil(events, ({ type }) => type === 'statusChange');
    expect(after.map(({ type }) => type)).toEqual(['discard', 'delta', 'statusChange']);
    expect(onConnection.mock.calls).toMatchObject([[false, { code: 'unreachable' }], [true]]);
    const view = new ConversationView();
    for (const event of [...before, ...after]) view.apply(event);
    expect(view).toMatchObject({ draft: 'Half a', status: local.status() });
    await local.stop();
  });

  test('what happened while it was down arrives, with its usage; a namesake is not mistaken for it', async () => {
    const proxy = await startProxy(server.port);
    const local = await server.runtime.conversation(newId());
    const events = await server.client({ url: proxy.url }).events(local.id);
    const whileDown = async (work) => {
      proxy.down = true;
      proxy.cut();
      await work();
      proxy.down = false;
    };
    await readUntil(events, isStatus);
    await whileDown(() => local.ask('a'));
    const { usage } = local.status();
    expect(await readUntil(events, isStatus)).toMatchObject([
      { box: { id: 1 } },
      { box: { id: 2 } },
      { usage },
      { status: { usage } },
    ]);

    await whileDown(async () => {
      await server.runtime.delete(local.id);
      await server.runtime.import(local.id, historyOf(5));
    });
    expect((await events.next()).done).toBe(true);
  });

  test('a token that has been withdrawn ends them with its error', async () => {
    const proxy = await startProxy(server.port);
    let token = TOKEN;
    const client = server.client({
      url: proxy.url,
      token: undefined,
      headers: async () => ({ Authorization: `Bearer ${token}` }),
    });
    const events = (await client.conversation(newId())).events();
    await readUntil(events, isStatus);
    token = 'old';
    proxy.cut();
    expect(await codeOf(events.next())).toBe('unauthorized');
  });

  test('an ask and its events outlive a restart of the server', async () => {
    const asked = deferred();
    const model = await startModel([() => asked.resolve() ?? pause(new Promise(() => {})), 'Done.']);
    const first = await openOn(model);
    const { url, listener } = await serveRuntime(first);
    const chat = await server.client({ url }).conversation('chat');
    const [answer, boxes] = [chat.ask('Go.'), readUntil(chat.events(), ({ box }) => box?.contents === 'Done.')];
    await asked.promise;
    await listener.close(first.close());
    await serveRuntime(await openOn(model), {}, listener.port);
    expect(await answer).toBe('Done.');
    expect((await boxes).flatMap(({ type, box }) => (type === 'box' ? box : []))).toEqual(await chat.boxes());
    expect((await contentsOf(chat)).filter((text) => text === 'Go.')).toHaveLength(1);
  });
});

test('starting from the newest boxes reads only those, however long the history is', async () => {
  const { id } = await server.runtime.import(newId(), historyOf(3000));
  const read = vi.spyOn(SqliteStore.prototype, 'read');
  const client = server.client();
  await readUntil(await client.events(id, { last: 5 }), isStatus);
  await client.history(id, { before: 2996, limit: 20 });
  const pages = await Promise.all(
    read.mock.calls.flatMap(([of], index) => (of.id === id ? read.mock.results[index].value : [])),
  );
  read.mockRestore();
  expect(new Set(pages.flat().map(({ box }) => box.id))).toEqual(
    new Set(Array.from({ length: 25 }, (_, i) => 2976 + i)),
  );
});
