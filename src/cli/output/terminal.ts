import { once } from 'node:events';

/** Control characters other than tab and newline, and the marks that make text display in another order. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Text with its control characters escaped, so that a terminal shows them and does not obey them. */
export function plain(text: string): string {
  return text.replace(/\r(?=\n|$)/g, '').replace(UNSAFE, escaped);
}

/** The start of a text, safe and on one line. */
export function oneLine(text: string, width = 100): string {
  const characters = [
    ...text
      .trim()
      .slice(0, width * 8)
      .replace(/\s+/g, ' '),
  ];
  return plain(characters.length > width ? `${characters.slice(0, width - 1).join('')}…` : characters.join(''));
}

/** The same JSON, with the unsafe characters that `JSON.stringify` leaves raw escaped too. */
export function safeJson(json: string): string {
  return json.replace(UNSAFE, escaped).replace(/[\u2028\u2029]/g, escaped);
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

/** Writes to stdout, and waits if its reader is behind. */
export async function print(text: string): Promise<void> {
  if (process.stdout.writable && !process.stdout.write(text))
    await once(process.stdout, 'drain').catch(() => undefined);
}

/** Writes a line to stderr. */
export function note(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

/** A word as a POSIX shell needs it, for commands that we suggest. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
