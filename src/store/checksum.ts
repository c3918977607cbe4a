import { crc32 } from 'node:zlib';

// A stored text is sealed: it opens with its CRC-32 in hex. The `seed` stands for the other values of its row, such as a
// box's ID and times, so that a change to one of those is found too. All of this is a part of the storage format.

const SEAL_CHARS = 8;

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));
const DIGIT_0 = '0'.charCodeAt(0);
const LETTER_A = 'a'.charCodeAt(0);
/** It is odd, so multiplying by it loses no bit. */
const MULTIPLIER = 0x01000193;

/** What goes before `text`. */
export function sealOf(text: string | Buffer, seed = 0): string {
  const crc = crc32(text, seed);
  return `${HEX[crc >>> 24]}${HEX[(crc >>> 16) & 255]}${HEX[(crc >>> 8) & 255]}${HEX[crc & 255]}`;
}

export function seal(text: string, seed = 0): string {
  return sealOf(text, seed) + text;
}

/** The text that was sealed, or `undefined` if it or its seed has changed since. */
export function unseal(stored: string, seed = 0): string | undefined {
  // In SQLite, one changed bit can give a value another type.
  if (typeof stored !== 'string') return undefined;
  const text = stored.slice(SEAL_CHARS);
  return crc32(text, seed) === checksumIn(stored) ? text : undefined;
}

export function seedOfNumbers(first: number, second = 0, third = 0): number {
  return mix(mix(mix(0, first), second), third) >>> 0;
}

export function checksumOfText(text: string): number {
  return crc32(text);
}

/** This runs for every box of a history, and takes a third of the time that `parseInt` does. */
function checksumIn(stored: string): number {
  let value = 0;
  for (let at = 0; at < SEAL_CHARS; at += 1) {
    const code = stored.charCodeAt(at);
    value = 16 * value + code - (code < LETTER_A ? DIGIT_0 : LETTER_A - 10);
  }
  return value;
}

function mix(seed: number, value: number): number {
  return Math.imul(Math.imul(seed ^ value, MULTIPLIER) ^ (value / 2 ** 32), MULTIPLIER);
}
