import { expect, test } from 'vitest';
import { codeAt } from './code-source.js';
import { parser } from './parser.js';

const leavesOf = (text) => parser.parse(text, {}).flatMap((token) => token.children ?? token);
const mathsIn = (text) => leavesOf(text).flatMap(({ type, content }) => (type === 'maths' ? content.trim() : []));

test.each([
  '2*3*4 and 2**3**4',
  'x**2 + y**2, a*b*c and (a+b)*c*d',
  'src/**/*.ts, **/*.js and build/*',
  'Edit __init__.py and __main__',
  'From $5 to $10, or $5-$10, or 5$ and 6$',
  'echo $HOME/$USER:$PATH $a$b "$1","$@" $x=$?',
  'Use <br> for a break',
  'Delete src/*, lib/* and *.ts,*.js',
  '[1]: https://example.com/source',
  '[^1]: Wikipedia',
])('no character of %j is lost', (text) => {
  expect(
    leavesOf(text)
      .map(({ content }) => content)
      .join(''),
  ).toBe(text);
});

test.each([
  ['| `string | null` | may be absent |', ['`string | null`', 'may be absent']],
  ['| \\(P(A|B)\\) | a \\| b |', ['\\(P(A|B)\\)', 'a | b']],
  ['one | two | three', ['one', 'two | three']],
])('the row %j loses no cell of a table with two columns', (row, expected) => {
  for (const prefix of ['', '> ']) {
    const table = ['| a | b |', '|---|---|', row].map((line) => prefix + line).join('\n');
    const cells = parser.parse(table, {}).flatMap(({ type, content }) => (type === 'inline' ? content : []));
    expect(cells).toEqual(['a', 'b', ...expected]);
  }
});

test('emphasis still works beside letters, digits and slashes', () => {
  expect(parser.renderInline('**A**pple *v2* **a**/**b** **/help** *2*3* __two words__')).toBe(
    '<strong>A</strong>pple <em>v2</em> <strong>a</strong>/<strong>b</strong> <strong>/help</strong> <em>2*3</em> <strong>two words</strong>',
  );
  expect(parser.renderInline('Python**装饰器**很好')).toBe('Python<strong>装饰器</strong>很好');
});

test.each([
  ['The area is \\(\\pi r^2\\), or $a_1 * b_1 * c$.', ['\\pi r^2', 'a_1 * b_1 * c']],
  ['So:\n\\[\na\n=\nb\n- c \\\\[2pt] d\n\\]\nand $$x$$', ['a\n=\nb\n- c \\\\[2pt] d', 'x']],
  ['1. Then\n   $$\n   x\n   + y\n   $$\n\n> \\[ z \\]', ['x\n+ y', 'z']],
  ['See \\[1\\], `\\(code\\)`, \\$x\\$ and \\(unclosed', []],
])('the maths in %j is found', (text, expected) => {
  expect(mathsIn(text)).toEqual(expected);
});

test.each(['\\(a', '\\[a', '$a ', '\\[\n'])('100,000 characters of unclosed %j hold no maths', (piece) => {
  expect(mathsIn(piece.repeat(100_000 / piece.length))).toEqual([]);
});

test('a code block keeps its own line ends, also inside a list', () => {
  expect(codeAt('One\r\n\r\n- Two\n  ```bat\r\n  a\r\n\r\n  b\n  c\r\n  ```', 3)).toBe('a\r\n\r\nb\nc');
});
