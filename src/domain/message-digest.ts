import { createHash } from 'node:crypto';
import type { NewBox } from '../boxes/box.js';

/**
 * Tells a repeated message from another one with the same key. Digests are stored, so what goes into them is a part of
 * the storage format: the JSON of a list with a triple for the message, without its ID, and for each attachment.
 */
export class MessageDigest {
  readonly #hash = createHash('sha256');

  constructor({ type, contents }: NewBox) {
    this.#hash.update('[').update(JSON.stringify([type, contents, '']));
  }

  /** Takes an attachment that has its file inside. */
  add({ type, contents, hiddenContents }: NewBox): void {
    this.#hash.update(',').update(JSON.stringify([type, contents, hiddenContents]));
  }

  finish(): string {
    return this.#hash.update(']').digest('hex');
  }
}
