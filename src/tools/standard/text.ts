import { z } from 'zod';
import { BOM } from '../files/text-file.js';

const MAX_EXCERPT_CHARS = 40_000;

export const Text = z.string().refine((text) => text.isWellFormed(), 'UTF-8 cannot hold a lone surrogate');

function withLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

export function withoutBom(text: string): string {
  return text.startsWith(BOM) ? text.slice(BOM.length) : text;
}

/** A file's text as the model and people are shown it. */
export function asRead(file: string): string {
  return withLf(withoutBom(file));
}

/**
 * New text for a file, with what reading the old one hid: its BOM and its CRLFs. A line that was there keeps its own
 * ending, and a new one gets the commoner. Text that has a CRLF itself keeps its endings as they are.
 */
export function inFormOf(old: string | undefined, text: string): string {
  if (old === undefined || text === '') return text;
  const bom = old.startsWith(BOM) && !text.startsWith(BOM) ? BOM : '';
  if (text.includes('\r\n') || !old.includes('\r\n')) return bom + text;
  const endings = new Map<string, string[]>();
  let lead = 0;
  for (const line of withoutBom(old).split('\n').slice(0, -1).reverse()) {
    const crlf = line.endsWith('\r');
    const content = crlf ? line.slice(0, -1) : line;
    const known = endings.get(content) ?? [];
    known.push(crlf ? '\r\n' : '\n');
    endings.set(content, known);
    lead += crlf ? 1 : -1;
  }
  const lines = text.split('\n');
  const last = lines.pop();
  return bom + lines.map((line) => line + (endings.get(line)?.pop() ?? (lead < 0 ? '\n' : '\r\n'))).join('') + last;
}

/** Some of a file's text. `part` says which whole lines it holds. */
export interface Excerpt {
  readonly text: string;
  readonly part: { readonly first: number; readonly last: number; readonly lines: number };
}

/** Whole lines from line `first` on, as many as are asked for and fit. Anything short of the whole file says so. */
export function excerpt(file: string, first = 1, limit = Number.POSITIVE_INFINITY): Excerpt {
  const lines = splitLines(file);
  if (lines.length === 0) return { text: '(The file is empty.)', part: { first: 1, last: 1, lines: 0 } };
  if (first > lines.length) throw new Error(`Its last line is ${lines.length}.`);
  let text = '';
  let last = first - 1;
  for (const line of lines.slice(last, last + limit)) {
    if (text && text.length + line.length > MAX_EXCERPT_CHARS) break;
    text += line;
    last += 1;
  }
  const cut = text.length > MAX_EXCERPT_CHARS;
  const part = { first, last: cut ? last - 1 : last, lines: lines.length };
  if (first === 1 && last === lines.length && !cut) return { text, part };
  const note = `(Lines ${first} to ${last} of ${lines.length}${cut ? `, cut at ${MAX_EXCERPT_CHARS} characters` : ''}.)`;
  return { text: `${text.slice(0, MAX_EXCERPT_CHARS).toWellFormed().replace(/\n$/, '')}\n${note}`, part };
}

/** Whether `excerpt` cuts the line with this number, however it is asked for. */
export function isAlwaysCut(file: string, line: number): boolean {
  return (splitLines(file)[line - 1]?.length ?? 0) > MAX_EXCERPT_CHARS;
}

/** The lines that are asked for, with nothing cut and nothing added. */
export function linesOf(file: string, first = 1, limit = Number.POSITIVE_INFINITY): Excerpt {
  const lines = splitLines(file);
  const part = { first, last: Math.min(first - 1 + limit, Math.max(lines.length, 1)), lines: lines.length };
  return { text: lines.slice(first - 1, part.last).join(''), part };
}

function splitLines(file: string): string[] {
  return asRead(file).match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** Replaces text, taking LF and CRLF as equal. New lines end as the line they go into does; the rest is untouched. */
export function replaceText(file: string, oldText: string, newText: string, all: boolean) {
  const bom = file.startsWith(BOM) ? BOM : '';
  const body = file.slice(bom.length);
  const plain = withLf(body);
  const wanted = withLf(oldText);
  const kept = plain.split(wanted);
  const count = kept.length - 1;
  if (count === 0) throw new Error('It does not hold old_text. Read it again, and copy the text exactly.');
  if (!all && plain.indexOf(wanted) !== plain.lastIndexOf(wanted)) {
    throw new Error('It holds old_text more than once. Add some of the text around it, or set replace_all.');
  }
  const endings = body.match(/\r?\n/g) ?? [];
  const added = withLf(newText).split('\n');
  const linesRemoved = wanted.split('\n').length - 1;
  let line = 0;
  const parts = kept.map((part, index) => {
    const restored = part.replaceAll('\n', () => endings[line++] ?? '\n');
    if (index === count) return restored;
    const ending = endings[line] ?? endings.at(-1) ?? '\n';
    line += linesRemoved;
    return restored + added.join(ending);
  });
  return { text: bom + parts.join(''), count };
}
