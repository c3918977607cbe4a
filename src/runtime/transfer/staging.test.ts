import { expect, test } from 'vitest';
import { empty, onBothStores, timed } from '../../../test/support/stores.js';
import { UNLISTED_AT } from '../../store/store.js';
import { Staging } from './staging.js';

onBothStores(({ setUp }) => {
  test('a staging deletes what a process that is gone has left, and spares one that goes on', async () => {
    const { store, openRaw } = await setUp();
    const staged = async () => (await store.list({ limit: 9, after: { updatedAt: UNLISTED_AT, id: 'z' } })).length;
    const gone = await openRaw();
    await Staging.begin(gone, empty(1));
    const living = await Staging.begin(store, empty(1));
    await gone.close();
    expect(await staged()).toBe(2);
    await (await Staging.begin(store, empty(60_000))).discard();
    expect(await staged()).toBe(1);

    await living.add({ ...empty(), boxes: [timed(1)], keys: new Map(), exchanges: [] });
    expect(await living.publish('c', 'cd'.repeat(12), 5)).toBe(true);
    expect(await store.list({ limit: 9 })).toMatchObject([
      { id: 'c', session: 'cd'.repeat(12), boxCount: 1, updatedAt: 5 },
    ]);
  });
});
