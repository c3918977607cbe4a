import { parser } from './parser.js';

/** The code of the block that begins at a line of a Markdown text, with the line ends that the parser replaces. */
export function codeAt(markdown: string, line: number): string | undefined {
  const block = parser
    .parse(markdown, {})
    .find(({ type, map }) => (type === 'fence' || type === 'code_block') && map?.[0] === line);
  if (!block) return undefined;
  const ends = markdown.match(/\r\n?|\n/g) ?? [];
  let next = block.type === 'fence' ? line + 1 : line;
  return block.content.replace(/\n$/, '').replace(/\n/g, () => ends[next++] ?? '\n');
}
