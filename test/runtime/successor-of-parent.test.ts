import { expect, test } from 'vitest';
import { empty, onBothStores } from '../support/stores.js';

onBothStores(({ setUp }) => {
  test('a child is not made under the successor of its parent', async () => {
    const { store } = await setUp();
    await store.create('parent', empty(1, { incarnation: 'second' }));
    const childOf = (parentIncarnation) => empty(1, { incarnation: 'child', parent: 'parent', parentIncarnation });

    await expect(store.create('child', childOf('first'))).rejects.toMatchObject({ code: 'not_found' });
    expect(await store.create('child', childOf('second'))).toBe(true);
  });
});
