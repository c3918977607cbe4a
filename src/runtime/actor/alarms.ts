import { delayUntil } from '../clock.js';
import type { Environment } from '../environment.js';
import { RETRY_LOAD_MS, type Resumption } from './router.js';

/** Another process can store a deadline at any time, so the store is asked this often. */
const POLL_MS = 1000;
const BATCH = 100;
const AT_ONCE = 8;

/**
 * Loads a parked conversation when its deadline comes. At first it knows only those that this runtime has parked. After
 * `watchStore` it asks the store, and so holds nothing for any of them.
 */
export class Alarms {
  readonly #env: Environment;
  readonly #wake: (id: string) => Promise<Resumption>;
  /** Deadlines by conversation, until `watchStore`. */
  #own: Map<string, number> | undefined = new Map();
  readonly #retryAt = new Map<string, number>();
  #timer: { readonly at: number; readonly keepAlive: boolean; cancel(): void } | undefined;
  #checking: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(env: Environment, wake: (id: string) => Promise<Resumption>) {
    this.#env = env;
    this.#wake = wake;
  }

  set(id: string, dueAt: number): void {
    this.#own?.set(id, dueAt);
    this.#schedule(dueAt, true);
  }

  clear(id: string): void {
    if (this.#own?.delete(id) && this.#own.size === 0) this.#cancel();
  }

  /** Returns the conversations that were due already. */
  watchStore(): Promise<string[]> {
    this.#own = undefined;
    return this.#check();
  }

  close(): void {
    this.#closed = true;
    this.#cancel();
  }

  #cancel(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  /** The process is kept alive only while there is a deadline to wait for. */
  #schedule(wanted: number, keepAlive: boolean): void {
    const at = Math.min(wanted, this.#timer?.at ?? wanted);
    if (this.#closed || (this.#timer?.at === at && this.#timer.keepAlive)) return;
    const { clock } = this.#env;
    this.#cancel();
    const check = () => void this.#check().catch(() => undefined);
    this.#timer = { at, keepAlive, cancel: clock.after(delayUntil(clock, at), check, { keepAlive }) };
  }

  #check(): Promise<string[]> {
    this.#cancel();
    const checking = this.#checking.then(() => this.#wakeAllDue());
    this.#checking = checking.catch(() => this.#schedule(this.#env.clock.now() + POLL_MS, true));
    return checking;
  }

  async #wakeAllDue(): Promise<string[]> {
    const { clock, store, agents } = this.#env;
    const woken = new Set<string>();
    for (const [id, until] of this.#retryAt) if (until <= clock.now()) this.#retryAt.delete(id);
    while (!this.#closed) {
      const known = this.#own
        ? [...this.#own].map(([id, dueAt]) => ({ id, dueAt }))
        : await store.due(agents.names, BATCH + this.#retryAt.size);
      const now = clock.now();
      const ids = known
        .filter(({ id, dueAt }) => dueAt <= now && !this.#retryAt.has(id) && !woken.has(id))
        .map(({ id }) => id);
      const outcomes = await this.#wakeEach(ids, woken);
      // Only a runtime that has no room, or that found nothing to load, waits before it looks again.
      if (outcomes.has('resumed') && !outcomes.has('full')) continue;
      const next = known.reduce(
        (min, { dueAt }) => Math.min(min, dueAt > now ? dueAt : now + POLL_MS),
        Number.POSITIVE_INFINITY,
      );
      if (!this.#own || known.length > 0)
        this.#schedule(this.#own ? next : Math.min(next, now + POLL_MS), known.length > 0);
      break;
    }
    return [...woken];
  }

  async #wakeEach(ids: string[], woken: Set<string>): Promise<Set<Resumption>> {
    const outcomes = new Set<Resumption>();
    const wakeNext = async () => {
      for (let id = ids.shift(); id !== undefined && !this.#closed; id = ids.shift()) {
        const dueAt = this.#own?.get(id);
        const outcome = await this.#wake(id);
        outcomes.add(outcome);
        if (outcome === 'resumed') woken.add(id);
        if (outcome === 'failed') this.#retryAt.set(id, this.#env.clock.now() + RETRY_LOAD_MS);
        // The conversation's owner now handles the deadline, so it is forgotten here, unless a new one was set meanwhile.
        else if (outcome !== 'full' && this.#own?.get(id) === dueAt) this.#own?.delete(id);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, wakeNext));
    return outcomes;
  }
}
