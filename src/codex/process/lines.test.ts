import { expect, test } from 'vitest';
import { lineSplitter } from './lines.js';

test('only LF ends a line, wherever the chunks are cut', () => {
  const bytes = Buffer.from('a\u2028b\r\u0085é漢😀\n\nlast\nunfinished');
  for (let size = 1; size <= bytes.length; size += 1) {
    const lines = [];
    const split = lineSplitter((line) => lines.push(line));
    for (let at = 0; at < bytes.length; at += size) split(bytes.subarray(at, at + size));
    expect(lines).toEqual(['a\u2028b\r\u0085é漢😀', '', 'last']);
  }
});

test('the limit holds for each line, finished or not', () => {
  const split = lineSplitter(() => {}, 4);
  split(Buffer.from('1234\n1234\n1234'));
  expect(() => split(Buffer.from('5'))).toThrow('limit of 4 bytes');
});
