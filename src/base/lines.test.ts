import { expect, test } from 'vitest';
import { LineSplitter } from './lines.js';

const TEXT = 'a\u2028b\r\u0085é漢😀\n\nlast\nunfinished';

test.each([TEXT, Buffer.from(TEXT)])('only LF ends a line, wherever the chunks are cut', (whole) => {
  for (let size = 1; size <= whole.length; size += 1) {
    const splitter = new LineSplitter();
    const lines = [];
    for (let at = 0; at < whole.length; at += size) lines.push(...splitter.split(whole.slice(at, at + size)));
    expect([...lines, splitter.rest]).toEqual(['a\u2028b\r\u0085é漢😀', '', 'last', 'unfinished']);
  }
});

test('the limit holds for each line, finished or not', () => {
  const splitter = new LineSplitter({ limit: { bytes: 4, error: () => new Error('Too long.') } });
  expect([...splitter.split('123\n123\n1234')]).toEqual(['123', '123']);
  expect(() => [...splitter.split('5')]).toThrow('Too long.');
});
