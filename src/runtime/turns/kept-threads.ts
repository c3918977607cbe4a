import type { ToolCallId } from '../../boxes/call-id.js';
import type { Thread, ThreadOptions } from '../../codex/provider.js';
import type { Clock } from '../clock.js';

/** A loaded thread costs Codex most of a megabyte. */
const MAX_KEPT = 200;
/** It also holds its pictures. */
const MAX_PICTURE_BYTES = 200_000_000;

/** What a thread is started with. When any of it changes, the thread is replaced. */
export type ThreadSetup = Omit<ThreadOptions, 'tools'>;

/** A native thread between turns, which has read the first `boxCount` boxes of its conversation. */
export interface KeptThread {
  readonly native: Thread;
  readonly setup: ThreadSetup;
  readonly tokens: number;
  readonly pictureBytes: number;
  /** The calls that it has been told await approval. */
  readonly announced: ReadonlySet<ToolCallId>;
  readonly boxCount: number;
}

/**
 * The threads of conversations that were unloaded for being idle or parked. The provider's prompt cache belongs to the thread, so
 * a conversation that comes back to its old thread does not pay for its whole history again.
 */
export class KeptThreads {
  readonly #clock: Clock;
  /** By conversation ID, oldest first. */
  readonly #kept = new Map<string, { session: string; thread: KeptThread; cancelExpiry(): void }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  keep(id: string, session: string, thread: KeptThread, keepMs: number): void {
    this.drop(id);
    if (keepMs <= 0) return void thread.native.close();
    this.#kept.set(id, { session, thread, cancelExpiry: this.#clock.after(keepMs, () => this.drop(id)) });
    const [oldest = id] = this.#kept.keys();
    if (this.#kept.size > MAX_KEPT) this.drop(oldest);
    if (thread.pictureBytes > 0) this.#dropOlderPictures();
  }

  /** The conversation's thread, unless another process has changed the conversation since. */
  take(id: string, session: string, boxCount: number): KeptThread | undefined {
    const entry = this.#kept.get(id);
    if (entry?.session !== session || entry.thread.boxCount !== boxCount) return void this.drop(id);
    entry.cancelExpiry();
    this.#kept.delete(id);
    return entry.thread;
  }

  drop(id: string): void {
    const entry = this.#kept.get(id);
    this.#kept.delete(id);
    entry?.cancelExpiry();
    void entry?.thread.native.close();
  }

  close(): void {
    for (const id of this.#kept.keys()) this.drop(id);
  }

  #dropOlderPictures(): void {
    let bytes = 0;
    for (const [id, { thread }] of [...this.#kept].reverse()) {
      bytes += thread.pictureBytes;
      if (thread.pictureBytes > 0 && bytes > MAX_PICTURE_BYTES) this.drop(id);
    }
  }
}
