import { MeanwhileError } from '../boxes/errors.js';
import { Actor } from './actor.js';
import type { Environment } from './environment.js';
import type { Feeds } from './feeds.js';

export function closedError(): MeanwhileError {
  return new MeanwhileError('closed', 'The runtime is closed.');
}

/** The conversations that this process owns. Each is loaded on use, and leaves when idle, closed or broken. */
export class Actors {
  readonly #env: Environment;
  readonly #feeds: Feeds;
  readonly #loaded = new Map<string, Promise<Actor>>();
  #closed = false;

  constructor(env: Environment, feeds: Feeds) {
    this.#env = env;
    this.#feeds = feeds;
  }

  /** Gives `work` an actor that still takes commands. Calls for one conversation get there in the order they were made. */
  async use<T>(id: string, work: (actor: Actor) => T | Promise<T>): Promise<T> {
    for (;;) {
      if (this.#closed) throw closedError();
      const actor = await (this.#loaded.get(id) ?? this.#load(id));
      if (!actor.closing) return work(actor);
      await actor.closing;
    }
  }

  async unload(id: string): Promise<void> {
    await this.#loaded.get(id)?.then(
      (actor) => actor.close(),
      () => undefined,
    );
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#loaded.keys()].map((id) => this.unload(id)));
  }

  #load(id: string): Promise<Actor> {
    const forget = () => this.#loaded.get(id) === loading && this.#loaded.delete(id);
    const loading: Promise<Actor> = Actor.load(this.#env, this.#feeds, id, forget);
    loading.catch(forget);
    this.#loaded.set(id, loading);
    return loading;
  }
}
