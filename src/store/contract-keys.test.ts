import { expect, test } from 'vitest';
import { callAt, change, empty, named, onBothStores, overviewWith, SESSION } from '../../test/support/stores.js';
import { laterTokenKey, tokenKey } from '../domain/keys.js';

const [KEY, OTHER] = ['a', 'b'].map((digit) => digit.repeat(64));
const call = (id, sequence = 1) => ({ ...named(id), callId: `${SESSION}/${sequence}` });
const withCalls = (...sequences) => overviewWith({ calls: sequences.map((each) => callAt(each, { kind: 'running' })) });
const finderOf = (store) => async (digest) => (await store.callKeys.find(digest, {}))[0];

onBothStores(({ setUp, owned }) => {
  test('a key belongs to one open call, which may take it again, and is free once that call has ended', async () => {
    const { lease, store } = await owned();
    const take = (digest, address) => store.callKeys.take(digest, address, {});
    const find = finderOf(store);
    await lease.commit(change({ overview: withCalls(1, 2) }));
    await store.create('d', empty(1, { overview: withCalls(1) }));
    expect(await find(KEY)).toBeUndefined();
    expect([await take(KEY, call('c')), await take(KEY, call('c'))]).toEqual([true, true]);
    expect([await take(KEY, call('c', 2)), await take(KEY, call('d'))]).toEqual([false, false]);

    await lease.commit(change({ overview: withCalls(2) }));
    expect(await find(KEY)).toEqual(call('c'));
    expect(await take(KEY, call('d'))).toBe(true);
    // An owner that was frozen may still ask for a call that has ended, or for a conversation that was replaced.
    await take(OTHER, call('c'));
    await take(OTHER, { ...call('c', 2), incarnation: 'earlier' });
    expect([await find(KEY), await find(OTHER)]).toEqual([call('d'), undefined]);

    await store.delete(named('d'));
    expect(await find(KEY)).toBeUndefined();
    expect(await take(KEY, call('c', 2))).toBe(true);
    await store.markRestored();
    expect(await find(KEY)).toEqual({ ...call('c', 2), incarnation: (await store.describe('c')).incarnation });
  });

  test('of many calls that take a key at once, in two processes, exactly one gets it', async () => {
    const { open, store } = await setUp();
    const stores = [store, await open()];
    const ids = ['a', 'b', 'c', 'd', 'e', 'f'];
    for (const id of ids) await store.create(id, empty(1, { overview: withCalls(1) }));
    // The second round takes it over from a call that has ended.
    for (const contenders of [ids.slice(0, 3), ids.slice(3)]) {
      const taken = await Promise.all(contenders.map((id, at) => stores[at % 2].callKeys.take(KEY, call(id), {})));
      expect(taken.filter(Boolean)).toHaveLength(1);
      const winner = contenders[taken.indexOf(true)];
      expect(await finderOf(store)(KEY)).toEqual(call(winner));
      await (await store.claim(winner)).commit(change());
    }
  });

  test("a call is found by each of its tokens, and by no other entry of its conversation's keys", async () => {
    const { lease, store } = await owned();
    const { callId } = call('c');
    const unrelated = 'c'.repeat(64);
    const keys = new Map([
      [tokenKey(callId), KEY],
      [laterTokenKey(callId, OTHER), OTHER],
      [`token ${callId}`, unrelated],
    ]);
    await lease.commit(change({ keys }));
    expect(await Promise.all([KEY, OTHER, unrelated].map(finderOf(store)))).toEqual([call('c'), call('c'), undefined]);
  });
});
