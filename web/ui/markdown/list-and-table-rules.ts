import type MarkdownIt from 'markdown-it';
import type { StateCore, Token } from 'markdown-it';

const TASK = /^\[([ xX])\] +/;
const ANY_TASK = /\[[ xX]\]/;
const BREAK = /<br ?\/?>/i;
/** A browser may break a line between any two of these, so a narrow table would show one on each line. */
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/gu;
/** The width, in such characters, below which a column is not squeezed. */
const READABLE_WIDTH = 10;

/** Adds task lists, and line breaks and a least width for a table's cells. A task's `inline` token gets `meta.done`. */
export function listAndTableRules(parser: MarkdownIt): void {
  parser.core.ruler.after('block', 'tasks', markTasks);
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
