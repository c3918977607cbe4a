import { createHash } from 'node:crypto';
import type { Context } from '../base/context.js';
import { withSortedKeys } from '../base/json-text.js';
import { AGENT_MESSAGE, AGENT_RESPONSE, type NewBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../boxes/box.js';

// Both stores find conversations by the terms and tags made here, so they agree on what matches. Terms and tags are
// stored, so a change to how they are made needs a migration.

const SEARCHED = new Set([USER_MESSAGE, SYSTEM_MESSAGE, AGENT_MESSAGE, AGENT_RESPONSE]);

const LETTER = String.raw`[\p{L}\p{N}\p{M}]`;
/** In these scripts a space does not mark where each word starts. */
const SCRIPTS = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar'];
const UNSPACED = String.raw`(?=[\p{L}\p{N}])[${SCRIPTS.map((script) => String.raw`\p{scx=${script}}`).join('')}]`;
/** A longer word is cut into pieces, in a text and in a query alike. */
const TERM_CHARS = 64;
const TERM = new RegExp(
  String.raw`${UNSPACED}\p{M}{0,3}(?=(${UNSPACED})?)|(?!\p{M})(?:(?!${UNSPACED})${LETTER}){1,${TERM_CHARS}}`,
  'gu',
);

/** The marks that people leave out when they type: the accents of Latin, Greek and Cyrillic, and the vowels of Hebrew and Arabic. */
const ACCENTS = /(?=\p{Mn})[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]/gu;
/** Unicode does not split these into a letter and a mark. */
const PLAIN: Readonly<Record<string, string>> = { æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ħ: 'h' };
const UNSPLIT = new RegExp(`[${Object.keys(PLAIN).join('')}]`, 'g');

/** Takes lower-case text. Format 2 stored its terms with their accents, so its migration uses this too. */
export function withoutAccents(text: string): string {
  const bare = text.normalize('NFD').replace(ACCENTS, '').normalize('NFC');
  return bare.replace(UNSPLIT, (letter) => PLAIN[letter] ?? letter);
}

/**
 * The distinct terms of a text: its words with their case and accents folded and, in a script without spaces, each character
 * joined to the next. A term holds only letters, digits and marks, and takes at most 256 bytes.
 */
export function termsOfText(text: string): string[] {
  // Going through upper case makes "ß" equal "ss". Lower case alone would spell a sigma by its place in the word.
  const folded = text.normalize('NFKC').toLowerCase().toUpperCase().toLowerCase().replaceAll('ς', 'σ');
  const terms = new Set<string>();
  for (const [term, next = ''] of withoutAccents(folded).matchAll(TERM)) terms.add(term + next);
  return [...terms];
}

/** The distinct terms of those boxes that are messages or responses. */
export function termsOfBoxes(boxes: readonly NewBox[]): string[] {
  return [...new Set(boxes.flatMap(({ type, contents }) => (SEARCHED.has(type) ? termsOfText(contents) : [])))];
}

/**
 * A conversation matches if each of these is the start of some term of its title or its boxes. If there are none,
 * nothing matches. The longest come first, as they are likely to be the rarest.
 */
export function termsOfQuery(query: string): string[] {
  return termsOfText(query)
    .sort()
    .filter((term, index, sorted) => !sorted[index + 1]?.startsWith(term))
    .sort((a, b) => b.length - a.length);
}

/** One tag of 32 hex digits for each top-level field. Two fields have the same tag if their names and values are equal. */
export function tagsOfContext(context: Context): string[] {
  return Object.entries(context).map((field) =>
    createHash('sha256').update(JSON.stringify(field, withSortedKeys)).digest('hex').slice(0, 32),
  );
}
