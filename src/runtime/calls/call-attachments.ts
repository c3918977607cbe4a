import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { Attachment, StoredAttachment } from '../../boxes/attachment.js';
import { readFileData, readPdf, type UnreadPdf } from '../../tools/attachment.js';
import type { Limits } from '../limits.js';

/** The files that one run of a tool has attached, in their order. */
export class CallAttachments {
  readonly #limits: Limits;
  readonly #files: (StoredAttachment | UnreadPdf)[] = [];
  #bytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get isEmpty(): boolean {
    return this.#files.length === 0;
  }

  add(attachment: Attachment): void {
    const limits = this.#limits;
    const over = (limit: 'attachments' | 'resultBytes') =>
      new MeanwhileError('limit_exceeded', `A result is over the limit ${limit} of ${limits[limit]}.`);
    if (this.#files.length === limits.attachments) throw over('attachments');
    const file = readFileData(attachment, limits.attachmentBytes);
    const bytes = this.#bytes + Buffer.byteLength(attachment.data);
    if (bytes > limits.resultBytes) throw over('resultBytes');
    this.#bytes = bytes;
    this.#files.push(file);
  }

  /** The files as history holds them. It waits only if there is a PDF, and never rejects. */
  read(signal: AbortSignal): StoredAttachment[] | Promise<StoredAttachment[]> {
    const files = [...this.#files];
    return files.every((file) => file.kind !== 'pdf') ? files : this.#withPdfsRead(files, signal);
  }

  async #withPdfsRead(files: readonly (StoredAttachment | UnreadPdf)[], signal: AbortSignal) {
    const { resultChars } = this.#limits;
    const limit = `the limit resultChars of ${resultChars}`;
    const read: StoredAttachment[] = [];
    let room = resultChars;
    for (const file of files) {
      if (file.kind !== 'pdf') {
        read.push(file);
        continue;
      }
      // The tool has done its work by now, so a bad PDF must not make the call look failed.
      const stored = await readPdf(file, { maxChars: room, limit, signal }).catch((error) => ({
        kind: 'text' as const,
        name: file.name,
        mediaType: 'text/plain',
        text: `(Not read. ${messageOf(error)})`,
      }));
      room -= stored.text.length;
      read.push(stored);
    }
    return read;
  }
}
