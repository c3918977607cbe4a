// What a file holds, going by its bytes. The page checks a file with these as it is chosen, and the runtime when it is sent.
import { MeanwhileError } from '../base/errors.js';

export const PDF_TYPE = 'application/pdf';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** These come from `@exodus/bytes`. The caller gives them, so that a runtime loads that package only when it reads a file. */
export interface Decoders {
  legacyHookDecode(bytes: Uint8Array): string;
  getBOMEncoding(bytes: Uint8Array): Encoding | null;
}

export function checkFileName(name: unknown): void {
  if (typeof name !== 'string' || !/^[^\p{Cc}\p{Zl}\p{Zp}]{1,255}$/u.test(name)) {
    throw new MeanwhileError('invalid_argument', 'An attachment needs a name: one line of at most 255 characters.');
  }
}

/** Some servers put a byte order mark or blank lines before the header, and every viewer allows that. */
export function isPdf(bytes: Uint8Array): boolean {
  return /^(\xef\xbb\xbf)?\s*%PDF-\d\.\d/.test(String.fromCharCode(...bytes.subarray(0, 64)));
}

/**
 * A file's text, without its byte order mark. It is read in the encoding that the mark names, or else as UTF-8. If the
 * file is not such text, this throws an error that starts with `subject` and says how to save the file.
 */
export function textOfFile(decoders: Decoders, bytes: Uint8Array, name: string, subject = name): string {
  const text = decoders.legacyHookDecode(bytes);
  const marked = decoders.getBOMEncoding(bytes);
  const remedy = `save it as ${/\.csv$/i.test(name) ? 'CSV UTF-8' : 'UTF-8'}`;
  const refusal = (problem: string) => new MeanwhileError('invalid_argument', `${subject} ${problem}.`);
  // Many binary files are valid UTF-8, and so is UTF-16 with no mark. Only their NULs give them away.
  if (text.includes('\0')) throw refusal(`is not UTF-8 text, as it holds a NUL byte. If it is a text, ${remedy}`);
  // The decoder puts this character in place of bad bytes, but a file may also really hold it.
  const replaced = text.indexOf('\uFFFD');
  if (replaced < 0 || isValid(bytes, marked ?? 'utf-8')) return text;
  const line = text.slice(0, replaced).split(/\r\n?|\n/).length;
  throw refusal(
    marked
      ? `is damaged: line ${line} is not the ${marked.toUpperCase()} that its byte order mark names. Open it, and ${remedy}`
      : `is not UTF-8 text: line ${line} is in another encoding, such as Windows-1252. Open it, and ${remedy}`,
  );
}

function isValid(bytes: Uint8Array, encoding: Encoding): boolean {
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}
