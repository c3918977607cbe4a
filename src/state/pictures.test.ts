import { expect, test } from 'vitest';
import { newBox } from '../boxes/box.js';
import { encodeFields } from '../boxes/fields.js';
import { modelInput } from './model-input.js';

const MB = 1_000_000;
const REPLY = 'reply';

/** The positions of the pictures that are shown, of a submission given as sizes and replies. */
function shownOf(...items) {
  const boxOf = (item) =>
    item === REPLY
      ? newBox('Agent Response', 'Seen.')
      : newBox('User Attachment', '', 'meanwhile.attachment-reference/v1', encodeFields(['digest', '1', `${item}`]));
  const passages = modelInput(items.map((item, id) => ({ kind: 'box', box: { id, ...boxOf(item) } })));
  return passages.filter(({ picture }) => picture).map(({ box }) => box.id);
}

test('all pictures are shown while they fit, answered or not', () => {
  expect(shownOf(15 * MB, REPLY, 15 * MB, REPLY, 10 * MB)).toEqual([0, 2, 4]);
});

test('past the budget, new pictures may fill it and answered ones half of it', () => {
  expect(shownOf(...Array(6).fill(9 * MB))).toEqual([2, 3, 4, 5]);
  expect(shownOf(...Array(5).fill(9 * MB), REPLY, 9 * MB)).toEqual([4, 6]);
  expect(shownOf(28 * MB, 28 * MB, REPLY)).toEqual([1]);
});

test('a picture over the budget leaves room for the others, and small ones are limited in number', () => {
  expect(shownOf(MB, 41 * MB)).toEqual([0]);
  expect(shownOf(...Array(1000).fill(100))).toHaveLength(400);
});
