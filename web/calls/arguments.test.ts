import { expect, test } from 'vitest';
import { fieldsOf, gist } from './arguments.js';

test.each([
  ['a\r\nb\r\n', { value: 'a\nb\n', crlf: true }],
  ['a\r\nb\n', { value: 'a\\u{d}\nb\n' }],
  ['echo \\\r\nrm x', { value: 'echo \\\\u{d}\nrm x' }],
  ['a\rb\r\n', { value: 'a\\u{d}b\n', crlf: true }],
])('a carriage return in %j is spelled out only where it could mislead', (text, field) => {
  expect(fieldsOf(JSON.stringify({ text }))).toEqual([{ name: 'text', ...field }]);
});

test.each([
  [{ path: 'app.py', limit: 20, text: 'a\nb' }, 'app.py · limit: 20'],
  [{ command: 'ls\r\nrm x' }, 'ls ↵ rm x'],
  [{ command: 'x'.repeat(121) }, `${'x'.repeat(120)}…`],
  [{}, ''],
  [[1], '[1]'],
])('the gist of %j is %j', (input, expected) => {
  expect(gist(JSON.stringify(input))).toBe(expected);
});
