import { once } from 'node:events';
import { expect, test } from 'vitest';
import { callAt, change, code, empty, named, onBothStores, overviewWith, timed } from '../../test/support/stores.js';
import { isFullRead } from './posted.js';

const parked = (...deadlines) =>
  overviewWith({ calls: deadlines.map((dueAt, index) => callAt(index + 1, { kind: 'deferred', dueAt })) });
const spent = (inputTokens) => overviewWith({ usage: { inputTokens, cachedInputTokens: 1, outputTokens: 1 } });

onBothStores(({ setUp, owned }) => {
  test('calls are added, changed and ended one by one, and come back in the order in which they were made', async () => {
    const { lease, store } = await owned();
    const [a, b, c] = [2, 9, 10].map((boxId) => callAt(boxId, { kind: 'queued' }));
    const running = { ...a, parent: c.callId, list: a.callId, phase: { kind: 'running' }, saved: '{"step":1}' };
    for (const calls of [
      [a, b],
      [a, b, c],
      [running, b, c],
      [running, c],
    ]) {
      const overview = overviewWith({ calls });
      await lease.commit(change({ overview }));
      expect(await store.describe('c')).toMatchObject(overview);
    }
    await lease.release();
    const next = await store.claim('c');
    const stored = next.description;
    await next.commit(change({ overview: { ...stored, calls: stored.calls.slice(1) } }));
    expect((await store.describe('c')).calls).toEqual([c]);
  });

  test('the calls and settings of a write that failed are stored by the next', async () => {
    const { lease, store } = await owned();
    const overview = overviewWith({
      calls: parked(5).calls,
      settings: { title: 'New', context: { a: 1 }, model: 'm' },
    });
    await expect(lease.commit(change({ overview, boxes: [timed(1), timed(1)] }))).rejects.toEqual(code('store_failed'));
    await lease.commit(change({ overview }));
    expect(await store.describe('c')).toMatchObject(overview);
  });

  test('calls and settings are stored though a write beside them fails', async () => {
    const { lease, store } = await owned();
    const overview = overviewWith({ calls: parked(5).calls, settings: { title: 'New', context: {} } });
    const good = lease.commit(change({ overview }));
    await expect(store.create('bad', empty(1, { boxes: [timed(1), timed(1)] }))).rejects.toEqual(code('store_failed'));
    await good;
    expect(await store.describe('c')).toMatchObject(overview);
  });

  test('a conversation keeps its origin, its time of creation and its keys', async () => {
    const { store } = await setUp();
    const origin = { agent: 'reviewer', parent: 'p', forkedFrom: { id: 'gone', at: 0 }, createdAt: 3 };
    const keys = new Map([
      ['é', 'digest'],
      ['\nposition é', '0'],
    ]);
    await store.create('p', empty(2));
    await store.create('c', empty(8, { ...origin, keys, overview: parked(5) }));
    const expected = { ...origin, updatedAt: 8, ...parked(5) };
    expect(await store.describe('c')).toMatchObject(expected);
    expect(await store.list({ limit: 1 })).toMatchObject([expected]);
    expect((await store.claim('c')).description).toMatchObject(expected);
    expect(await store.readKeys(named('c'))).toEqual(keys);
    const { parent, forkedFrom, createdAt } = await store.describe('p');
    expect([parent, forkedFrom, createdAt]).toEqual([undefined, undefined, 2]);
  });

  test('a child of a parent that is gone is refused', async () => {
    const { store } = await setUp();
    await expect(store.create('c', empty(1, { parent: 'p' }))).rejects.toEqual(code('not_found'));
    expect(await store.describe('c')).toBeUndefined();
  });

  test('tokens and deletion reach all descendants, and no fork, and a deleted child still counts', async () => {
    const { store } = await setUp();
    await store.create('root', empty(1, { overview: spent(10) }));
    await store.create('a', empty(2, { parent: 'root', overview: spent(200) }));
    await store.create('b', empty(3, { parent: 'root', overview: spent(3000) }));
    await store.create('a1', empty(4, { parent: 'a' }));
    await store.create('fork', empty(5, { forkedFrom: { id: 'a', at: 0 }, overview: spent(7) }));
    const lease = await store.claim('a1');
    await lease.commit(change({ overview: spent(5_000_000_000) }));
    await lease.release();
    expect(await store.tokensOfTree('root')).toEqual({ counted: 5_000_003_214, deleted: 0 });
    expect(await store.tokensOfTree('a')).toEqual({ counted: 5_000_000_202, deleted: 0 });
    await store.delete(named('a'));
    expect((await store.list({ limit: 9 })).map(({ id }) => id)).toEqual(['fork', 'b', 'root']);
    expect(await store.tokensOfTree('root')).toEqual({ counted: 5_000_003_214, deleted: 5_000_000_202 });
  });

  test('only work that needs an owner is abandoned, and only for the agents named', async () => {
    const { store } = await setUp();
    for (const kind of ['checking', 'awaitingApproval', 'queued', 'running', 'deferred']) {
      await store.create(kind, empty(1, { overview: overviewWith({ calls: [callAt(1, { kind })] }) }));
    }
    await store.create('other', empty(1, { agent: 'other', overview: overviewWith({ owed: true }) }));
    expect((await store.abandoned(['default'])).map(({ id }) => id).sort()).toEqual(['checking', 'queued', 'running']);
    expect(await store.abandoned(['other', 'absent'])).toMatchObject([{ id: 'other' }]);
    expect(await store.abandoned([])).toEqual([]);
  });

  test('the work and the deadlines of a child are also found by the agent of its root conversation', async () => {
    const { store } = await setUp();
    const origin = { agent: 'renamed', parent: 'top', rootAgent: 'lead' };
    await store.create('top', empty(1, { agent: 'lead' }));
    await store.create('working', empty(1, { ...origin, overview: overviewWith({ owed: true }) }));
    await store.create('waiting', empty(1, { ...origin, overview: parked(5) }));
    for (const agents of [['lead'], ['lead', 'renamed']]) {
      expect(await store.abandoned(agents)).toMatchObject([{ id: 'working' }]);
      expect(await store.due(agents, 9)).toEqual([{ id: 'waiting', dueAt: 5 }]);
    }
  });

  test('a posted command waits in order for the owner, whose reply is stored with its next write', async () => {
    const { store, open } = await setUp();
    await store.create('c', empty());
    const sender = await open();
    const key = { name: 'k', value: 'first' };
    const first = await sender.post(named('c'), { command: 'one', message: { text: 'Hi.' }, key });
    const second = await sender.post(named('c'), { command: 'two' });
    expect(await sender.post(named('c'), { command: 'again', key: { name: 'k', value: 'second' } })).toEqual({
      kind: 'known',
      value: 'first',
    });
    expect(first).toMatchObject({ kind: 'posted', owned: false });
    expect(await store.abandoned(['default'])).toMatchObject([{ id: 'c' }]);
    expect(await store.describeWithCommands('c')).toMatchObject({
      description: { posted: ['Hi.'] },
      commands: ['one', 'two'],
    });

    const lease = await store.claim('c');
    expect((await lease.commands()).map(({ ticket }) => ticket)).toEqual([first.ticket, second.ticket]);
    await lease.commit(change({ replies: new Map([[first.ticket, 'done']]) }));
    expect([await sender.replyTo(first.ticket), await sender.replyTo(second.ticket)]).toEqual(['done', undefined]);
    expect(await lease.commands()).toEqual([{ ticket: second.ticket, command: 'two' }]);
    expect((await store.describe('c')).posted).toEqual([]);
  });

  test('a read of posted commands stops once it has become large, and says that more may wait', async () => {
    const { store, lease } = await owned();
    for (const size of [3e6, 3e6, 10]) await store.post(named('c'), { command: 'x'.repeat(size) });
    const first = await lease.commands();
    await lease.commit(change({ replies: new Map(first.map(({ ticket }) => [ticket, 'done'])) }));
    const reads = [first, await lease.commands()];
    expect(reads.map((read) => [read.length, isFullRead(read)])).toEqual([
      [2, true],
      [1, false],
    ]);
  });

  test('an owner hears of a command that another store posts, and of a delete', async () => {
    const { lease, store, open } = await owned();
    const other = await open();
    const heard = new Promise((resolve) => store.listen((hint) => hint.type === 'posted' && resolve(hint.id)));
    expect(await other.post(named('c'), { command: 'one' })).toMatchObject({ owned: true });
    expect(await heard).toBe('c');
    const lost = once(lease.lost, 'abort');
    await other.delete(named('c'));
    await lost;
    await expect(lease.commit(change({ boxes: [timed(1)] }))).rejects.toEqual(code('busy'));
  });

  test('a deleted conversation reads and takes nothing of a later one with its ID', async () => {
    const { store } = await setUp();
    const contents = { boxes: [timed(1)], keys: new Map([['k', 'v']]), exchanges: [{ through: 1, stopped: false }] };
    await store.create(
      'c',
      empty(1, { ...contents, incarnation: 'second', files: new Map([['d', Buffer.from('"x"')]]) }),
    );
    const seenAs = (of) =>
      Promise.all([
        store.exists(of),
        store.read(of, 0, 9),
        store.readKey(of, 'k'),
        store.readFile(of, 'd'),
        store.readExchanges(of, 1, 9),
      ]);
    expect(await seenAs(named('c', 'second'))).toEqual([true, contents.boxes, 'v', 'x', contents.exchanges]);
    expect(await seenAs(named('c'))).toEqual([false, [], undefined, undefined, []]);
    await expect(store.post(named('c'), { command: 'one' })).rejects.toEqual(code('not_found'));
  });

  test('the end of the exchange that holds a box is found', async () => {
    const { lease, store } = await owned();
    const exchanges = [
      { through: 2, stopped: true },
      { through: 5, stopped: false },
    ];
    await lease.commit(change({ exchanges }));
    const ends = await Promise.all([1, 2, 3, 6].map((boxId) => store.readExchanges(named('c'), boxId, 1)));
    expect(ends).toEqual([[exchanges[0]], [exchanges[0]], [exchanges[1]], []]);
  });

  test('due gives the earliest deadlines of the agents named that have no live owner', async () => {
    const { store, openRaw } = await setUp();
    const late = 1_900_000_000_000;
    await store.create('a', empty(1, { overview: parked(late, undefined, 30) }));
    await store.create('b', empty(1, { overview: parked(20), agent: 'other' }));
    await store.create('c', empty(1, { overview: parked(10) }));
    await store.create('never', empty(1, { overview: parked(undefined) }));
    const ids = async (agents, limit) => (await store.due(agents, limit)).map(({ id }) => id);
    expect(await ids(['default', 'other'], 2)).toEqual(['c', 'b']);
    expect(await ids([], 2)).toEqual([]);
    const doomed = await openRaw();
    const lease = await doomed.claim('c');
    expect(await store.due(['default'], 1)).toEqual([{ id: 'a', dueAt: 30 }]);
    await lease.commit(change({ overview: parked(late) }));
    await doomed.close();
    expect(await store.due(['default'], 9)).toEqual([
      { id: 'a', dueAt: 30 },
      { id: 'c', dueAt: late },
    ]);
    const next = await store.claim('a');
    await next.commit(change());
    await next.release();
    expect(await ids(['default'], 9)).toEqual(['c']);
  });
});
