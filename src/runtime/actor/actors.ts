import { hasCode, MeanwhileError } from '../../base/errors.js';
import { type Identity, notFound } from '../../store/store.js';
import type { ActorParts } from './actor.js';
import { Actor } from './actor.js';

export function closedError(): MeanwhileError {
  return new MeanwhileError('closed', 'The runtime is closed.');
}

/** The conversations that this process owns. Each is loaded on use, and leaves when idle, closed or broken. */
export class Actors {
  readonly #parts: ActorParts;
  readonly #loaded = new Map<string, Promise<Actor>>();
  /** Those of `#loaded` that have finished loading, oldest first. */
  readonly #ready = new Map<string, Actor>();
  readonly #deleting = new Set<string>();
  #closed = false;

  constructor(parts: ActorParts) {
    this.#parts = parts;
  }

  /** Gives `work` an actor that still takes commands. Calls for one conversation get there in the order they were made. */
  async use<T>(id: string, work: (actor: Actor) => T | Promise<T>): Promise<T> {
    for (;;) {
      if (this.#closed) throw closedError();
      if (this.#deleting.has(id)) throw notFound(id);
      const earlier = this.#loaded.get(id);
      let actor: Actor;
      try {
        actor = await (earlier ?? this.#load(id));
      } catch (error) {
        // An earlier load may have looked before this conversation was made.
        if (earlier && hasCode(error, 'not_found')) continue;
        throw error;
      }
      if (actor.closing) {
        await actor.closing;
        continue;
      }
      const done = work(actor);
      actor.start();
      return done;
    }
  }

  /** Whether the conversation is loaded, loading or closing. */
  has(id: string): boolean {
    return this.#loaded.has(id);
  }

  /** The actor, if it takes commands now. */
  find(id: string): Actor | undefined {
    const actor = this.#ready.get(id);
    return actor?.closing ? undefined : actor;
  }

  /** Resolves once the conversation is neither being loaded nor being closed. */
  async untilLoadedOrClosed(id: string): Promise<void> {
    await this.#loaded.get(id)?.then(
      (actor) => actor.closing,
      () => undefined,
    );
  }

  /** Returns whether one more would fit within `capacity`, if need be by closing an idle one. */
  makeRoom(capacity: number): boolean {
    if (this.#loaded.size < capacity) return true;
    const staying = [...this.#ready.values()].filter((actor) => !actor.closing);
    if (this.#loaded.size - this.#ready.size + staying.length < capacity) return true;
    const idle = staying.find((actor) => actor.idle);
    idle?.park();
    return idle !== undefined;
  }

  /** Leaves alone a later conversation with the same ID. */
  async unload(identity: Identity): Promise<void> {
    const { id, incarnation } = identity;
    const { env, keptThreads, hooks } = this.#parts;
    await this.#close(id, incarnation);
    keptThreads.drop(incarnation);
    if (await env.store.exists(identity).catch(() => true)) hooks.taken(id);
  }

  /** Unloads a conversation, and lets nothing load it until `endDelete`. Once this resolves, it makes no more children. */
  async beginDelete(identity: Identity): Promise<void> {
    const { id } = identity;
    this.#deleting.add(id);
    const actor = await this.#loaded.get(id)?.catch(() => undefined);
    await this.unload(identity);
    await actor?.delivering;
  }

  endDelete(id: string): void {
    this.#deleting.delete(id);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#loaded.keys()].map((id) => this.#close(id)));
    this.#parts.keptThreads.close();
  }

  async #close(id: string, incarnation?: string): Promise<void> {
    await this.#loaded.get(id)?.then(
      (actor) => (incarnation === undefined || actor.feed.incarnation === incarnation ? actor.close() : undefined),
      () => undefined,
    );
  }

  #load(id: string): Promise<Actor> {
    const forget = () => this.#loaded.get(id) === loading && this.#loaded.delete(id) && this.#ready.delete(id);
    const loading: Promise<Actor> = Actor.load(this.#parts, id, forget);
    loading.then((actor) => this.#loaded.get(id) === loading && this.#ready.set(id, actor), forget);
    this.#loaded.set(id, loading);
    return loading;
  }
}
