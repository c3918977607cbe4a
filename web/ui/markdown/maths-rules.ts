// Finds maths in Markdown. A `maths` token holds the TeX as its `content`, and the text with its delimiters as its `markup`.
import type MarkdownIt from 'markdown-it';
import type { StateBlock, StateInline } from 'markdown-it';

const MAX_BLOCK_LINES = 100;
/** Each stops at the next delimiter, so that a text full of unclosed ones takes linear time. */
const PARENTHESES = /\\\(((?:[^\\]|\\[^()])+)\\\)/y;
const BRACKETS = /\\\[((?:[^\\]|\\[^[\]])+)\\\]/y;
const TWO_DOLLARS = /\$\$((?:[^\\$`]|\\[\s\S])+)\$\$/y;
/** Prices and a shell's variables are not maths: `$5 to $10`, `$5-$10`, `$HOME/$USER`. */
const ONE_DOLLAR = /(?<![\w$])\$(?!\s|\d[^$\\]* [a-z]{2,} )((?:[^\\$`"\n]|\\[^$\n])+)(?<![\s/:=,-])\$(?![\w${(])/y;
/** Within a sentence, `\[1\]` is more likely a pair of escaped brackets. */
const LOOKS_LIKE_MATHS = /[\\^_=+<>]/;

export function mathsRules(parser: MarkdownIt): void {
  parser.inline.ruler.before('escape', 'maths', inline);
  // Otherwise a line of a formula that begins with `-` or `=` would make a list or a heading.
  parser.block.ruler.before('lheading', 'maths', block, { alt: ['paragraph', 'reference', 'blockquote', 'list'] });
}

function inline(state: StateInline, silent: boolean): boolean {
  const { src, pos } = state;
  if (src[pos] !== '\\' && src[pos] !== '$') return false;
  for (const pattern of [PARENTHESES, BRACKETS, TWO_DOLLARS, ONE_DOLLAR]) {
    const [markup, content = ''] = matchAt(pattern, src, pos) ?? [];
    if (!markup || pos + markup.length > state.posMax) continue;
    if (pattern === BRACKETS && !LOOKS_LIKE_MATHS.test(content)) continue;
    const block = pattern === BRACKETS || pattern === TWO_DOLLARS;
    if (!silent) Object.assign(state.push('maths', '', 0), { markup, content, block });
    state.pos += markup.length;
    return true;
  }
  return false;
}

function block(state: StateBlock, first: number, end: number, silent: boolean): boolean {
  const start = (state.bMarks[first] ?? 0) + (state.tShift[first] ?? 0);
  if (state.src[start] !== '$' && state.src[start] !== '\\') return false;
  const opening = state.src.slice(start, start + 2);
  if (opening !== '$$' && opening !== '\\[') return false;
  const closing = opening === '$$' ? '$$' : '\\]';
  for (let line = first; line < Math.min(end, first + MAX_BLOCK_LINES) && !state.isEmpty(line); line += 1) {
    if (!state.src.slice(line === first ? start + 2 : state.bMarks[line], state.eMarks[line]).includes(closing))
      continue;
    const text = state.getLines(first, line + 1, state.blkIndent, false).trim();
    const [markup, content] = matchAt(opening === '$$' ? TWO_DOLLARS : BRACKETS, text, 0) ?? [];
    if (markup !== text) return false;
    if (silent) return true;
    Object.assign(state.push('maths', '', 0), { markup, content, map: [first, line + 1] });
    state.line = line + 1;
    return true;
  }
  return false;
}

function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}
