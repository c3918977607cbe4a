import { isUtf8 } from 'node:buffer';
import { MeanwhileError } from '../base/errors.js';
import type { Attachment, StoredAttachment } from '../boxes/attachment.js';

export type { Attachment };

const IMAGE_SIGNATURES = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
] as const;

export function imageType(bytes: Buffer) {
  return IMAGE_SIGNATURES.find(([, signature]) => signature.test(bytes.toString('hex', 0, 12)))?.[0];
}

export function readFileData(attachment: Attachment, maxBytes: number): StoredAttachment {
  const { name, data } = attachment ?? {};
  if (typeof name !== 'string' || !/^[^\p{Cc}\p{Zl}\p{Zp}]{1,255}$/u.test(name)) {
    throw new MeanwhileError('invalid_argument', 'An attachment needs a name: one line of at most 255 characters.');
  }
  if (typeof data !== 'string' && !(data instanceof Uint8Array)) {
    throw new MeanwhileError('invalid_argument', `The data of ${name} must be a string or a Uint8Array.`);
  }
  if (Buffer.byteLength(data) > maxBytes) {
    throw new MeanwhileError('limit_exceeded', `${name} is larger than the limit attachmentBytes of ${maxBytes}.`);
  }
  if (typeof data === 'string') return { kind: 'text', name, mediaType: 'text/plain', text: data };

  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  const mediaType = imageType(bytes);
  if (mediaType) return { kind: 'image', name, mediaType, base64: bytes.toString('base64') };
  if (!isUtf8(bytes)) {
    throw new MeanwhileError('invalid_argument', `${name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.`);
  }
  // UTF-16 and many binary files are valid UTF-8 too, and only their NULs give them away.
  if (bytes.includes(0)) {
    throw new MeanwhileError('invalid_argument', `${name} holds a NUL byte, so it is not taken for UTF-8 text.`);
  }
  return { kind: 'text', name, mediaType: 'text/plain', text: new TextDecoder().decode(bytes) };
}
