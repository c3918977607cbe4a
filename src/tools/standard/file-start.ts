import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { decodeText, withoutSplitCharacter } from '../files/text-file.js';

/** Up to `limit` bytes of a file. It follows no link, and does not wait for the writer of a named pipe. */
export function readStart(path: string, limit: number): { readonly start: Buffer; readonly cut: boolean } {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const { size } = fstatSync(file);
    const start = Buffer.alloc(Math.min(size, limit));
    return { start: start.subarray(0, readSync(file, start)), cut: size > limit };
  } finally {
    closeSync(file);
  }
}

/** The same as text, with no byte order mark, LF for every line end, and no half of a character at the cut. */
export function readTextStart(path: string, limit: number) {
  const { start, cut } = readStart(path, limit);
  // Half of a byte order mark would be taken for bad text.
  const whole = !cut ? start : start.length < 2 ? Buffer.alloc(0) : withoutSplitCharacter(start);
  return { text: decodeText(whole, path, 'It').replace(/\r\n?/g, '\n'), bytes: start.length, cut };
}
