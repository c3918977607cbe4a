import type { ComponentChildren } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { useFirstPart } from '../long-text.js';
import { codeAt } from './code-source.js';
import { nodes } from './nodes.js';
import { parser } from './parser.js';

const FIRST_CHARS = 100_000;
/** More text can change the last block, or join it to the one before. */
const UNSETTLED_BLOCKS = 2;

/** The start of a growing text, whose blocks stay as they are whatever follows. */
interface Settled {
  readonly text: string;
  readonly lines: number;
  readonly blocks: readonly ComponentChildren[];
}

const NOTHING: Settled = { text: '', lines: 0, blocks: [] };

/** Markdown as elements. No text is ever parsed as HTML, and nothing in it makes the browser fetch anything. */
export function Markdown({ text, growing = false }: { text: string; growing?: boolean }) {
  // A text that arrives bit by bit is laid out bit by bit, so it needs no limit.
  const { part, more } = useFirstPart(text, growing ? Number.POSITIVE_INFINITY : FIRST_CHARS);
  const settled = useRef(NOTHING);
  const whole = useRef(text);
  whole.current = text;
  const blocks = useMemo(() => {
    // The finished text is parsed whole, since a link can be defined far from its use.
    const before = growing && part.startsWith(settled.current.text) ? settled.current : NOTHING;
    const parsed = parseAfter(before, part, (line) => codeAt(whole.current, line));
    settled.current = parsed.settled;
    return parsed.blocks;
  }, [part, growing]);
  return (
    <div class="markdown">
      {blocks}
      {more}
    </div>
  );
}

function parseAfter(
  before: Settled,
  text: string,
  sourceAt: (line: number) => string | undefined,
): { blocks: ComponentChildren[]; settled: Settled } {
  const rest = text.slice(before.text.length);
  const tokens = parser.parse(rest, {});
  const blocks = [...before.blocks, ...nodes(tokens, { dir: 'ltr', codeAt: (line) => sourceAt(before.lines + line) })];
  const firstUnsettled = tokens.filter(({ level, nesting }) => level === 0 && nesting >= 0).at(-UNSETTLED_BLOCKS);
  if (!firstUnsettled?.map) return { blocks, settled: before };
  const lines = rest.split(/(?<=\n|\r(?!\n))/, firstUnsettled.map[0]);
  return {
    blocks,
    settled: {
      text: before.text + lines.join(''),
      lines: before.lines + lines.length,
      blocks: blocks.slice(0, -UNSETTLED_BLOCKS),
    },
  };
}
