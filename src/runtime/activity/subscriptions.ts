import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { ActivityFilter } from '../../interface/activity.js';
import { Name, parseArgument } from '../arguments.js';
import type { Environment } from '../environment.js';
import { CloseArguments, type CloseOptions } from '../options.js';
import type { ActivityFeed } from './activity-feed.js';
import { type ActivityHandler, Delivery } from './delivery.js';
import { FilterArguments } from './filter.js';

/** The filters and settings of a subscription to the activity feed. */
export interface SubscribeOptions extends Omit<ActivityFilter, 'after'> {
  /** With `now`, a new name starts with what happens next. By default, a new name starts at the oldest item. */
  readonly after?: 'now';
  /**
   * How many milliseconds the handler may take for one item, before that counts as a failure. Defaults to 10 minutes.
   */
  readonly timeoutMs?: number;
  /**
   * Called with each failure of the handler or the store, which is then tried again. It is also called with
   * `cursor_expired` or `store_damaged` when items are lost to their age or to damage, and the subscription goes on
   * without those items. Only this function and the runtime's `logger` are told, so give at least one of them.
   */
  readonly onError?: (error: unknown) => void;
}

/** A running subscription to the activity feed, from `runtime.subscribe`. */
export interface Subscription {
  /**
   * Ends the subscription, once the handler has had `drainMs` to finish its present item. The subscription's place
   * stays stored.
   */
  close(options?: CloseOptions): Promise<void>;
}

const Callable = z.custom<never>((value) => typeof value === 'function', 'expected a function');
const SubscribeArguments = FilterArguments.extend({
  after: z.literal('now').optional(),
  timeoutMs: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .default(600_000),
  onError: Callable.optional(),
});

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
    const { timeoutMs, ...given } = parseArgument('options', SubscribeArguments, options);
    const filter = this.#feed.filterOf(given);
    if (this.#open.has(name))
      throw new MeanwhileError(
        'already_exists',
        `This runtime has a subscription named ${JSON.stringify(name)} already.`,
      );
    const delivery = new Delivery(this.#env, this.#feed, { ...options, name, handler, filter, timeoutMs });
    this.#open.set(name, delivery);
    void delivery.done.then(() => this.#open.delete(name));
    return { close: async (given = {}) => delivery.stop(parseArgument('options', CloseArguments, given).drainMs) };
  }

  async close(drainMs: number): Promise<void> {
    await Promise.all([...this.#open.values()].map((delivery) => delivery.stop(drainMs)));
  }
}
