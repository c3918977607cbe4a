import { readFile } from 'node:fs/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres } from '../../src/postgres.js';
import { readAttachment, readCallEnd } from '../../src/state/index.js';
import { toPost } from '../../src/store/posted.js';
import { PostgresStore } from '../../src/store/postgres/store.js';
import { call, calls, pause } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, openOn, outline, resultsOf, startModel } from '../support/harness.js';
import { collect, exportOf } from '../support/histories.js';
import { BLUE_DOT, RED_DOT } from '../support/images.js';
import { longHistory } from '../support/long-history.js';
import { takeOrders } from '../support/orders.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { POSTGRES_SETTINGS } from '../support/stores.js';

// Export, import and fork, on both stores.

const PLAIN = { full: false };
const RED = { name: 'red.png', data: RED_DOT };
const text = async (lines) => (await collect(lines)).join('');
const picturesIn = (boxes) => boxes.flatMap((box) => readAttachment(box)?.base64 ?? []);
const timesOf = async (runtime, id) =>
  (await collect(runtime.export(id))).flatMap((line) => JSON.parse(line).time ?? []);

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
    expect((await text(runtime.export('b', PLAIN))).slice(0, released.length)).toBe(released);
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
    expect((await text(runtime.export('b', PLAIN))) === history).toBe(true);
    expect(await runtime.list({ query: 'Question 900', ...options })).toMatchObject([
      { id: 'b', title: 'Question 1', boxCount: 4500 },
      { id: 'a', title: 'Question 1', boxCount: 4500 },
    ]);
    const raced = source(() => runtime.import('c', exportOf(1)).then(() => ''));
    await expect(runtime.import('c', raced)).rejects.toMatchObject({ code: 'already_exists' });
    expect(await runtime.describe('c')).toMatchObject({ boxCount: 1 });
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

    await runtime.import('plain', runtime.export('chat', PLAIN));
    await runtime.import('full', runtime.export('chat'));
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
    const exported = await text(runtime.export('chat'));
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
    const plain = await runtime.import('plain', runtime.export('chat', PLAIN));
    expect(plain).toMatchObject({ agent: 'first', title: 'Hi.', status: unspent });
    expect(plain.context).toEqual({});

    const reuseKey = async (id) => (await runtime.conversation(id)).ask('Other.', { key: 'k' });
    await expect(reuseKey('full')).rejects.toMatchObject({ code: 'key_conflict' });
    expect([await reuseKey('fork'), await reuseKey('plain')]).toEqual(['Ok.', 'Ok.']);
  });

  describe('with sub-agents', () => {
    /** `chat` has a child and a grandchild. `Continue` gives a new task to the child that the model last read of. */
    async function withTree() {
      const inner = agent({ name: 'inner', description: 'Helps.' });
      const helper = agent({ name: 'helper', description: 'Helps.', tools: [subagent(inner)] });
      const script = (request) => {
        if (request.message === 'Pass on.') return calls([call('inner', { task: 'Count.' })], { wait: 'all' });
        if (request.message !== 'Continue.') return takeOrders(request);
        const [, conversation] = /Conversation: (\S+)/.exec(request.boxes.map(({ contents }) => contents).join('\n'));
        return calls([call('helper', { task: 'More.', conversation })], { wait: 'all' });
      };
      const { runtime } = await start(script, { agents: [agent({ name: 'lead', tools: [subagent(helper)] })] });
      await (await runtime.conversation('chat', { context: { tenant: 'acme' } })).ask('Delegate Pass on.');
      const lineOf = async (id) => {
        const [child] = await runtime.list({ parent: id });
        return child ? [child, ...(await lineOf(child.id))] : [];
      };
      return { runtime, lineOf, exported: await text(runtime.export('chat')) };
    }

    test('an export brings the whole tree back as it was', async () => {
      const { runtime, lineOf, exported } = await withTree();
      await runtime.delete('chat');
      await runtime.import('chat', exported);
      expect(await lineOf('chat')).toMatchObject([{ agent: 'helper' }, { agent: 'inner' }]);
      expect(await text(runtime.export('chat'))).toBe(exported);
    });

    test('a copy beside the original has children of its own, which its model continues', async () => {
      const { runtime, lineOf, exported } = await withTree();
      const context = { tenant: 'globex' };
      await runtime.import('copy', exported, { context });
      const [child, grandchild] = await lineOf('copy');
      expect([child.context, grandchild.context, (await runtime.list()).length]).toEqual([context, context, 6]);
      expect(resultsOf(await runtime.read(child.id)).map(readCallEnd)).toMatchObject([{ child: grandchild.id }]);
      expect(await (await runtime.conversation('copy')).ask('Continue.')).toBe('Got Answer 2..');
      await runtime.delete('copy');
      expect([await text(runtime.export('chat')), (await runtime.list()).length]).toEqual([exported, 3]);
    });

    test('an export that is cut at any line, or lacks a child, is refused and leaves nothing', async () => {
      const { runtime, exported } = await withTree();
      const lines = exported.trimEnd().split('\n');
      const childAt = lines.findIndex((line, at) => at > 0 && JSON.parse(line).format);
      const broken = [...lines.map((_, at) => lines.slice(0, at)), [...lines.slice(0, childAt), lines.at(-1)]];
      for (const each of broken)
        await expect(runtime.import('copy', each.join('\n'))).rejects.toMatchObject({ code: 'invalid_history' });
      await expect(runtime.import('chat', exported)).rejects.toMatchObject({ code: 'already_exists' });
      expect(await runtime.list()).toHaveLength(3);
    });
  });

  test('an export of a conversation that is deleted meanwhile fails instead of ending early', async () => {
    const { runtime } = await start([]);
    await runtime.import('chat', exportOf(1001));
    const lines = runtime.export('chat');
    await lines.next();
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
    // `resolve` itself would load the conversation to get its reply.
    const store = await PostgresStore.open(url, POSTGRES_SETTINGS);
    onTestFinished(() => store.close());
    for (const text of ['passed', 'again']) {
      const command = { type: 'resolve', callId: status.calls[0].callId, result: { status: 'ok', text } };
      await store.post(await store.describe('chat'), toPost(command));
    }
    await chat.send('News.', { role: 'system', key: 'k', attachments: [RED] });
    expect(await runtime.read('chat')).toEqual(before);
    await runtime.import('plain', runtime.export('chat', PLAIN));
    await runtime.import('full', runtime.export('chat'));
    await runtime.fork('chat', 'fork');
    for (const id of ['plain', 'full', 'fork']) {
      const added = await runtime.read(id, { after: before.length });
      expect(outline(added.slice(0, -1))).toEqual(['Tool Result: ok passed', 'System Message: News.']);
      expect(picturesIn(added)).toEqual([RED_DOT.toString('base64')]);
    }
  });
});
