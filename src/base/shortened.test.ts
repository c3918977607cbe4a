import { expect, test } from 'vitest';
import { shortened } from './shortened.js';

test('a long text is cut between two characters, and a short one stays', () => {
  expect(['abc', 'abcd', 'ab😀', 'a😀d'].map((text) => shortened(text, 3))).toEqual(['abc', 'abc…', 'ab…', 'a😀…']);
});
