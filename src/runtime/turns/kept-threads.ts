import type { Clock } from '../clock.js';
import type { ModelThread } from './thread.js';

/** A loaded thread costs Codex most of a megabyte. */
const MAX_KEPT = 200;
/** It also holds its pictures. */
const MAX_PICTURE_BYTES = 200_000_000;

/**
 * The threads of conversations that were unloaded for being idle or parked. The provider's prompt cache belongs to the thread, so
 * a conversation that comes back to its old thread does not pay for its whole history again.
 */
export class KeptThreads {
  readonly #clock: Clock;
  /** By incarnation, oldest first. Each thread has read the first `boxCount` boxes. */
  readonly #kept = new Map<string, { thread: ModelThread; boxCount: number; cancelExpiry(): void }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  keep(incarnation: string, thread: ModelThread, boxCount: number, keepMs: number): void {
    this.drop(incarnation);
    if (keepMs <= 0) return void thread.close();
    const cancelExpiry = this.#clock.after(keepMs, () => this.drop(incarnation));
    this.#kept.set(incarnation, { thread, boxCount, cancelExpiry });
    const [oldest = incarnation] = this.#kept.keys();
    if (this.#kept.size > MAX_KEPT) this.drop(oldest);
    if (thread.pictureBytes > 0) this.#dropOlderPictures();
  }

  /** The conversation's thread, unless another process has changed the conversation since. */
  take(incarnation: string, boxCount: number): ModelThread | undefined {
    const entry = this.#kept.get(incarnation);
    if (entry?.boxCount !== boxCount) return void this.drop(incarnation);
    entry.cancelExpiry();
    this.#kept.delete(incarnation);
    return entry.thread;
  }

  drop(incarnation: string): void {
    const entry = this.#kept.get(incarnation);
    this.#kept.delete(incarnation);
    entry?.cancelExpiry();
    void entry?.thread.close();
  }

  close(): void {
    for (const incarnation of this.#kept.keys()) this.drop(incarnation);
  }

  #dropOlderPictures(): void {
    let bytes = 0;
    for (const [incarnation, { thread }] of [...this.#kept].reverse()) {
      bytes += thread.pictureBytes;
      if (thread.pictureBytes > 0 && bytes > MAX_PICTURE_BYTES) this.drop(incarnation);
    }
  }
}
