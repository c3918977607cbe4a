import { type Encoding, textOfFile } from '../../boxes/file-contents.js';
import installed from '../../installed.cjs';

export const BOM = '\uFEFF';

/** All that is needed to write a file's bytes again. */
export interface TextFile {
  /** With its byte order mark, if it has one. */
  readonly text: string;
  readonly encoding: Encoding;
}

/** The text of a user's file, without its byte order mark. Throws an error that starts with `subject` if it is not text. */
export function decodeText(bytes: Uint8Array, name: string, subject = name): string {
  return textOfFile(installed.loadDecoders(), bytes, name, subject);
}

/** Like `decodeText`, for a file that will be written again. */
export function decodeFile(bytes: Uint8Array, name: string, subject = name): TextFile {
  const marked = installed.loadDecoders().getBOMEncoding(bytes);
  return { text: (marked ? BOM : '') + decodeText(bytes, name, subject), encoding: marked ?? 'utf-8' };
}

/** The text must have its byte order mark, unless it is empty or for UTF-8. */
export function encodeText(text: string, encoding: Encoding = 'utf-8'): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  const bytes = Buffer.from(text, 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

/** The first bytes of a longer file, less any part of a character at their end. */
export function withoutSplitCharacter(start: Buffer): Buffer {
  const encoding = installed.loadDecoders().getBOMEncoding(start) ?? 'utf-8';
  if (encoding === 'utf-8') {
    const last = start.findLastIndex((byte) => (byte & 0xc0) !== 0x80);
    const leadingOnes = Math.clz32(~((start[last] ?? 0) << 24));
    return last >= 0 && last + leadingOnes > start.length ? start.subarray(0, last) : start;
  }
  const end = start.length - (start.length % 2);
  const unit = encoding === 'utf-16le' ? start.readUInt16LE(end - 2) : start.readUInt16BE(end - 2);
  return start.subarray(0, unit >= 0xd800 && unit < 0xdc00 ? end - 2 : end);
}
