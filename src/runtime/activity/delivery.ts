import { MeanwhileError } from '../../base/errors.js';
import { type ActivityRecord, subjectOf } from '../../domain/activity.js';
import type { ActivityItem } from '../../interface/activity.js';
import type { Bookmark } from '../../store/activity.js';
import { pause, within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { ActivityFeed, Batch } from './activity-feed.js';
import { cursorOf } from './cursor.js';
import type { Filter } from './filter.js';
import { Progress, retryDelay } from './progress.js';

/**
 * Takes one item of a subscription. `signal` aborts when the runtime no longer waits for the handler.
 *
 * A handler that throws or times out gets the same item again after a second, and then after twice as long each time,
 * up to a minute. The failing item holds back only the later items of its own conversation or schedule, until the
 * handler takes it or it is 30 days old. While the items of 100 conversations are failing, the handler counts as down
 * and all other items wait too. No conversation ever waits for a handler.
 */
export type ActivityHandler = (item: ActivityItem, options: { readonly signal: AbortSignal }) => unknown;

export interface DeliverySetup {
  readonly name: string;
  readonly handler: ActivityHandler;
  readonly filter: Filter;
  readonly timeoutMs: number;
  readonly after?: 'now';
  readonly onError?: (error: unknown) => void;
}

const NOT_DELIVERED = 'activity not delivered, retrying';
const LOST = 'activity lost';

/**
 * Gives each item to a handler, and stores its place afterwards. So a crash can repeat one item, and loses none. An item
 * that fails holds back only the later items of its own subject.
 */
export class Delivery {
  readonly done: Promise<void>;
  readonly #env: Environment;
  readonly #feed: ActivityFeed;
  readonly #setup: DeliverySetup;
  readonly #stopping = new AbortController();
  /** Gives up on the handler's present call. */
  #abandon: AbortController | undefined;
  #feedId: string | undefined;
  #storeFailures = 0;

  constructor(env: Environment, feed: ActivityFeed, setup: DeliverySetup) {
    this.#env = env;
    this.#feed = feed;
    this.#setup = setup;
    this.done = this.#run();
  }

  async stop(drainMs: number): Promise<void> {
    this.#stopping.abort();
    await within(this.#env.clock, drainMs, this.done);
    this.#abandon?.abort(new MeanwhileError('closed', 'The subscription was closed.'));
    await this.done;
  }

  async #run(): Promise<void> {
    const { store, clock } = this.#env;
    const { signal } = this.#stopping;
    let first: number | undefined;
    let bookmark: Bookmark | undefined;
    while (!signal.aborted) {
      try {
        first ??= (await (this.#setup.after ? this.#feed.now() : this.#feed.oldest())).position;
        bookmark = await store.activity.claim(this.#setup.name, first);
        if (bookmark) await this.#deliverFrom(new Progress(bookmark, clock));
        this.#storeFailures = 0;
      } catch (error) {
        if (signal.aborted) break;
        this.#storeFailures += 1;
        this.#report(error, NOT_DELIVERED);
      }
      if (!signal.aborted) await pause(clock, retryDelay(this.#storeFailures), signal);
    }
    // If this cannot be written, the name is free once this process has gone.
    await bookmark?.release().catch(() => undefined);
  }

  /** Retries and new items take turns, so that neither keeps the other waiting. */
  async #deliverFrom(progress: Progress): Promise<void> {
    // A bookmark is restored together with the feed, so it holds whatever ID that has.
    this.#feedId = (await this.#feed.now()).feedId;
    while (this.#goesOn(progress)) {
      const retry = progress.nextRetry();
      if (retry?.inMs === 0) await this.#catchUp(progress, retry.subject, retry.position);
      const hasMore = this.#goesOn(progress) && !progress.isFull && (await this.#deliverNew(progress));
      if (!hasMore && this.#goesOn(progress)) await this.#wait(progress);
    }
  }

  #goesOn({ isOurs }: Progress): boolean {
    return isOurs && !this.#stopping.signal.aborted;
  }

  /** Delivers one batch. Returns whether another follows it. */
  async #deliverNew(progress: Progress): Promise<boolean> {
    const { items, next, more, refusal } = await this.#read(progress, progress.position);
    for (const { position, item } of items) {
      if (!this.#goesOn(progress) || progress.isFull) return false;
      progress.position = position;
      if (!item) this.#report(new MeanwhileError('store_damaged', 'An item is not as it was written.'), LOST);
      else if (progress.isBehind(subjectOf(item))) continue;
      else if (!(await this.#give(item, position))) progress.failed(subjectOf(item), position);
      await this.#save(progress);
    }
    progress.position = next.position;
    if (refusal && progress.isOurs) await this.#save(progress);
    return more;
  }

  /** Delivers what one batch holds of a subject that is behind, up to its first failure. */
  async #catchUp(progress: Progress, subject: string, from: number): Promise<void> {
    const { items, next } = await this.#read(progress, from);
    for (const { position, item } of items) {
      if (!this.#goesOn(progress) || !progress.isBehind(subject)) return;
      if (position > progress.position) break;
      if (!item || subjectOf(item) !== subject) continue;
      const isTaken = await this.#give(item, position);
      if (isTaken) progress.caughtUp(subject, position);
      else progress.failed(subject, position);
      await this.#save(progress);
      if (!isTaken) return;
    }
    if (!progress.isOurs || !progress.isBehind(subject)) return;
    progress.caughtUp(subject, next.position);
    await this.#save(progress);
  }

  async #read(progress: Progress, position: number): Promise<Batch> {
    const batch = await this.#feed.batch({ feedId: this.#feedId, position }, this.#setup.filter);
    // A restore has freed the name, and put its place back.
    if (batch.refusal?.code === 'cursor_foreign') progress.isOurs = false;
    else if (batch.refusal) this.#report(batch.refusal, LOST);
    return batch;
  }

  async #save(progress: Progress): Promise<void> {
    await progress.save();
    this.#storeFailures = 0;
  }

  /** Resolves when there is a new item to deliver, or a retry is due. */
  async #wait(progress: Progress): Promise<void> {
    const { clock } = this.#env;
    const { signal } = this.#stopping;
    const retry = progress.nextRetry();
    if (retry?.inMs === 0) return;
    if (retry && progress.isFull) return pause(clock, retry.inMs, signal);
    const over = new AbortController();
    const end = () => over.abort();
    const cancel = retry && clock.after(retry.inMs, end);
    signal.addEventListener('abort', end, { signal: over.signal });
    const place = { feedId: this.#feedId, position: progress.position };
    progress.position = (await this.#feed.waiting.wait(place, this.#setup.filter, over.signal)).position;
    cancel?.();
    end();
  }

  /** Returns whether the handler has taken the item. Throws if a close has given up on it. */
  async #give(item: ActivityRecord, position: number): Promise<boolean> {
    const { handler, timeoutMs } = this.#setup;
    const abandon = new AbortController();
    const { signal } = abandon;
    this.#abandon = abandon;
    const cancel = this.#env.clock.after(timeoutMs, () =>
      abandon.abort(new Error(`The handler took longer than its timeoutMs of ${timeoutMs}.`)),
    );
    try {
      await new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        const cursor = cursorOf({ feedId: this.#feedId, position });
        Promise.resolve(handler({ cursor, ...item }, { signal })).then(resolve, reject);
      });
      return true;
    } catch (error) {
      this.#stopping.signal.throwIfAborted();
      this.#report(error, NOT_DELIVERED, item.id);
      return false;
    } finally {
      cancel();
      this.#abandon = undefined;
    }
  }

  #report(error: unknown, message: string, item?: string): void {
    const { name, onError } = this.#setup;
    const code = error instanceof MeanwhileError ? error.code : undefined;
    this.#env.logger?.warn({ subscription: name, item, code }, message);
    // A failure to report a failure must not end the deliveries.
    (async () => onError?.(error))().catch(() => undefined);
  }
}
