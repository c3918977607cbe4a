import type MarkdownIt from 'markdown-it';
import type { StateCore, Token } from 'markdown-it';

const TASK = /^\[([ xX])\] +/;
const ANY_TASK = /\[[ xX]\]/;
const BREAK = /<br ?\/?>/i;
const BAR = /(?<!\\)\|/;
/** A bar between cells, or a piece of code or maths, in which a bar is a sign of its own. */
const BAR_OR_SPAN = /`[^`]{1,500}`|\\\(.{1,500}?\\\)|(?<!\\)\|/g;
/** A browser may break a line between any two of these, so a narrow table would show one on each line. */
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/gu;
/** The width, in such characters, below which a column is not squeezed. */
const READABLE_WIDTH = 10;

/** Adds task lists, and line breaks and a least width for a table's cells. A task's `inline` token gets `meta.done`. */
export function listAndTableRules(parser: MarkdownIt): void {
  parser.core.ruler.after('block', 'tasks', markTasks);
  parser.core.ruler.after('block', 'surplus_cells', keepSurplusCells);
  // Until `text_join`, an escaped `<` is a token of its own, so `&lt;br&gt;` stays text.
  parser.core.ruler.before('text_join', 'cells', layOutCells);
}

function markTasks({ src, tokens }: StateCore): void {
  if (!ANY_TASK.test(src)) return;
  for (const [index, token] of tokens.entries()) {
    if (token.type !== 'inline' || tokens[index - 2]?.type !== 'list_item_open') continue;
    const [box, mark] = TASK.exec(token.content) ?? [];
    if (box) Object.assign(token, { content: token.content.slice(box.length), meta: { done: mark !== ' ' } });
  }
}

/** Markdown drops the cells that a row has beyond its header's. They come of a bar in a cell's text, as in `string | null`. */
function keepSurplusCells({ src, tokens }: StateCore): void {
  let lines: string[] | undefined;
  for (const [index, row] of tokens.entries()) {
    if (row.type !== 'tr_open' || !row.map) continue;
    lines ??= src.split('\n');
    const cells: Token[] = [];
    for (let at = index + 1; tokens[at]?.type === 'td_open'; at += 3) cells.push(tokens[at + 1] as Token);
    const line = (lines[row.map[0]] ?? '')
      .replace(/^[\s>]*\|?/, '')
      .trimEnd()
      .replace(/(?<!\\)\|$/, '');
    if (line.split(BAR).length <= cells.length) continue;
    // The parser has taken every NUL out of the source.
    const texts = line.replace(BAR_OR_SPAN, (found) => (found === '|' ? '\0' : found)).split('\0');
    for (const [at, cell] of cells.entries()) {
      const text = at === cells.length - 1 ? texts.slice(at).join('|') : (texts[at] ?? '');
      cell.content = text.trim().replaceAll('\\|', '|');
    }
  }
}

function layOutCells(state: StateCore): void {
  if (!BREAK.test(state.src) && state.src.search(WIDE) < 0) return;
  for (const [index, cell] of state.tokens.entries()) {
    const inline = cell.type === 'td_open' || cell.type === 'th_open' ? state.tokens[index + 1] : undefined;
    if (!inline?.children) continue;
    if (BREAK.test(inline.content)) inline.children = inline.children.flatMap((child) => withBreaks(state, child));
    const wide = inline.content.match(WIDE)?.length;
    if (!wide) continue;
    const width = Math.min(READABLE_WIDTH, (inline.content.length + wide) / 2);
    cell.attrSet('style', [`min-width:${width}em`, cell.attrGet('style')].filter(Boolean).join(';'));
  }
}

function withBreaks({ Token }: StateCore, token: Token): Token[] {
  if (token.type !== 'text' || !BREAK.test(token.content)) return [token];
  return token.content
    .split(BREAK)
    .flatMap((content) => [new Token('hardbreak', 'br', 0), Object.assign(new Token('text', '', 0), { content })])
    .slice(1);
}
