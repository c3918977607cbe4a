import { expect, test } from 'vitest';
import { callAt, change, code, controlWith, empty, onBothStores, timed } from '../../test/support/stores.js';

const parked = (...deadlines) =>
  controlWith({ calls: deadlines.map((dueAt, index) => callAt(index + 1, { kind: 'parked', dueAt })) });
const spent = (inputTokens) => controlWith({ usage: { inputTokens, cachedInputTokens: 1, outputTokens: 1 } });

onBothStores(({ setUp, owned }) => {
  test('calls are added, changed and ended one by one, and come back in the order of their boxes', async () => {
    const { lease, store } = await owned();
    const [a, b, c] = [2, 9, 10].map((boxId) => callAt(boxId, { kind: 'queued' }));
    const running = { ...a, phase: { kind: 'running' }, saved: '{"step":1}' };
    for (const calls of [
      [a, b],
      [a, b, c],
      [running, b, c],
      [running, c],
    ]) {
      const control = { ...lease.description.control, calls };
      await lease.commit(change({ control }));
      expect((await store.describe('c')).control).toEqual(control);
    }
    await lease.release();
    const next = await store.claim('c');
    const { control } = next.description;
    await next.commit(change({ control: { ...control, calls: control.calls.slice(1) } }));
    expect((await store.describe('c')).control.calls).toEqual([c]);
  });

  test('the calls and settings of a write that failed are stored by the next', async () => {
    const { lease, store } = await owned();
    const control = { ...parked(5), settings: { title: 'New', context: { a: 1 }, model: 'm' } };
    await expect(lease.commit(change({ control, boxes: [timed(1), timed(1)] }))).rejects.toEqual(code('store_failed'));
    await lease.commit(change({ control }));
    expect((await store.describe('c')).control).toEqual(control);
  });

  test('calls and settings are stored though a write beside them fails', async () => {
    const { lease, store } = await owned();
    const control = { ...parked(5), settings: { title: 'New', context: {} } };
    const good = lease.commit(change({ control }));
    await expect(store.create('bad', empty(1, { boxes: [timed(1), timed(1)] }))).rejects.toEqual(code('store_failed'));
    await good;
    expect((await store.describe('c')).control).toEqual(control);
  });

  test('a conversation keeps its origin, its time of creation and its keys', async () => {
    const { store } = await setUp();
    const origin = { agent: 'reviewer', parent: 'p', forkedFrom: { id: 'gone', at: 0 }, createdAt: 3 };
    const keys = new Map([
      ['é', 'digest'],
      ['\nposition é', '0'],
    ]);
    await store.create('p', empty(2));
    await store.create('c', empty(8, { ...origin, keys, control: parked(5) }));
    const expected = { ...origin, updatedAt: 8, control: parked(5) };
    expect(await store.describe('c')).toMatchObject(expected);
    expect(await store.list({ limit: 1 })).toMatchObject([expected]);
    expect((await store.claim('c')).description).toMatchObject(expected);
    expect(await store.readKeys('c')).toEqual(keys);
    const { parent, forkedFrom, createdAt } = await store.describe('p');
    expect([parent, forkedFrom, createdAt]).toEqual([undefined, undefined, 2]);
  });

  test('a child of a parent that is gone is refused', async () => {
    const { store } = await setUp();
    await expect(store.create('c', empty(1, { parent: 'p' }))).rejects.toEqual(code('not_found'));
    expect(await store.describe('c')).toBeUndefined();
  });

  test('tokens and deletion reach all descendants, and no fork or parent', async () => {
    const { store } = await setUp();
    await store.create('root', empty(1, { control: spent(10) }));
    await store.create('a', empty(2, { parent: 'root', control: spent(200) }));
    await store.create('b', empty(3, { parent: 'root', control: spent(3000) }));
    await store.create('a1', empty(4, { parent: 'a' }));
    await store.create('fork', empty(5, { forkedFrom: { id: 'a', at: 0 }, control: spent(7) }));
    const lease = await store.claim('a1');
    await lease.commit(change({ control: spent(5_000_000_000) }));
    await lease.release();
    expect(await store.tokensOfTree('root')).toBe(5_000_003_214);
    expect(await store.tokensOfTree('a')).toBe(5_000_000_202);
    await store.delete('a');
    expect((await store.list({ limit: 9 })).map(({ id }) => id)).toEqual(['fork', 'b', 'root']);
    expect(await store.tokensOfTree('root')).toBe(3012);
  });

  test('only work that needs an owner is abandoned, and only for the agents named', async () => {
    const { store } = await setUp();
    for (const kind of ['checking', 'awaitingApproval', 'queued', 'running', 'parked']) {
      await store.create(kind, empty(1, { control: controlWith({ calls: [callAt(1, { kind })] }) }));
    }
    await store.create('other', empty(1, { agent: 'other', control: controlWith({ owed: true }) }));
    expect((await store.abandoned(['default'])).sort()).toEqual(['checking', 'queued', 'running']);
    expect(await store.abandoned(['other', 'absent'])).toEqual(['other']);
    expect(await store.abandoned([])).toEqual([]);
  });

  test('due gives the earliest deadlines of the agents named that have no live owner', async () => {
    const { store, openRaw } = await setUp();
    const late = 1_900_000_000_000;
    await store.create('a', empty(1, { control: parked(late, undefined, 30) }));
    await store.create('b', empty(1, { control: parked(20), agent: 'other' }));
    await store.create('c', empty(1, { control: parked(10) }));
    await store.create('never', empty(1, { control: parked(undefined) }));
    const ids = async (agents, limit) => (await store.due(agents, limit)).map(({ id }) => id);
    expect(await ids(['default', 'other'], 2)).toEqual(['c', 'b']);
    expect(await ids([], 2)).toEqual([]);
    const doomed = await openRaw();
    const lease = await doomed.claim('c');
    expect(await store.due(['default'], 1)).toEqual([{ id: 'a', dueAt: 30 }]);
    await lease.commit(change({ control: parked(late) }));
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
