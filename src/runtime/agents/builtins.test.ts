import { expect, test } from 'vitest';
import { ToolRegistry } from '../../tools/registry.js';
import { RESERVED_TOOLS } from './builtins.js';

async function readHistory(texts: string[], input: object) {
  const boxes = texts.map((contents, at) => ({
    id: at + 1,
    type: 'Note',
    contents,
    hiddenType: 'h',
    hiddenContents: 'hidden',
  }));
  const registry = new ToolRegistry(RESERVED_TOOLS);
  const checked = await registry.check({ name: 'read_history', arguments: JSON.stringify(input) });
  return checked.tool.run(checked.input, { privileges: { history: () => boxes, withFile: async (box) => box } });
}

test('following the pointers of read_history gives every box that was asked for, and each character once', async () => {
  const texts = ['a'.repeat(39_988), 'b', 'c'.repeat(90_000), '😀'.repeat(30_000), 'e', 'not asked for'];
  let read = '';
  for (let input = { box: 1, count: 5 }; input; ) {
    const page = await readHistory(texts, input);
    expect(page.length).toBeLessThan(41_000);
    expect(page.isWellFormed()).toBe(true);
    read += page.replace(/^(---|\(More).*|\n/gm, '');
    input = JSON.parse(/\{.*\}/.exec(page)?.[0] ?? 'null');
  }
  expect(read === texts.slice(0, 5).join('')).toBe(true);
});

test('a search takes its query as plain text in any case, newest first, and never sees hidden fields', async () => {
  const texts = ['Cost (a+b)', 'Cost aab', 'COST (A+B)'];
  expect((await readHistory(texts, { query: 'cost (a+b' })).match(/^--- \d/gm)).toEqual(['--- 3', '--- 1']);
  expect(await readHistory(texts, { query: 'hidden' })).toBe('No box holds that text.');
});

test('a search with many matches says where to go on, and a box that is not there is explained', async () => {
  const texts = Array(45).fill('match');
  expect(await readHistory(texts, { query: 'match' })).toContain('"box":5');
  expect((await readHistory(texts, { query: 'match', box: 5 })).match(/^---/gm)).toHaveLength(5);
  await expect(readHistory(texts, { box: 46 })).rejects.toThrow('from 1 to 45');
});
