import type { Environment } from '../environment.js';
import { KEPT_DAYS } from './cursor.js';

const HOUR_MS = 3_600_000;
const KEPT_MS = KEPT_DAYS * 24 * HOUR_MS;

/** Drops old items while the store is in use. It has no timer, so a process that is idle does nothing. */
export class Pruner {
  readonly #env: Pick<Environment, 'store' | 'clock'>;
  readonly #closed: AbortSignal;
  #prunedAt = Number.NEGATIVE_INFINITY;
  #firstBatch = Promise.resolve(false);
  #rest = Promise.resolve();

  constructor(env: Pick<Environment, 'store' | 'clock'>, closed: AbortSignal) {
    this.#env = env;
    this.#closed = closed;
  }

  /** Prunes at most once an hour. Resolves after the first batch, and never rejects. */
  async pruneIfDue(): Promise<void> {
    const now = this.#env.clock.now();
    if (Math.abs(now - this.#prunedAt) >= HOUR_MS) {
      this.#prunedAt = now;
      this.#firstBatch = this.#pruneBatch(now - KEPT_MS);
      this.#rest = this.#firstBatch.then(async (hasMore) => {
        while (hasMore) hasMore = await this.#pruneBatch(now - KEPT_MS);
      });
    }
    await this.#firstBatch;
  }

  /** Like `pruneIfDue`, but resolves after the last batch. */
  async finish(): Promise<void> {
    await this.pruneIfDue();
    await this.#rest;
  }

  async #pruneBatch(before: number): Promise<boolean> {
    // After a failure the items stay for another hour, which harms nobody.
    return !this.#closed.aborted && this.#env.store.activity.prune(before).catch(() => false);
  }
}
