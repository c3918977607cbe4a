import pLimit, { type LimitFunction } from 'p-limit';

/** Runs the work of each key in order, one piece at a time. It holds nothing for a key that has no work. */
export class KeyedQueue {
  readonly #queues = new Map<string, { readonly inOrder: LimitFunction; count: number }>();

  has(key: string): boolean {
    return this.#queues.has(key);
  }

  async run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const queue = this.#queues.get(key) ?? { inOrder: pLimit(1), count: 0 };
    this.#queues.set(key, queue);
    queue.count += 1;
    try {
      return await queue.inOrder(work);
    } finally {
      queue.count -= 1;
      if (queue.count === 0) this.#queues.delete(key);
    }
  }

  /** Resolves once the work that the key has now is done. */
  done(key: string): Promise<void> | undefined {
    return this.#queues.get(key)?.inOrder(() => {});
  }
}
