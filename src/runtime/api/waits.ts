import { cancelledWait, MeanwhileError } from '../../base/errors.js';
import type { Snapshot } from '../../domain/overview.js';
import type { Feed, Watcher } from '../events/feed.js';
import type { Router } from '../routing/router.js';

/** The pending `settled` and `ask` calls of one handle. While one waits, this runtime takes up the conversation's work. */
export class Waits {
  readonly #router: Router;
  readonly #feed: Feed;
  readonly #enders = new Set<(reason: Error) => void>();
  /** How many closes of the handle are under way. */
  #closing = 0;

  constructor(router: Router, feed: Feed) {
    this.#router = router;
    this.#feed = feed;
  }

  /** Resolves with the conversation's snapshot once it is quiet, or as soon as `isEnough` holds. */
  async until(signal: AbortSignal | undefined, isEnough = (_snapshot: Snapshot) => false): Promise<Snapshot> {
    const feed = this.#feed;
    if (feed.ended) throw feed.ended;
    let closed: Error | undefined;
    let check: Watcher = () => {};
    let unwatch = () => {};
    const onClosed = (reason: Error) => {
      closed = reason;
      check([]);
    };
    const onAbort = () => onClosed(cancelledWait(signal));
    if (signal?.aborted) throw cancelledWait(signal);
    signal?.addEventListener('abort', onAbort);
    this.#enders.add(onClosed);
    try {
      if (!feed.fault) await this.#router.catchUp(feed);
      return await new Promise<Snapshot>((resolve, reject) => {
        check = (_events, end = closed) => {
          // Set each time, as another handle's `close` must not leave this wait hanging.
          if (!end && !this.#closing) this.#router.follow(feed);
          const { state, stall } = feed.statusFields();
          if (state === 'quiet' || isEnough(feed.snapshot)) resolve(feed.snapshot);
          else if (stall) reject(new MeanwhileError(stall.code, stall.message));
          else if (end) reject(end);
        };
        unwatch = feed.watch(check);
        check([]);
      });
    } finally {
      unwatch();
      signal?.removeEventListener('abort', onAbort);
      this.#enders.delete(onClosed);
    }
  }

  /** Runs `close`, and then rejects the waits that began before it. They would wait for ever for the work that it has paused. */
  async endAfter(close: () => Promise<void>): Promise<void> {
    const enders = [...this.#enders];
    this.#closing += 1;
    await close();
    this.#closing -= 1;
    for (const end of enders) end(new MeanwhileError('closed', 'The conversation was closed.'));
  }
}
