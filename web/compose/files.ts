import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { Attachment } from '../../src/boxes/attachment.js';
import { checkFileName, isPdf, PDF_TYPE, textOfFile } from '../../src/boxes/file-contents.js';
import { wholeImageType } from '../../src/boxes/pictures.js';
import { newKey } from '../../src/client/arguments.js';
import type { About } from '../../src/interface/about.js';
import { crc32 } from './crc32.js';

type Limits = About['limits'];

const MB = 2 ** 20;
/** Base64 takes four bytes for every three. */
const BASE64 = 4 / 3;
/** More than the JSON around a message, or around a file, takes. */
const JSON_BYTES = 100;

export interface ChosenFile {
  readonly id: string;
  readonly name: string;
  /** A copy, so the file on disk may change or go. Only an image or a PDF has a type, which is read from its bytes. */
  readonly blob: Blob;
  /** What it adds to a message's text, and to the request that sends it. */
  readonly chars: number;
  readonly bodyBytes: number;
}

export interface Draft {
  readonly text: string;
  readonly files: readonly ChosenFile[];
}

/** Throws, naming the file, if the server would refuse it in any message. Only the server looks into a PDF. */
export async function readChosen(file: File, limits: Limits): Promise<ChosenFile> {
  const { name, size } = file;
  checkFileName(name);
  if (size > limits.attachmentBytes) {
    const limit = megabytes(limits.attachmentBytes, 'floor');
    throw new Error(`${name} is ${megabytes(size, 'ceil')}, and the limit for a file is ${limit}.`);
  }
  const bytes = await bytesOf(name, file);
  const type = isPdf(bytes) ? PDF_TYPE : wholeImageType(bytes, name, crc32);
  const text = type ? '' : textOf(name, bytes);
  const bodyBytes = jsonBytes(name) + (type ? Math.ceil(bytes.length * BASE64) : jsonBytes(text));
  return { id: newKey(), name, blob: new Blob([bytes], { type }), chars: text.length, bodyBytes };
}

/** The limit that a message is over, as words that follow "The message has". */
export function excessOf({ text, files }: Draft, limits: Limits): string | undefined {
  if (files.length > limits.attachments) return `${files.length} files, and the limit is ${limits.attachments}`;
  const chars = files.reduce((sum, file) => sum + file.chars, text.length);
  if (chars > limits.messageChars) {
    const [has, limit] = [chars, limits.messageChars].map((count) => count.toLocaleString('en'));
    return `${has} characters of text, and the limit is ${limit} (about ${megabytes(limits.messageChars, 'floor', 2)})`;
  }
  const body = files.reduce((sum, file) => sum + file.bodyBytes, jsonBytes(text));
  if (body <= limits.bodyBytes) return undefined;
  // Users know the sizes of their files, and not those of the encoded ones.
  return `${megabytes(body / BASE64, 'ceil')} in all, and the limit is ${megabytes(limits.bodyBytes / BASE64, 'floor')}`;
}

/** A text file is sent as a string, which is stored exactly. Bytes would lose their byte order mark. */
export async function attachmentOf({ name, blob }: ChosenFile): Promise<Attachment> {
  const bytes = await bytesOf(name, blob);
  return { name, data: blob.type ? bytes : textOf(name, bytes) };
}

/** It keeps a UTF-8 byte order mark, so that the file is saved again as it was chosen. */
function textOf(name: string, bytes: Uint8Array): string {
  const text = textOfFile({ getBOMEncoding, legacyHookDecode }, bytes, name);
  return getBOMEncoding(bytes) === 'utf-8' ? `\uFEFF${text}` : text;
}

export async function bytesOf(name: string, blob: Blob): Promise<Uint8Array<ArrayBuffer>> {
  try {
    return new Uint8Array(await blob.arrayBuffer());
  } catch {
    throw new Error(`${name} cannot be read as a file.`);
  }
}

/** What a text adds to a request, with room for the JSON around it. */
export function jsonBytes(text: string): number {
  return new TextEncoder().encode(JSON.stringify(text)).length + JSON_BYTES;
}

/** A size rounds up and a limit down, so that the two never read the same. */
export function megabytes(bytes: number, roundingMode: 'ceil' | 'floor', maximumSignificantDigits = 3): string {
  return `${(bytes / MB).toLocaleString('en', { maximumSignificantDigits, roundingMode })} MB`;
}
