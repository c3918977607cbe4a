import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { Attachment } from '../../index.js';
import { LimitsSchema } from '../../runtime/limits.js';
import { readFileData, readPdf } from '../../tools/attachment.js';
import { decodeText } from '../../tools/files/text-file.js';
import { usageError } from '../output/report.js';

/** Far above any message that would be taken, so that an endless pipe is refused and not read into memory. */
const MAX_PIPED_BYTES = 4 << 20;

/** What is piped in, or nothing at a terminal. */
export async function pipedText(): Promise<string> {
  if (process.stdin.isTTY) return '';
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_PIPED_BYTES)
      throw new MeanwhileError('limit_exceeded', 'The piped input is over the limit messageChars.');
    chunks.push(chunk);
  }
  return size === 0 ? '' : decodeText(Buffer.concat(chunks), 'The piped input');
}

/** Checks the file now, so that a bad one is refused before a conversation is made or a message typed. */
export async function readAttachmentFile(path: string): Promise<Attachment> {
  const { attachmentBytes, messageChars } = LimitsSchema.parse({});
  // One byte past the limit is enough to refuse it.
  const data = await buffer(createReadStream(path, { end: attachmentBytes })).catch((cause) => {
    throw usageError(`${path} cannot be attached: ${messageOf(cause)}`, cause);
  });
  const attachment = { name: basename(path), data };
  const file = readFileData(attachment, attachmentBytes);
  const limit = `the limit messageChars of ${messageChars}`;
  if (file.kind === 'pdf') await readPdf(file, { maxChars: messageChars, limit });
  return attachment;
}
