import { expect, test } from 'vitest';
import { callAt, change, empty, named, ODD, onBothStores, overviewWith, timed } from '../../test/support/stores.js';
import { newBox } from '../boxes/box.js';

const withSettings = (title, context = {}, fields = {}) => overviewWith({ settings: { title, context }, ...fields });
const said = (...texts) => texts.map((text, index) => timed(index + 1, newBox('User Message', text)));
const idsOf = async (store, filter) => (await store.list({ limit: 1000, ...filter })).map(({ id }) => id);

const STATES = {
  quiet: {},
  running: { owed: true },
  waiting: { calls: [callAt(1, { kind: 'running' })] },
  needsApproval: { calls: [callAt(1, { kind: 'awaitingApproval', arguments: '{}' })] },
  needsAnswer: { calls: [{ ...callAt(1, { kind: 'deferred' }), question: { text: 'Which?' } }] },
  stalled: { stall: { code: 'runaway', message: '' } },
};

onBothStores(({ setUp, owned }) => {
  test('every filter, alone and in pairs, pages through exactly its matches', async () => {
    const { store } = await setUp();
    const rows = Array.from({ length: 60 }, (_, n) => ({
      n,
      id: `c${(n * 7) % 60}`,
      at: 2 + (n >> 2),
      state: Object.keys(STATES)[(n + (n >> 3)) % 6],
    }));
    await store.create('root', empty(1));
    for (const { n, id, at, state } of rows) {
      const overview = withSettings(`number n${n}x`, { tenant: n % 3, n }, STATES[state]);
      const boxes = said(n % 4 ? 'common commonly' : 'other');
      await store.create(id, empty(at, { agent: `a${n % 2}`, parent: n % 7 ? undefined : 'root', overview, boxes }));
    }
    rows.sort((a, b) => b.at - a.at || (a.id < b.id ? 1 : -1));
    const filters = [
      [{ agent: 'a1' }, ({ n }) => n % 2 === 1],
      [{ state: 'running' }, ({ state }) => state === 'running'],
      [{ state: 'stalled' }, ({ state }) => state === 'stalled'],
      [{ state: 'waiting' }, ({ state }) => state === 'waiting' || state.startsWith('needs')],
      [{ state: 'needsAnswer' }, ({ state }) => state === 'needsAnswer'],
      [{ state: 'needsApproval' }, ({ state }) => state === 'needsApproval'],
      [{ state: 'quiet', query: 'number' }, ({ state }) => state === 'quiet'],
      [{ context: { tenant: 0 } }, ({ n }) => n % 3 === 0],
      [{ context: { tenant: 0, n: 21 } }, ({ n }) => n === 21],
      [{ parent: 'root' }, ({ n }) => n % 7 === 0],
      [{ query: 'comm' }, ({ n }) => n % 4 > 0],
      [{ query: 'common n2' }, ({ n }) => n % 4 > 0 && `${n}`.startsWith('2')],
      [{ query: 'absent' }, () => false],
    ];
    for (const [index, [first, isFirst]] of filters.entries()) {
      for (const [second, isSecond] of filters.slice(index)) {
        if (first !== second && Object.keys(first).some((name) => name in second)) continue;
        const filter = { ...first, ...second, limit: 4 };
        const found = [];
        for (let page = await store.list(filter); page.length > 0; ) {
          expect(page.length).toBeLessThanOrEqual(4);
          found.push(...page.map(({ id }) => id));
          page = page.length < 4 ? [] : await store.list({ ...filter, after: page.at(-1) });
        }
        const expected = rows.filter((row) => isFirst(row) && isSecond(row)).map(({ id }) => id);
        expect(found, JSON.stringify(filter)).toEqual(expected);
      }
    }
  });

  test('a commit moves a conversation to the front of each list that it is in', async () => {
    const { store } = await setUp();
    const overview = withSettings('same', { a: 1 });
    for (const at of [1, 2, 3]) await store.create(`c${at}`, empty(at, { overview }));
    const lease = await store.claim('c1');
    await lease.commit(change({ overview: { ...lease.description, owed: true } }));
    for (const filter of [{}, { agent: 'default' }, { context: { a: 1 } }, { query: 'same' }, { state: 'running' }]) {
      expect(await idsOf(store, { ...filter, limit: 1 })).toEqual(['c1']);
    }
    expect(await idsOf(store, { state: 'quiet' })).toEqual(['c3', 'c2']);
  });

  test('a context matches by whole, equal values, until it is replaced', async () => {
    const { lease, store } = await owned();
    const long = 'x'.repeat(15_000);
    const context = { n: 1, none: null, deep: { a: [1, 2], b: true }, [ODD]: ODD, long };
    await lease.commit(change({ overview: withSettings('', context) }));
    for (const match of [{}, context, { none: null }, { deep: { b: true, a: [1, 2] } }, { [ODD]: ODD }, { long }]) {
      expect(await idsOf(store, { context: match })).toEqual(['c']);
    }
    const others = [{ n: '1' }, { absent: null }, { deep: { b: true } }, { long: `${long}y` }, { ...context, z: 1 }];
    for (const other of others) expect(await idsOf(store, { context: other })).toEqual([]);
    await lease.commit(change({ overview: withSettings('', { n: 2 }) }));
    expect(await idsOf(store, { context: { n: 1 } })).toEqual([]);
    expect(await idsOf(store, { context: { n: 2 } })).toEqual(['c']);
  });

  test('a query is words that must each start a word of the title or of some message', async () => {
    const { lease, store } = await owned();
    const types = ['User Message', 'System Message', 'Agent Message', 'Agent Response', 'Tool Result', 'User Message'];
    const long = 'ab'.repeat(5000);
    const texts = ['Deploy the Straße', 'nightly\0build', '東京都で会議', `ÉTÉ ${long}`, 'output', 'pr-7 𐐀𐐁'];
    for (const [index, type] of types.entries()) {
      const boxes = [timed(index + 1, newBox(type, texts[index], 'hidden', 'hidden'))];
      await lease.commit(change({ overview: withSettings('Release notes'), boxes }));
    }
    const matches = [
      'DEPLOY',
      'dep rel night',
      'strasse',
      'build',
      '京都',
      '議',
      'été',
      long,
      'PR-7',
      '𐐨',
      '"dep*" (the:',
    ];
    for (const query of [...matches, 'deploy the nightly build release notes']) {
      expect(await idsOf(store, { query }), query).toEqual(['c']);
    }
    const misses = [
      'ploy',
      'deploys',
      'deploy OR absent',
      '東都',
      'output',
      'hidden',
      '',
      ' ',
      '%',
      '*',
      '_',
      "'\0\ud800",
    ];
    for (const query of [...misses, 'deploy nightly release build z']) {
      expect(await idsOf(store, { query }), query).toEqual([]);
    }
  });

  test('a changed title stops matching its old words, unless a message has them', async () => {
    const { lease, store } = await owned();
    await lease.commit(change({ overview: withSettings('old shared kept'), boxes: said('shared') }));
    await lease.commit(change({ overview: withSettings('new kept') }));
    expect(await idsOf(store, { query: 'old' })).toEqual([]);
    for (const query of ['shared', 'new', 'kept']) expect(await idsOf(store, { query })).toEqual(['c']);
  });

  test('a deleted conversation leaves no words or context to the next of its ID', async () => {
    const { store } = await setUp();
    await store.create('c', empty(1, { overview: withSettings('title', { a: 1 }), boxes: said('text') }));
    await store.delete(named('c'));
    await store.create('c', empty());
    for (const filter of [{ query: 'title' }, { query: 'text' }, { context: { a: 1 } }]) {
      expect(await idsOf(store, filter)).toEqual([]);
    }
  });
});
