import type { Actors } from '../actor/actors.js';
import type { Resumption } from '../actor/router.js';
import { RETRY_LOAD_MS, resume } from '../actor/router.js';
import type { Environment } from '../environment.js';

const SWEEP_MS = 1000;
/** Small, so that nodes which sweep at the same time each get a share. */
const AT_ONCE = 8;

/** Takes over conversations that have work and no live owner, for as long as this node has room. */
export class Sweeper {
  readonly #env: Environment;
  readonly #actors: Actors;
  readonly #capacity: number;
  readonly #wants: (id: string) => boolean;
  /** Those that failed to load here, and when to try them again. */
  readonly #retryAt = new Map<string, number>();
  #running: Promise<unknown> = Promise.resolve();
  #next: Promise<string[]> | undefined;
  #cancelTimer: (() => void) | undefined;
  #closed = false;

  constructor(env: Environment, actors: Actors, capacity: number, wants: (id: string) => boolean) {
    this.#env = env;
    this.#actors = actors;
    this.#capacity = capacity;
    this.#wants = wants;
  }

  /** Becomes the owner if there is room, which an idle conversation gives up if need be. */
  async claimIfRoom(id: string): Promise<Resumption> {
    if (!this.#actors.has(id) && !this.#actors.makeRoom(this.#capacity)) return 'full';
    const outcome = await resume(this.#env, this.#actors, id);
    if (outcome === 'failed') this.#retryAt.set(id, this.#env.clock.now() + RETRY_LOAD_MS);
    return outcome;
  }

  /** Sweeps once a second from now on. */
  start(): void {
    if (this.#closed) return;
    this.#cancelTimer ??= this.#env.clock.after(SWEEP_MS, async () => {
      await this.sweep().catch(() => undefined);
      this.#cancelTimer = undefined;
      this.start();
    });
  }

  /** Sweeps once, after any sweep that is under way, and returns what it took. */
  sweep(): Promise<string[]> {
    this.#next ??= this.#running.then(() => {
      const sweeping = this.#sweep();
      this.#next = undefined;
      this.#running = sweeping.catch(() => undefined);
      return sweeping;
    });
    return this.#next;
  }

  close(): void {
    this.#closed = true;
    this.#cancelTimer?.();
  }

  async #sweep(): Promise<string[]> {
    const taken: string[] = [];
    if (this.#closed) return taken;
    for (const [id, until] of this.#retryAt) if (until < this.#env.clock.now()) this.#retryAt.delete(id);
    const ids = (await this.#env.store.abandoned(this.#env.agents.names)).filter(
      (id) => this.#wants(id) && !this.#retryAt.has(id),
    );
    const claimEach = async () => {
      for (let id = ids.pop(); id !== undefined && !this.#closed; id = ids.pop())
        if ((await this.claimIfRoom(id)) === 'resumed') taken.push(id);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, claimEach));
    return taken;
  }
}
