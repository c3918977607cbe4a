// Keeps the stars and underscores of arithmetic, patterns and names, which Markdown would take for emphasis and drop.
import type MarkdownIt from 'markdown-it';
import type { StateInline } from 'markdown-it';

/** Stars between digits, or in a pattern of paths, and a name such as `__init__`. */
const LITERAL =
  /(?<=\d)\*{1,2}(?=\d)|(?<=\/)\*{1,2}(?=\/|\.\w)|\*\*(?=\/\*\.)|(?<=\/)\*(?=[,;])|(?<![\w*])\*(?=\.[a-z])|__[a-z][a-z\d_]{0,40}?__/y;
/** A star after one of these multiplies, as in `a*b` or `(a+b)*c`. It may still end an emphasis. */
const OPERAND_END = /[A-Za-z\d)\]]/;
/** These scripts put no space between a Latin word and an emphasis, so a star before one of their characters is no operator. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/u;

export function literalRules(parser: MarkdownIt): void {
  parser.inline.ruler.before('emphasis', 'literal', literal);
  parser.inline.State = class extends parser.inline.State {
    override scanDelims(start: number, canSplitWord: boolean) {
      const found = super.scanDelims(start, canSplitWord);
      const multiplies = this.src[start] === '*' && OPERAND_END.test(this.src[start - 1] ?? '');
      return multiplies && !UNSPACED.test(this.src[start + found.length] ?? '') ? { ...found, can_open: false } : found;
    }
  };
}

function literal(state: StateInline, silent: boolean): boolean {
  if (state.src[state.pos] !== '*' && state.src[state.pos] !== '_') return false;
  LITERAL.lastIndex = state.pos;
  const [text] = LITERAL.exec(state.src) ?? [];
  if (!text || state.pos + text.length > state.posMax) return false;
  if (!silent) state.pending += text;
  state.pos += text.length;
  return true;
}
