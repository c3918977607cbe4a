import { createHash } from 'node:crypto';
import type { PictureRecord } from '../local/picture-record.js';

/** The digests of the pictures that are new in one request, and of those that are left out of it. */
interface NewPictures {
  readonly sent: string[];
  readonly leftOut: string[];
}

/** Tells a model's record how the pictures in a thread's requests have fared. */
export class ThreadPictures {
  readonly #record: PictureRecord;
  #current: NewPictures = { sent: [], leftOut: [] };
  /** Input that is sent during a response reaches the server only with the next request. */
  #next: NewPictures = { sent: [], leftOut: [] };

  constructor(record: PictureRecord) {
    this.#record = record;
  }

  /** Notes a picture of the input, and returns whether it may be sent. */
  admit(image: string, duringResponse: boolean): boolean {
    const digest = createHash('sha256').update(image).digest('base64');
    const refused = this.#record.isRefused(digest);
    const { sent, leftOut } = duringResponse ? this.#next : this.#current;
    (refused ? leftOut : sent).push(digest);
    return !refused;
  }

  responseEnded(): void {
    for (const digest of this.#current.sent) this.#record.accepted(digest);
    this.#current = this.#next;
    this.#next = { sent: [], leftOut: [] };
  }

  failedWithoutReason(): void {
    const { sent, leftOut } = this.#current;
    for (const digest of sent) this.#record.suspected(digest);
    if (sent.length === 0) for (const digest of leftOut) this.#record.cleared(digest);
  }

  /** Blames the request's new pictures for an error that is about pictures. Returns whether it had any. */
  blame(): boolean {
    const { sent } = this.#current;
    this.#record.refused(sent);
    return sent.length > 0;
  }
}
