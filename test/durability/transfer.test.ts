import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { agent } from '../../src/index.js';
import { postgres } from '../../src/postgres.js';
import { readAttachment, readCallEnd } from '../../src/state/index.js';
import { call, pause } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, openOn, outline, resultsOf, startModel } from '../support/harness.js';
import { collect, exportOf } from '../support/histories.js';
import { BLUE_DOT, RED_DOT } from '../support/images.js';
import { longHistory } from '../support/long-history.js';
import { noPostgres, usePostgres } from '../support/postgres.js';

// Export, import and fork, on both stores.

const FULL = { full: true };
const RED = { name: 'red.png', data: RED_DOT };
const text = async (lines) => (await collect(lines)).join('');
const picturesIn = (boxes) => boxes.flatMap((box) => readAttachment(box)?.base64 ?? []);
const timesOf = async (runtime, id) =>
  (await collect(runtime.export(id, FULL))).flatMap((line) => JSON.parse(line).time ?? []);

function transfers(storeOptions: () => Promise<object>) {
  async function start(script, options = {}) {
    const model = await startModel(script);
    return { model, runtime: await openOn(model, { ...(await storeOptions()), ...options }) };
  }

  test('an export that the first release wrote comes back byte for byte, with its open call closed', async () => {
    const released = await readFile(new URL('../fixtures/export-v1/chat.jsonl', import.meta.url), 'utf8');
    const { model, runtime } = await start(['Two dots.']);
    expect(await runtime.import('a', released)).toMatchObject({ title: 'Draw this in blue: é漢😀', boxCount: 16 });
    await runtime.fork('a', 'b');
    await runtime.delete('a');
    expect((await text(runtime.export('b'))).slice(0, released.length)).toBe(released);
    expect(resultsOf(await runtime.read('b')).map((result) => readCallEnd(result).ending)).toEqual(['done', 'unknown']);
    await (await runtime.conversation('b')).ask('What do you see?');
    expect(model.requests[0].images).toHaveLength(2);
  });

  test('an import that is stored in parts shows only once it is whole, and one that fails leaves nothing', async () => {
    const { runtime } = await start([]);
    const history = `${longHistory(900)}\n`;
    const seen = [];
    async function* source(last) {
      yield history;
      seen.push(await runtime.list(), await runtime.list({ query: 'Question', context: { tenant: 'acme' } }));
      yield await last();
    }
    const options = { context: { tenant: 'acme' } };
    await expect(
      runtime.import(
        'a',
        source(() => '{'),
        options,
      ),
    ).rejects.toThrow(/^Line 4501 /);
    await runtime.import(
      'a',
      source(() => ''),
      options,
    );
    expect(seen.flat()).toEqual([]);
    await runtime.fork('a', 'b');
    expect((await text(runtime.export('b'))) === history).toBe(true);
    expect(await runtime.list({ query: 'Question 900', ...options })).toMatchObject([
      { id: 'b', title: 'Question 1', boxCount: 4500 },
      { id: 'a', title: 'Question 1', boxCount: 4500 },
    ]);
    const raced = source(() => runtime.import('c', '').then(() => ''));
    await expect(runtime.import('c', raced)).rejects.toMatchObject({ code: 'already_exists' });
    expect(await runtime.describe('c')).toMatchObject({ boxCount: 0 });
  });

  test('a copy made while the model writes holds the result and the message that were waiting', async () => {
    const build = heldTool('build');
    const writing = deferred();
    const script = [call('build'), [pause(writing.promise), 'Started.'], 'Done.'];
    const { model, runtime } = await start(script, { tools: [build.tool] });
    const chat = await runtime.conversation('chat');
    await chat.send('Go.');
    await model.request(() => model.requests.length === 2);
    build.finish('built');
    await eventOf(chat, (event) => event.type === 'status' && event.status.calls.length === 0);
    await chat.send('And this.', { key: 'k', attachments: [RED] });
    const before = await runtime.read('chat');
    expect(resultsOf(before)).toEqual([]);

    await runtime.import('plain', runtime.export('chat'));
    await runtime.import('full', runtime.export('chat', FULL));
    expect(await runtime.fork('chat', 'fork')).toMatchObject({ forkedFrom: { id: 'chat', at: before.length } });
    await runtime.fork('chat', 'cut', { at: before.length });
    for (const id of ['plain', 'full', 'fork']) {
      const copy = await runtime.read(id);
      expect(copy.slice(0, before.length)).toEqual(before);
      expect(outline(copy.slice(before.length, -1))).toEqual(['Tool Result: ok built', 'User Message: And this.']);
      expect(picturesIn(copy)).toEqual([RED_DOT.toString('base64')]);
    }
    expect(resultsOf(await runtime.read('cut'))).toMatchObject([{ status: 'error' }]);
    writing.resolve();
    await chat.settled();
  });

  test('a full export keeps what a plain one and a fork leave out, but never a token', async () => {
    const job = heldTool('job', { run: (_input, { defer }) => defer() });
    const agents = [agent({ name: 'first' }), agent({ name: 'second', tools: [job.tool] })];
    const { runtime } = await start(({ message }) => (message === 'Go.' ? call('job') : 'Ok.'), { agents });
    await runtime.conversation('origin', { agent: 'second', context: { tenant: 'acme' }, title: 'PR 7' });
    await runtime.fork('origin', 'chat');
    const chat = await runtime.conversation('chat');
    await chat.update({ model: 'gpt-5.5', effort: 'high', budget: { tokens: 1_000_000 } });
    await chat.ask('Hi.', { key: 'k', attachments: [{ name: 'blue.png', data: BLUE_DOT }] });
    await chat.send('Go.');
    await eventOf(chat, ({ status }) => status?.state === 'waiting' && status.calls[0].deferred);
    const exported = await text(runtime.export('chat', FULL));
    expect(exported).not.toContain('\\ntoken');

    const { agent: name, context, title, model, effort, budget, ...rest } = await runtime.describe('chat');
    const settings = { agent: name, context, title, model, effort, budget };
    const { usage, usageByModel } = rest.status;
    expect(usageByModel['gpt-5.5'].inputTokens).toBeGreaterThan(0);
    expect(await runtime.import('full', exported)).toMatchObject({
      ...settings,
      createdAt: rest.createdAt,
      forkedFrom: { id: 'origin', at: 0 },
      status: { state: 'quiet', usage, usageByModel },
    });
    expect((await timesOf(runtime, 'full')).slice(0, -1)).toEqual(await timesOf(runtime, 'chat'));
    const unspent = { usage: { inputTokens: 0 } };
    expect(await runtime.fork('chat', 'fork')).toMatchObject({ ...settings, status: unspent });
    const plain = await runtime.import('plain', runtime.export('chat'));
    expect(plain).toMatchObject({ agent: 'first', title: 'Hi.', status: unspent });
    expect(plain.context).toEqual({});

    const reuseKey = async (id) => (await runtime.conversation(id)).ask('Other.', { key: 'k' });
    await expect(reuseKey('full')).rejects.toMatchObject({ code: 'key_conflict' });
    expect([await reuseKey('fork'), await reuseKey('plain')]).toEqual(['Ok.', 'Ok.']);
  });

  test('an export of a conversation that is deleted meanwhile fails instead of ending early', async () => {
    const { runtime } = await start([]);
    await runtime.import('chat', exportOf(1001));
    const lines = runtime.export('chat');
    await lines.next();
    await runtime.delete('chat');
    await expect(collect(lines)).rejects.toMatchObject({ code: 'not_found' });
  });
}

