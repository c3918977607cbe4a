import { Markdown, truncateToWidth, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui';
import type { Row } from '../../output/diff.js';
import { plain } from '../../output/terminal.js';
import { markdownTheme } from './theme.js';

/** Lays something out for a width. */
export type Draw = (width: number) => string[];

/** Quotations nested this deep are shown as plain text: once they fill the width, each level multiplies the work. */
const DEEP_QUOTE = /^(?:[-+*\d.) \t]*>){5}/m;

let graphemes: Intl.Segmenter | undefined;

/** Text with no control characters, and with no tabs, whose width would depend on their column. */
export function safe(text: string): string {
  return plain(text).replaceAll('\t', '   ');
}

export function clip(line: string, width: number): string {
  return visibleWidth(line) > width ? truncateToWidth(line, width, '…') : line;
}

/** Puts `mark` before the first line, and indents the others to match. */
export function prefixed(mark: string, draw: Draw): Draw {
  const indent = ' '.repeat(visibleWidth(mark));
  return (width) => draw(Math.max(2, width - indent.length)).map((line, index) => (index === 0 ? mark : indent) + line);
}

export function prose(text: string, style = (line: string) => line): Draw {
  return (width) => wrapTextWithAnsi(safe(text), width).map(style);
}

/** Breaks lines at the edge, not between words, so every space is kept. */
export function verbatim(text: string): Draw {
  return (width) =>
    safe(text)
      .split('\n')
      .flatMap((line) => breakAt(line, width));
}

/** Draws rows as `verbatim` does. What is wrapped is indented, so it cannot pass for a row with another mark. */
export function marked(rows: readonly Row[]): Draw {
  return (width) => rows.flatMap(({ mark, text, style }) => prefixed(mark, verbatim(text))(width).map(style));
}

function breakAt(line: string, width: number): string[] {
  if (line.length <= width && /^[ -~]*$/.test(line)) return [line];
  const rows: string[] = [];
  graphemes ??= new Intl.Segmenter();
  let row = '';
  let used = 0;
  // Segmenting a string takes time that grows with the square of its length.
  for (const piece of line.match(/.{1,1000}/gsu) ?? []) {
    for (const { segment } of graphemes.segment(piece)) {
      const size = visibleWidth(segment);
      if (used + size > width) {
        rows.push(row);
        row = '';
        used = 0;
      }
      row += segment;
      used += size;
    }
  }
  return [...rows, row];
}

export function markdown(text: string): Draw {
  return (width) => {
    if (DEEP_QUOTE.test(text)) return prose(text)(width);
    try {
      return new Markdown(safe(text).trim(), 0, 0, markdownTheme).render(width).map((line) => line.trimEnd());
    } catch {
      // Nesting can overflow the parser's stack, and the conversation must still open.
      return prose(text)(width);
    }
  };
}
