import { expect, test } from 'vitest';
import { change, empty, named, ODD, onBothStores, overviewWith } from '../../test/support/stores.js';
import { newActivity } from '../domain/activity.js';

const definition = (fields = {}) => ({
  ...{ cron: '0 7 * * *', timeZone: 'UTC', message: ODD, agent: 'default', context: {}, overlap: false },
  ...fields,
});
const put = ({ schedules }, id, fields = {}, { next = 100, ...rest } = {}) =>
  schedules.put({ id, definition: definition(fields), progress: { next }, ...rest });
const idsOf = async ({ schedules }, page = {}) => (await schedules.list({ limit: 100, ...page })).map(({ id }) => id);
const withContext = (context) => overviewWith({ settings: { title: '', context } });
const starting = (id) => ({ to: named(id), create: empty(), command: { command: '{"type":"retry"}' } });
const skippedIn = async ({ activity }) =>
  (await activity.read({ after: 0, tags: [], types: ['skipped'], limit: 10 })).items.map(({ item }) => item);

onBothStores(({ setUp }) => {
  test('a schedule reads back whole, and only a write that names its revision replaces or removes it', async () => {
    const { store } = await setUp();
    expect(await store.schedules.earliest()).toEqual([]);
    expect([await put(store, 's', { context: { a: 1 } }), await put(store, 's')]).toEqual([true, false]);
    const first = await store.schedules.get('s');
    expect(first).toMatchObject({ definition: definition({ context: { a: 1 } }), progress: { next: 100 } });
    const replace = () => put(store, 's', { context: { b: 2 } }, { replaces: first.revision });
    expect([await replace(), await replace(), await store.schedules.remove(first)]).toEqual([true, false, false]);
    expect(await idsOf(store, { context: { a: 1 } })).toEqual([]);
    expect(await idsOf(store, { context: { b: 2 } })).toEqual(['s']);
    expect(await store.schedules.remove(await store.schedules.get('s'))).toBe(true);
    expect([await replace(), await idsOf(store)]).toEqual([false, []]);
  });

  test('of several processes that take one step, one stores all of it and the others nothing', async () => {
    const { store, open } = await setUp();
    await put(store, 's');
    const schedule = await store.schedules.get('s');
    const stores = [store, await open(), await open()];
    const outcomes = await Promise.all(
      stores.map(({ schedules }, n) => {
        const activity = [newActivity({ type: 'skipped', at: 1, context: {}, scheduleId: `${n}` })];
        return schedules.advance(schedule, { progress: { next: 200 + n }, send: starting(`c${n}`), activity });
      }),
    );
    expect(outcomes.toSorted()).toEqual(['changed', 'changed', 'stored']);
    const winner = outcomes.indexOf('stored');
    expect((await store.schedules.get('s')).progress).toEqual({ next: 200 + winner });
    expect((await store.list({ limit: 10 })).map(({ id }) => id)).toEqual([`c${winner}`]);
    expect((await store.describeWithCommands(`c${winner}`)).commands).toEqual(['{"type":"retry"}']);
    expect(await store.abandoned(['default'])).toMatchObject([{ id: `c${winner}` }]);
    expect(await skippedIn(store)).toMatchObject([{ scheduleId: `${winner}` }]);
  });

  test('a step whose new conversation has a taken ID writes nothing', async () => {
    const { store } = await setUp();
    await store.create('c', empty());
    await put(store, 's');
    const schedule = await store.schedules.get('s');
    expect(await store.schedules.advance(schedule, { progress: {}, send: starting('c') })).toBe('taken');
    expect(await store.schedules.get('s')).toEqual(schedule);
    expect((await store.describeWithCommands('c')).commands).toEqual([]);
  });

  test("a schedule has its conversation's present context, and is deleted with it", async () => {
    const { store } = await setUp();
    await store.create('c', empty(1, { overview: withContext({ tenant: 'a' }) }));
    const aim = (target) => put(store, 's', { conversation: 'c', context: { tenant: 'a' } }, { target });
    expect([await aim(named('c', 'earlier')), await aim(named('c'))]).toEqual([false, true]);
    await (await store.claim('c')).commit(change({ overview: withContext({ tenant: 'b' }) }));
    const schedule = await store.schedules.get('s');
    expect(schedule.definition.context).toEqual({ tenant: 'b' });
    expect(await idsOf(store, { context: { tenant: 'a' } })).toEqual([]);
    expect(await idsOf(store, { context: { tenant: 'a' }, conversation: 'c' })).toEqual([]);
    expect(await idsOf(store, { context: { tenant: 'b' } })).toEqual(['s']);
    await store.delete(named('c'));
    await store.create('c', empty());
    const send = { to: named('c'), command: { command: '{}' } };
    expect(await store.schedules.advance(schedule, { progress: {}, send })).toBe('changed');
    expect(await idsOf(store)).toEqual([]);
  });

  test('each filter pages through exactly its matches, in the order of their IDs', async () => {
    const { store } = await setUp();
    const rows = Array.from({ length: 24 }, (_, n) => ({
      id: `${'aB_é'[n % 4]}${n}`,
      context: { tenant: n % 2, plan: n % 3 },
      conversation: n % 5 < 2 ? `c${n % 6}` : undefined,
    }));
    for (const { id, context, conversation } of rows) {
      if (conversation) await store.create(conversation, empty(1, { overview: withContext(context) }));
      await put(store, id, { context, conversation }, { target: conversation && named(conversation) });
    }
    for (const [filter, matches] of [
      [{}, () => true],
      [{ context: { tenant: 1 } }, ({ context }) => context.tenant === 1],
      [{ context: { tenant: 0, plan: 0 } }, ({ context }) => context.tenant === 0 && context.plan === 0],
      [{ conversation: 'c3' }, ({ conversation }) => conversation === 'c3'],
    ]) {
      const found = [];
      for (let page = [0, 0]; page.length === 2; found.push(...page))
        page = await idsOf(store, { ...filter, limit: 2, after: found.at(-1) });
      const expected = rows.filter(matches).map(({ id }) => id);
      expect(found).toEqual(expected.sort());
    }
  });

  test("it finds each agent's earliest schedule, and a batch of the earliest that are due", async () => {
    const { store } = await setUp();
    const times = { a: ['x', 30], b: ['x', 10], c: ['x', 20], d: ['x', 99], e: ['y', 50], f: ['z', 1] };
    for (const [id, [agent, next]] of Object.entries(times)) await put(store, id, { agent }, { next });
    await store.schedules.advance(await store.schedules.get('f'), { progress: {} });
    expect(await store.schedules.earliest()).toEqual([
      { id: 'b', agent: 'x', next: 10 },
      { id: 'e', agent: 'y', next: 50 },
    ]);
    expect((await store.schedules.due('x', 30, 2)).sort()).toEqual(['b', 'c']);
    expect((await store.schedules.due('x', 30, 9)).sort()).toEqual(['a', 'b', 'c']);
  });

  test('a restore holds every schedule that has a time left, and refuses a step that was decided before it', async () => {
    const { store } = await setUp();
    await put(store, 'active');
    await store.schedules.put({ id: 'done', definition: definition(), progress: {} });
    const before = await store.schedules.get('active');
    await store.markRestored();
    const after = await store.schedules.list({ limit: 9 });
    expect(after.map(({ progress }) => progress)).toEqual([{ next: 100, held: 'restored' }, {}]);
    expect(await store.schedules.advance(before, { progress: {} })).toBe('changed');
  });
});
