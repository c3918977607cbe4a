// Which files can be attached. The page checks a file with these as it is chosen, and the runtime when it is sent.
import { MeanwhileError } from '../base/errors.js';

const IMAGE_SIGNATURES = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
] as const;

export function imageType(bytes: Uint8Array) {
  const start = Array.from(bytes.subarray(0, 12), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return IMAGE_SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}

export function checkFileName(name: unknown): void {
  if (typeof name !== 'string' || !/^[^\p{Cc}\p{Zl}\p{Zp}]{1,255}$/u.test(name)) {
    throw new MeanwhileError('invalid_argument', 'An attachment needs a name: one line of at most 255 characters.');
  }
}

/** The text of a file that is not an image, with its byte order mark if it has one. Throws if it is not text. */
export function textOfFile(name: string, bytes: Uint8Array): string {
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new MeanwhileError('invalid_argument', `${name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.`);
  }
  // UTF-16 and many binary files are valid UTF-8 too, and only their NULs give them away.
  if (text.includes('\0')) {
    throw new MeanwhileError('invalid_argument', `${name} holds a NUL byte, so it is not taken for UTF-8 text.`);
  }
  return text;
}
