import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { ActivityFilter, ActivityItem } from '../../interface/activity.js';
import type { Bookmark } from '../../store/activity.js';
import { Name, parseArgument } from '../arguments.js';
import { pause, within } from '../clock.js';
import type { Environment } from '../environment.js';
import { CloseArguments, type CloseOptions } from '../options.js';
import type { ActivityFeed } from './activity-feed.js';
import { cursorOf, type Place } from './cursor.js';
import { type Filter, FilterArguments } from './filter.js';

/** If it throws, it is given the same item again later. `signal` aborts when a close will wait for it no longer. */
export type ActivityHandler = (item: ActivityItem, options: { readonly signal: AbortSignal }) => unknown;

export interface SubscribeOptions extends Omit<ActivityFilter, 'after'> {
  /** Where a name that is new starts. Defaults to the oldest item. */
  readonly after?: 'now';
  /**
   * Told of each failure of the handler or the store, which is tried again. It is also told with `cursor_expired` or
   * `store_damaged` when items are lost to their age or to damage, and the subscription goes on without them.
   */
  readonly onError?: (error: unknown) => void;
}

export interface Subscription {
  /** Gives the handler no more items, and gives it `drainMs` to finish the one that it has. Its place stays stored. */
  close(options?: CloseOptions): Promise<void>;
}

/** How often a process asks for a name that another has, and the first delay after a failure. */
const RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;

const Callable = z.custom<never>((value) => typeof value === 'function', 'expected a function');
const SubscribeArguments = FilterArguments.extend({ after: z.literal('now').optional(), onError: Callable.optional() });

/** The named readers of one runtime. */
export class Subscriptions {
  readonly #env: Environment;
  readonly #feed: ActivityFeed;
  readonly #open = new Map<string, Delivery>();

  constructor(env: Environment, feed: ActivityFeed) {
    this.#env = env;
    this.#feed = feed;
  }

  add(name: string, handler: ActivityHandler, options: SubscribeOptions): Subscription {
    parseArgument('name', Name, name);
    parseArgument('handler', Callable, handler);
    const filter = this.#feed.filterOf(parseArgument('options', SubscribeArguments, options));
    if (this.#open.has(name))
      throw new MeanwhileError(
        'already_exists',
        `This runtime has a subscription named ${JSON.stringify(name)} already.`,
      );
    const delivery = new Delivery(this.#env, this.#feed, { ...options, name, handler, filter });
    this.#open.set(name, delivery);
    void delivery.done.then(() => this.#open.delete(name));
    return { close: async (given = {}) => delivery.stop(parseArgument('options', CloseArguments, given).drainMs) };
  }

  async close(drainMs: number): Promise<void> {
    await Promise.all([...this.#open.values()].map((delivery) => delivery.stop(drainMs)));
  }
}

interface Setup extends Pick<SubscribeOptions, 'after' | 'onError'> {
  readonly name: string;
  readonly handler: ActivityHandler;
  readonly filter: Filter;
}

/** Gives each item to a handler, and stores its place afterwards. So a crash can repeat one item, and loses none. */
class Delivery {
  readonly done: Promise<void>;
  readonly #env: Environment;
  readonly #feed: ActivityFeed;
  readonly #setup: Setup;
  readonly #stopping = new AbortController();
  /** Gives up on the handler's present call. */
  #abandon: AbortController | undefined;
  #failures = 0;

  constructor(env: Environment, feed: ActivityFeed, setup: Setup) {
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
        await this.#feed.pruner.pruneIfDue();
        first ??= (await this.#feed.ends())[this.#setup.after ?? 'oldest'].position;
        bookmark = await store.activity.claim(this.#setup.name, first);
        if (bookmark) await this.#deliverFrom(bookmark);
        this.#failures = 0;
      } catch (error) {
        if (signal.aborted) break;
        this.#failures += 1;
        this.#report(error, 'activity not delivered, retrying');
      }
      const delay = Math.min(RETRY_MS * 2 ** Math.max(0, this.#failures - 1), MAX_RETRY_MS);
      if (!signal.aborted) await pause(clock, delay, signal);
    }
    // If this cannot be written, the name is free once this process has gone.
    await bookmark?.release().catch(() => undefined);
  }

  /** Returns when it is stopped, or when the name has passed to another process. */
  async #deliverFrom(bookmark: Bookmark): Promise<void> {
    const { signal } = this.#stopping;
    const { filter } = this.#setup;
    // A bookmark is restored together with the feed, so it holds whatever ID that has.
    let place: Place = { ...(await this.#feed.ends()).now, position: bookmark.position };
    while (!signal.aborted) {
      const { items, next, more, refusal } = await this.#feed.batch(place, filter);
      if (refusal?.code === 'cursor_foreign') return;
      if (refusal) this.#report(refusal, 'activity lost');
      for (const { position, item } of items) {
        if (signal.aborted) return;
        if (item) await this.#handle({ cursor: cursorOf({ ...next, position }), ...item });
        else this.#report(new MeanwhileError('store_damaged', 'An item is not as it was written.'), 'activity lost');
        if (!(await bookmark.move(position))) return;
        this.#failures = 0;
      }
      if (refusal && !(await bookmark.move(next.position))) return;
      place = more ? next : await this.#feed.waiting.wait(next, filter, signal);
    }
  }

  #handle(item: ActivityItem): Promise<unknown> {
    this.#abandon = new AbortController();
    const { signal } = this.#abandon;
    return new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      Promise.resolve(this.#setup.handler(item, { signal })).then(resolve, reject);
    }).finally(() => {
      this.#abandon = undefined;
    });
  }

  #report(error: unknown, message: string): void {
    const { name, onError } = this.#setup;
    this.#env.logger?.warn(
      { subscription: name, code: error instanceof MeanwhileError ? error.code : undefined },
      message,
    );
    // A failure to report a failure must not end the deliveries.
    (async () => onError?.(error))().catch(() => undefined);
  }
}
