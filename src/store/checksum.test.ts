import { expect, test } from 'vitest';
import { newBox, numbered } from '../boxes/box.js';
import { ifWhole } from './damage.js';
import { sealBox, timedBoxOf } from './rows.js';

const timed = { box: numbered(7, newBox('User Message', 'Refund 1000 é漢😀')), time: { from: 1.8e12, to: 1.8e12 + 5 } };
const row = [7, sealBox(timed), timed.time.from, timed.time.to];
const read = (changed) => ifWhole(() => timedBoxOf('chat', changed));

test('the stored form of a box stays the same in every release', () => {
  expect(row[1]).toBe('1bba7a3e["User Message","Refund 1000 é漢😀","",""]');
  expect(read(row)).toEqual(timed);
});

test('no flipped bit of a box, its ID or its times gives another box', () => {
  const bytes = Buffer.from(row[1]);
  for (let bit = 0; bit < 8 * bytes.length; bit += 1) {
    const flipped = bytes.map((byte, at) => (at === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte));
    expect(read(row.with(1, flipped.toString())), `bit ${bit}`).toBeUndefined();
  }
  for (const column of [0, 2, 3]) {
    for (let bit = 0n; bit < 53n; bit += 1n)
      expect(read(row.with(column, Number(BigInt(row[column]) ^ (1n << bit))))).toBeUndefined();
  }
});