describe('on SQLite', () => transfers(async () => ({})));

describe.skipIf(noPostgres)('on PostgreSQL', () => {
  const server = usePostgres();
  transfers(async () => ({ store: postgres(await server.database()) }));

  test('a copy holds the messages and the result that no owner has collected', async () => {
    const url = await server.database();
    const job = heldTool('job', { run: (_input, { defer }) => defer() });
    const model = await startModel([call('job'), 'Started.']);
    const owner = await openOn(model, { store: postgres(url), tools: [job.tool] });
    const owned = await owner.conversation('chat');
    await owned.send('Go.');
    const { status } = await eventOf(owned, ({ status }) => status?.state === 'waiting' && status.calls[0].deferred);
    await owner.close();

    const runtime = await openOn(model, { store: postgres(url, { capacity: 0 }) });
    const before = await runtime.read('chat');
    const chat = await runtime.conversation('chat');
    // With no owner nobody answers these two, so they reject when the runtime closes.
    for (const result of ['passed', 'again']) chat.resolve(status.calls[0].callId, { result }).catch(() => undefined);
    await chat.send('News.', { role: 'system', key: 'k', attachments: [RED] });
    expect(await runtime.read('chat')).toEqual(before);
    await runtime.import('plain', runtime.export('chat'));
    await runtime.import('full', runtime.export('chat', FULL));
    await runtime.fork('chat', 'fork');
    for (const id of ['plain', 'full', 'fork']) {
      const added = await runtime.read(id, { after: before.length });
      expect(outline(added.slice(0, -1))).toEqual(['Tool Result: ok passed', 'System Message: News.']);
      expect(picturesIn(added)).toEqual([RED_DOT.toString('base64')]);
    }
  });
});
