import type { ActivityRead } from '../../store/activity.js';
import { coalesced } from '../coalesced.js';
import type { Environment } from '../environment.js';
import { type Place, refusalOf } from './cursor.js';
import { Filter } from './filter.js';

/** The store's word of a new item can be lost. */
const POLL_MS = 1000;
const ITEMS_PER_READ = 500;

interface Waiter {
  position: number;
  readonly feedId: string | undefined;
  readonly filter: Filter;
  wake(): void;
}

/** The readers that have reached the end of the feed. They share one read of each new item, which wakes only those that want it. */
export class WaitingReaders {
  readonly #env: Pick<Environment, 'store' | 'clock'>;
  readonly #waiters = new Set<Waiter>();
  readonly #look = coalesced(() => this.#lookOnce());
  #stopWatching: (() => void) | undefined;

  constructor(env: Pick<Environment, 'store' | 'clock'>) {
    this.#env = env;
  }

  /** Resolves when it is worth reading again, or when `signal` aborts. Nothing that `filter` matches is before the new place. */
  wait(place: Place, filter: Filter, signal: AbortSignal): Promise<Place> {
    if (signal.aborted) return Promise.resolve(place);
    return new Promise((resolve) => {
      const wake = () => {
        signal.removeEventListener('abort', wake);
        this.#remove(waiter);
        resolve({ ...place, position: waiter.position });
      };
      const waiter: Waiter = { position: place.position, feedId: place.feedId, filter, wake };
      signal.addEventListener('abort', wake);
      this.#waiters.add(waiter);
      this.#stopWatching ??= this.#watch();
      // An item can have come since its own read.
      void this.#look();
    });
  }

  #remove(waiter: Waiter): void {
    this.#waiters.delete(waiter);
    if (this.#waiters.size > 0) return;
    this.#stopWatching?.();
    this.#stopWatching = undefined;
  }

  #watch(): () => void {
    const { store, clock } = this.#env;
    // A program that only reads the feed has nothing else to keep it alive.
    const schedule = () => clock.after(POLL_MS, poll, { keepAlive: true });
    const poll = () => {
      cancel = schedule();
      void this.#look();
    };
    let cancel = schedule();
    const unwatch = store.activity.watch(() => void this.#look());
    return () => {
      cancel();
      unwatch();
    };
  }

  async #lookOnce(): Promise<void> {
    const waiters = [...this.#waiters];
    if (waiters.length === 0) return;
    const after = waiters.reduce((least, { position }) => Math.min(least, position), Number.POSITIVE_INFINITY);
    // A read that fails is made again at the next poll.
    const read = await this.#env.store.activity.read(Filter.ALL.query(after, ITEMS_PER_READ)).catch(() => undefined);
    if (!read) return;
    for (const waiter of waiters) {
      if (hasNewsFor(waiter, read)) waiter.wake();
      else waiter.position = Math.max(waiter.position, read.through);
    }
    if (read.through < read.last) void this.#look();
  }
}

function hasNewsFor(waiter: Waiter, read: ActivityRead): boolean {
  if (waiter.feedId === undefined || refusalOf(waiter, read)) return true;
  return read.items.some((each) => each.position > waiter.position && waiter.filter.matches(each));
}
