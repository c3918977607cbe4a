import { expect, test } from 'vitest';
import { COMMANDS, commandIn } from './commands.js';

async function printedBy(line: string): Promise<string> {
  const lines: string[] = [];
  const log = { add: (draw) => lines.push(...draw(1000)) };
  await commandIn(line)({ log }, async () => []);
  return lines.join('\n');
}

test('/help offers topics, and each topic names only commands that exist', async () => {
  const topics = /one of these: (.+)\./.exec(await printedBy('/help'))[1].split(', ');
  const texts = await Promise.all(topics.map((topic) => printedBy(`/help ${topic}`)));
  expect(new Set(texts).size).toBe(topics.length);
  const named = texts.flatMap((text) => text.match(/(?<=\s\/)(?!word)[a-z]+(?=[ ,.])/g) ?? []);
  expect(named).toContain('approve');
  expect(COMMANDS.map(({ name }) => name)).toEqual(expect.arrayContaining(named));
});

test('an unknown topic is refused with the list of topics', async () => {
  await expect(printedBy('/help constructor')).rejects.toThrow(/no such topic.*typing, screen/);
});
