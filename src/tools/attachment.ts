import { crc32 } from 'node:zlib';
import { MeanwhileError } from '../base/errors.js';
import type { Attachment, StoredAttachment } from '../boxes/attachment.js';
import { checkFileName, isPdf, PDF_TYPE } from '../boxes/file-contents.js';
import { wholeImageType } from '../boxes/pictures.js';
import type { PdfOptions } from './files/pdf.js';
import { decodeText } from './files/text-file.js';

export type { Attachment };

/** A PDF whose text has yet to be read. */
export interface UnreadPdf {
  readonly kind: 'pdf';
  readonly name: string;
  /** A copy, since the caller may use its own again meanwhile. */
  readonly bytes: Uint8Array;
}

/** Checks an attachment, and reads what can be read at once. */
export function readFileData(attachment: Attachment, maxBytes: number): StoredAttachment | UnreadPdf {
  const { name, data } = attachment ?? {};
  checkFileName(name);
  if (typeof data !== 'string' && !(data instanceof Uint8Array)) {
    throw new MeanwhileError('invalid_argument', `The data of ${name} must be a string or a Uint8Array.`);
  }
  if (Buffer.byteLength(data) > maxBytes) {
    throw new MeanwhileError('limit_exceeded', `${name} is larger than the limit attachmentBytes of ${maxBytes}.`);
  }
  if (typeof data === 'string') return { kind: 'text', name, mediaType: 'text/plain', text: data };
  if (isPdf(data)) return { kind: 'pdf', name, bytes: new Uint8Array(data) };

  const bytes = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  const mediaType = wholeImageType(bytes, name, crc32);
  if (mediaType) return { kind: 'image', name, mediaType, base64: bytes.toString('base64') };
  return { kind: 'text', name, mediaType: 'text/plain', text: decodeText(bytes, name) };
}

/** History holds a PDF as its text. */
export async function readPdf({ name, bytes }: UnreadPdf, options: Omit<PdfOptions, 'subject'>) {
  const { pdfText } = await import('./files/pdf.js');
  const text = await pdfText(bytes, { ...options, subject: name });
  return { kind: 'text', name, mediaType: PDF_TYPE, text } as const satisfies StoredAttachment;
}
