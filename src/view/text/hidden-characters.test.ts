import { expect, test } from 'vitest';
import { fieldsOf } from '../../../web/calls/arguments.js';
import { wholeArguments } from '../../cli/output/call-text.js';
import { revealHidden } from './hidden-characters.js';

const HIDDEN = ['3164', 'a0', '202f', '2028', '2029', 'fe0f', 'e0100', '200b', '202e', 'e0041', '2800', '1b', 'd'];

test.each(HIDDEN)('the page and the terminal both spell out U+%s in an approval', (hex) => {
  const character = String.fromCodePoint(Number.parseInt(hex, 16));
  const json = JSON.stringify({ run: `rm${character}x` });
  expect(fieldsOf(json)).toEqual([{ name: 'run', value: `rm\\u{${hex}}x` }]);
  expect(wholeArguments(json)).toBe(`run: rm\\u{${hex}}x`);
});

test.each(['❤️', '👩‍👩‍👧', '👍🏽', '1️⃣', '🏴󠁧󠁢󠁳󠁣󠁴󠁿', 'می\u200cخواهم'])('%s hides nothing, so it stays as it is', (text) => {
  expect(revealHidden(`a${text}b`)).toBe(`a${text}b`);
});

test('what an emoji carries beyond its own sequence is spelled out', () => {
  expect(revealHidden('❤\ufe0f\ufe0f 🏴\u{e0067}\u{e007f}')).toBe('❤\ufe0f\\u{fe0f} 🏴\\u{e0067}\\u{e007f}');
});

test('ordinary text, spaces, tabs and line breaks stay as they are', () => {
  expect(revealHidden('a b\tc\né漢😀')).toBe('a b\tc\né漢😀');
});
