import { expect, test, vi } from 'vitest';
import { change, named, onBothStores, timed } from '../../../test/support/stores.js';
import { newBox } from '../../boxes/box.js';
import { SharedReads } from './shared-reads.js';

onBothStores(({ owned }) => {
  test('readers read no further than they are asked, and hold one copy of a large box while any is at it', async () => {
    const { store, lease } = await owned();
    const large = newBox('User Message', 'x'.repeat(100_000));
    await lease.commit(change({ boxes: [timed(1), timed(2), timed(3, large), timed(4, large), timed(5)] }));
    const read = vi.spyOn(store, 'read');
    const reads = new SharedReads(store, named('c'));
    const readTo = async (id, after) => {
      const reader = reads.boxes(after, 5);
      for (;;) {
        const { value } = await reader.next();
        if (value.box.id === id) return { reader, box: value.box };
      }
    };
    const [first, second] = [await readTo(3, 0), await readTo(3, 1)];
    expect(second.box).toBe(first.box);
    const pages = await Promise.all(read.mock.results.map(({ value }) => value));
    expect(pages.map((page) => page.map(({ box }) => box.id))).toEqual([[1, 2], [3], [2]]);

    await Promise.all([first.reader.return(), second.reader.return()]);
    expect((await readTo(3, 2)).box).not.toBe(first.box);
  });
});
