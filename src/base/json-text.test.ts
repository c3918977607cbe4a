import { expect, test } from 'vitest';
import { inspectJson } from './json-text.js';

test('members keep their exact text, whatever their strings hold', () => {
  const { members, depth } = inspectJson(String.raw` { "a\u0062" : { "x": [1.50, "},\"]:"] } , "n":1e2,"t":true }`);
  expect(Object.fromEntries(members)).toEqual({ ab: String.raw`{ "x": [1.50, "},\"]:"] }`, n: '1e2', t: 'true' });
  expect(depth).toBe(3);
});

test.each(['9007199254740993', '-9007199254740993', '9007199254740993.0', '1152921504606846976', '1e999'])(
  '%s is found, as it would not come out of JavaScript as it went in',
  (number) => expect(inspectJson(`{"a":[1,${number}]}`).inexactNumber).toBe(number),
);

test.each(['9007199254740991', '10000000000000000', '-0', '0.1', '6.02e23', '"9007199254740993"'])(
  '%s is taken as it is',
  (number) => expect(inspectJson(`[${number}]`).inexactNumber).toBeUndefined(),
);

test.each([
  [String.raw`["\ud800"]`, true],
  [String.raw`{"\udc00":1}`, true],
  [String.raw`["\ud83d\ude00"]`, false],
  [String.raw`["\\ud800"]`, false],
])('whether %s holds a lone surrogate: %s', (text, expected) => {
  expect(inspectJson(text).hasLoneSurrogate).toBe(expected);
});
