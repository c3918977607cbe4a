import { Markdown, truncateToWidth, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { plain } from '../terminal.js';
import { markdownTheme } from './style.js';

/** Lays something out for a width. */
export type Draw = (width: number) => string[];

/** The renderer's work multiplies with each level of quotation once the levels have used up the width. */
const DEEP_QUOTE = /^(?:[-+*\d.) \t]*>){5}/m;

const graphemes = new Intl.Segmenter();

/** Text that cannot drive the terminal, and whose width does not depend on its column. */
export function safe(text: string): string {
  return plain(text).replaceAll('\t', '   ');
}

export function clip(line: string, width: number): string {
  return visibleWidth(line) > width ? truncateToWidth(line, width, '…') : line;
}

/** Puts `mark` before the first line, and indents the others to match. */
export function hang(mark: string, draw: Draw): Draw {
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

function breakAt(line: string, width: number): string[] {
  const rows: string[] = [];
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

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
