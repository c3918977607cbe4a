import { expect, test } from 'vitest';
import { tagsOfContext, termsOfQuery, termsOfText } from './search.js';

test.each([
  ['Fix the CI, fix it!', ['fix', 'the', 'ci', 'it']],
  ['Straße STRAẞE ΟΔΟΣ İzmir ＡＢＣ cafe\u0301', ['strasse', 'οδοσ', 'izmir', 'abc', 'cafe']],
  ['Œuvre Łódź Việt ёж שָׁלוֹם が 한글', ['oeuvre', 'lodz', 'viet', 'еж', 'שלום', 'が', '한글', '글']],
  ['東京都でPR7を。コード', ['東京', '京都', '都で', 'で', 'pr7', 'を', 'コー', 'ード', 'ド']],
  ['a\0b\ud800c ❤️ "*" -', ['a', 'b', 'c']],
])('the terms of %j', (text, terms) => {
  expect(termsOfText(text)).toEqual(terms);
});

test('a word of any length gives short terms', () => {
  expect(termsOfText('x'.repeat(64 * 20_000 + 1))).toEqual(['x'.repeat(64), 'x']);
});

test('a query drops the terms that another implies, and puts the longest first', () => {
  expect(termsOfQuery('a dep CI deploy')).toEqual(['deploy', 'ci', 'a']);
});

test('fields have the same tag only if their names and values are equal', () => {
  expect(tagsOfContext({ a: [{ x: 1, y: { p: 0, q: 2 } }] })).toEqual(
    tagsOfContext({ a: [{ y: { q: 2, p: -0 }, x: 1 }] }),
  );
  const values = [1, '1', [1], { 0: 1 }, [1, 2], [2, 1], null, '', '\0', '\ud800', '\ud801', {}, 'x'.repeat(16_000)];
  const tags = [...values, JSON.parse('{"__proto__":1}')].flatMap((value) => tagsOfContext({ a: value, b: value }));
  expect(new Set(tags).size).toBe(28);
  for (const tag of tags) expect(tag).toMatch(/^[0-9a-f]{32}$/);
});
