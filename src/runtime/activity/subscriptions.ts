import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { ActivityFilter } from '../../interface/activity.js';
import { Name, parseArgument } from '../arguments.js';
import type { Environment } from '../environment.js';
import { CloseArguments, type CloseOptions } from '../options.js';
import type { ActivityFeed } from './activity-feed.js';
import { type ActivityHandler, Delivery } from './delivery.js';
import { FilterArguments } from './filter.js';

export interface SubscribeOptions extends Omit<ActivityFilter, 'after'> {
  /** Where a name that is new starts. Defaults to the oldest item. */
  readonly after?: 'now';
  /** How long the handler may take over one item, before that counts as a failure. Defaults to 10 minutes. */
  readonly timeoutMs?: number;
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
