import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { hasCode, MeanwhileError } from '../../base/errors.js';
import type { ActivityItem, ActivityOptions, ActivityPage, ActivityPageOptions } from '../../interface/activity.js';
import type { PlacedItem } from '../../store/activity.js';
import { contextToMatch, parseArgument } from '../arguments.js';
import { pause } from '../clock.js';
import type { Environment } from '../environment.js';
import { cursorOf, type Place, placeOf, refusalOf, START } from './cursor.js';
import { Filter, FilterArguments } from './filter.js';
import { Pruner } from './pruner.js';
import { WaitingReaders } from './waiting-readers.js';

const PAGE_ITEMS = 100;
/** The input of a call is the one part of an item that has no small bound. A page ends soon after this much of it. */
const PAGE_CHARS = 1_000_000;
const RETRY_MS = 1000;

const After = z.string().optional();
const PageArguments = FilterArguments.extend({ after: After, limit: z.int().min(1).max(1000).default(PAGE_ITEMS) });
const FollowArguments = FilterArguments.extend({
  after: After,
  signal: z.instanceof(AbortSignal).optional(),
  onConnection: z.unknown().optional(),
});

/** The matches of one read of the store, and the place that follows them. */
export interface Batch {
  readonly items: readonly PlacedItem[];
  readonly next: Place;
  readonly more: boolean;
  /** Present if a match before these is gone, or if the place is not in this feed. */
  readonly refusal?: MeanwhileError;
}

/** Reads the store's activity feed. It needs no owner, and starts no work. */
export class ActivityFeed {
  readonly waiting: WaitingReaders;
  readonly pruner: Pruner;
  readonly #env: Environment;
  readonly #closed = new AbortController();

  constructor(env: Environment) {
    this.#env = env;
    this.waiting = new WaitingReaders(env);
    this.pruner = new Pruner(env, this.#closed.signal);
    setMaxListeners(0, this.#closed.signal);
  }

  async page(options: ActivityPageOptions): Promise<ActivityPage> {
    const { after, limit, ...filter } = parseArgument('options', PageArguments, options);
    const { items, next, more } = await this.#firstPage(after, this.filterOf(filter), limit);
    return { items, cursor: cursorOf(next), more };
  }

  /** The first read begins at once, so that "now" is the moment of the call. */
  follow(options: ActivityOptions): AsyncIterableIterator<ActivityItem> {
    const { after, signal, ...given } = parseArgument('options', FollowArguments, options);
    const filter = this.filterOf(given);
    const first = this.#firstPage(after, filter, PAGE_ITEMS);
    // It is reported by the first `next`.
    first.catch(() => undefined);
    const ended = new AbortController();
    const items = this.#follow(first, filter, ended, signal ? [signal, this.#closed.signal] : [this.#closed.signal]);
    return {
      next: () => items.next(),
      return() {
        // A generator would finish its wait first.
        ended.abort();
        return items.return();
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  filterOf({ context, types }: z.infer<typeof FilterArguments>): Filter {
    return new Filter(contextToMatch(context, this.#env.limits), types);
  }

  /** The place after the latest item. */
  async now(): Promise<Place> {
    const read = await this.#readEnds();
    return { feedId: read?.feedId, position: read?.last ?? 0 };
  }

  /** The place before the oldest item that is kept. */
  async oldest(): Promise<Place> {
    await this.pruner.finish();
    const read = await this.#readEnds();
    return { feedId: read?.feedId, position: read?.pruned ?? 0 };
  }

  async batch(from: Place, filter: Filter, limit = PAGE_ITEMS): Promise<Batch> {
    await this.pruner.pruneIfDue();
    const read = await this.#env.store.activity.read(filter.query(from.position, limit));
    const refusal = refusalOf(from, read);
    if (!read) return { items: [], next: from, more: false, refusal };
    const next = { feedId: read.feedId, position: read.through };
    return { items: read.items.filter((each) => filter.matches(each)), next, more: read.through < read.last, refusal };
  }

  /** Ends every iteration. */
  close(): void {
    this.#closed.abort();
  }

  #firstPage(after: string | undefined, filter: Filter, limit: number): Promise<Page> {
    if (after === 'now') return this.now().then((next) => ({ items: [], next, more: false }));
    if (after !== undefined) return this.#page(placeOf(after), filter, limit);
    // Pruning would overtake a reader that began among the old items, and its cursor would expire at once.
    return this.pruner.finish().then(() => this.#page(START, filter, limit));
  }

  #readEnds() {
    return this.#env.store.activity.read(Filter.ALL.query(Number.MAX_SAFE_INTEGER, 1));
  }

  async #page(from: Place, filter: Filter, limit: number): Promise<Page> {
    const items: ActivityItem[] = [];
    let next = from;
    for (let chars = 0; ; ) {
      const batch = await this.batch(next, filter, Math.max(limit, PAGE_ITEMS));
      if (batch.refusal) throw batch.refusal;
      const { feedId } = batch.next;
      for (const { position, item } of batch.items) {
        const cursor = cursorOf({ feedId, position });
        if (!item && items.length === 0) throw damagedItem(cursor);
        if (!item || items.length === limit) return { items, next: { feedId, position: position - 1 }, more: true };
        items.push({ cursor, ...item });
        chars += 'arguments' in item ? item.arguments.length : 0;
      }
      next = batch.next;
      if (!batch.more || items.length === limit || chars > PAGE_CHARS) return { items, next, more: batch.more };
    }
  }

  async *#follow(first: Promise<Page>, filter: Filter, ended: AbortController, signals: readonly AbortSignal[]) {
    const { signal } = ended;
    for (const each of signals) each.addEventListener('abort', () => ended.abort(), { signal });
    if (signals.some(({ aborted }) => aborted)) return;
    try {
      for (let page = await first; !signal.aborted; ) {
        for (const item of page.items) {
          yield item;
          if (signal.aborted) return;
        }
        const place = page.more ? page.next : await this.waiting.wait(page.next, filter, signal);
        if (signal.aborted) return;
        page = await this.#page(place, filter, PAGE_ITEMS).catch(async (error) => {
          if (!hasCode(error, 'store_failed')) throw error;
          if (!signal.aborted) await pause(this.#env.clock, RETRY_MS, signal);
          return { items: [], next: place, more: true };
        });
      }
    } finally {
      ended.abort();
    }
  }
}

interface Page extends Omit<ActivityPage, 'cursor'> {
  readonly next: Place;
}

function damagedItem(cursor: string): MeanwhileError {
  const advice = `To go on without it, read after the cursor ${cursor}.`;
  return new MeanwhileError('store_damaged', `The next item of the activity is not as it was written. ${advice}`);
}
