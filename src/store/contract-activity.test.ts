import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { noPooler, startPooler } from '../../test/support/postgres-pooler.js';
import { change, empty, named, ODD, onBothStores, overviewWith, POSTGRES_SETTINGS } from '../../test/support/stores.js';
import { newActivity } from '../domain/activity.js';
import { ACTIVITY_TYPES } from '../interface/activity.js';
import { activityValue, appendActivity } from './postgres/activity.js';
import { PostgresStore } from './postgres/store.js';
import { tagsOfContext } from './search.js';

const item = (text, fields = {}) =>
  newActivity({ type: 'settled', at: 1000, conversationId: 'c', context: {}, text, ...fields });
const adding = (...activity) => change({ activity });
const read = (store, { context = {}, ...query } = {}) =>
  store.activity.read({ after: 0, limit: 100, types: ACTIVITY_TYPES, tags: tagsOfContext(context), ...query });
const texts = ({ items }) => items.map((each) => each.item.text);

onBothStores(
  ({ owned, setUp }) => {
    test('items come back whole and in order, in any process, from any position', async () => {
      const { open, lease } = await owned();
      const items = [item(ODD, { context: { [ODD]: ODD } }), item('b'), item('c')];
      await lease.commit(adding(items[0], items[1]));
      await lease.commit(adding(items[2]));
      const other = await open();
      const first = await read(other, { limit: 2 });
      expect(first.items.map((each) => each.item)).toEqual(items.slice(0, 2));
      expect(first).toMatchObject({ through: 2, last: 3, pruned: 0 });
      expect(await read(other, { after: 2 })).toMatchObject({ items: [{ position: 3, item: items[2] }], through: 3 });
      expect(texts(await read(other, { context: { [ODD]: ODD } }))).toEqual([ODD]);
    });

    test("a read goes by the rarest field of the context, and so past other tenants' items", async () => {
      const { store, lease } = await owned();
      const others = Array.from({ length: 1200 }, () => item('other', { context: { env: 'live', tenant: 'b' } }));
      const context = { env: 'live', tenant: 'a' };
      await lease.commit(adding(...others, item('asked', { context, type: 'approval' }), item('done', { context })));
      const found = await read(store, { context, limit: 5 });
      expect([texts(found), found.through]).toEqual([['asked', 'done'], 1202]);
      for (const filter of [{ context }, {}])
        expect(texts(await read(store, { ...filter, types: ['approval'], limit: 5 }))).toEqual(['asked']);
    });

    test('a read of large items stops early, and the next goes on from there', async () => {
      const { store, lease } = await owned();
      await lease.commit(adding(...['a', 'b', 'c'].map((text) => item(text, { arguments: 'x'.repeat(1_500_000) }))));
      const first = await read(store);
      expect([texts(first), texts(await read(store, { after: first.through }))]).toEqual([['a', 'b'], ['c']]);
    });

    test('items go with their conversation and its children, and no position is used again', async () => {
      const { store, lease } = await owned();
      await store.create('child', empty(1, { parent: 'c' }));
      await store.create('d', empty());
      const [child, other] = [await store.claim('child'), await store.claim('d')];
      await other.commit(adding(item('no conversation', { type: 'skipped', conversationId: undefined })));
      await lease.commit(adding(item('parent', { context: { tenant: 'a' } })));
      await child.commit(adding(item('child', { conversationId: 'child' })));
      const { through } = await read(store);
      await store.delete(named('c'));
      await expect(lease.commit(adding(item('too late')))).rejects.toMatchObject({ code: 'busy' });
      await other.commit(adding(item('later', { conversationId: 'd' })));
      expect(texts(await read(store))).toEqual(['no conversation', 'later']);
      expect(texts(await read(store, { after: through }))).toEqual(['later']);
    });

    test('pruning goes in batches, stops at the first young item, and marks only the filters that lost one', async () => {
      const { store, lease } = await owned();
      const old = Array.from({ length: 600 }, () => item('old', { context: { env: 'live', tenant: 'b' } }));
      const quiet = { env: 'live', tenant: 'a' };
      await lease.commit(adding(item('first', { context: quiet }), ...old, item('young', { at: 3000 }), item('late')));
      expect(await store.activity.prune(2000)).toBe(true);
      expect(await read(store)).toMatchObject({ pruned: 500 });
      expect([await store.activity.prune(2000), await store.activity.prune(2000)]).toEqual([true, false]);
      expect(texts(await read(store))).toEqual(['young', 'late']);
      const filters = [{}, { context: quiet }, { context: { tenant: 'b' } }, { types: ['approval'] }];
      const reads = await Promise.all(filters.map((filter) => read(store, filter)));
      expect(reads.map(({ pruned }) => pruned)).toEqual([601, 1, 601, 0]);
    });

    test('a watcher hears of an item that another process adds', async () => {
      const { open, lease } = await owned();
      const other = await open();
      let found = [];
      onTestFinished(other.activity.watch(async () => (found = texts(await read(other)))));
      await lease.commit(adding(item('new')));
      await vi.waitFor(() => expect(found).toEqual(['new']), 5000);
    });

    test('one process has a name at a time, and the next goes on from its place', async () => {
      const { store, openRaw, open } = await setUp();
      const first = await openRaw();
      const bookmark = await first.activity.claim('mail', 3);
      expect([bookmark.position, await bookmark.move(7, [[ODD, 4]])]).toEqual([3, true]);
      expect(await store.activity.claim('mail', 0)).toBeUndefined();
      await first.close();
      const second = await store.activity.claim('mail', 0);
      await second.release();
      expect(await (await open()).activity.claim('mail', 0)).toMatchObject({ position: 7, behind: [[ODD, 4]] });
      expect(await second.move(9, [])).toBe(false);
    });

    test('a restore gives the feed another ID, and an item to each conversation that it stalls', async () => {
      const { store, lease } = await owned();
      await lease.commit(change({ overview: overviewWith({ owed: true }) }));
      const before = await read(store);
      await store.markRestored();
      await store.markRestored();
      const { feedId, items } = await read(store);
      expect(feedId).toMatch(new RegExp(`^${before.feedId}\\.\\w+$`));
      expect(items).toMatchObject([{ item: { type: 'stalled', conversationId: 'c', stall: { code: 'restored' } } }]);
    });
  },
  (server) => {
    async function setUp(through = async (url) => url) {
      const url = await through(await server.database());
      const open = async () => {
        const store = await PostgresStore.open(url, POSTGRES_SETTINGS);
        onTestFinished(() => store.close());
        return store;
      };
      return { url, open, store: await open() };
    }

    test('an item whose transaction commits late holds up no other, and comes after the cursor', async () => {
      const { url, store } = await setUp();
      const slow = new pg.Client(url);
      await slow.connect();
      onTestFinished(() => slow.end());
      await store.create('c', empty());
      await slow.query('BEGIN');
      await slow.query(appendActivity('$1'), [activityValue([item('began first')])]);
      await (await store.claim('c')).commit(adding(item('began second')));
      const first = await read(store);
      await slow.query('COMMIT');
      expect([texts(first), texts(await read(store, { after: first.through }))]).toEqual([
        ['began second'],
        ['began first'],
      ]);
    });

    test.skipIf(noPooler)(
      'readers on several nodes behind PgBouncer see one order, in which each writer keeps its own',
      async () => {
        const { open } = await setUp((url) => startPooler(url, ['pool_mode = session']));
        const nodes = [await open(), await open(), await open()];
        const EACH = 40;
        const write = async (store, index) => {
          const id = `c${index}`;
          await store.create(id, empty());
          const lease = await store.claim(id);
          for (let n = 0; n < EACH; n += 1) await lease.commit(adding(item(`${id} ${n}`, { conversationId: id })));
        };
        const follow = async (store) => {
          const seen = [];
          for (let after = 0; seen.length < nodes.length * EACH; ) {
            const found = await read(store, { after });
            seen.push(...texts(found));
            after = found.through;
          }
          return seen;
        };
        const [seen, ...others] = await Promise.all([...nodes.map(follow), ...nodes.map(write)]);
        expect(others.slice(0, 2)).toEqual([seen, seen]);
        for (const id of ['c0', 'c1', 'c2'])
          expect(seen.filter((text) => text.startsWith(id))).toEqual(
            Array.from({ length: EACH }, (_, n) => `${id} ${n}`),
          );
      },
    );
  },
);
