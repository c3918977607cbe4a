import { hasCode, MeanwhileError } from '../../base/errors.js';
import { type Identity, notFound } from '../../store/store.js';
import { NoRoom, type Share } from '../memory.js';
import { Actor } from './actor.js';
import type { ActorParts } from './loading.js';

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
  /** The conversations that are claimed here only to take their posted commands, or to be polled. */
  readonly #visits = new Map<string, Promise<void>>();
  /** The least memory that each conversation needs which has found no room. */
  readonly #needs = new Map<string, number>();
  /** What the engines took of each conversation that has left for lack of memory. Its replay will take as much. */
  readonly #engineNeeds = new Map<string, number>();
  #closed = false;

  constructor(parts: ActorParts) {
    this.#parts = parts;
  }

  /** Gives `work` an actor that still takes commands. Calls for one conversation get there in the order they were made. */
  async use<T>(id: string, work: (actor: Actor) => T | Promise<T>): Promise<T> {
    for (;;) {
      if (this.#closed) throw closedError();
      if (this.#deleting.has(id)) throw notFound(id);
      const visit = this.#visits.get(id);
      if (visit) {
        await visit;
        continue;
      }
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
      // A draining actor stores a command but starts none of its work, so the conversation is loaded again afterwards.
      actor.draining?.then(() => actor.close().then(() => this.use(id, () => {}))).catch(() => undefined);
      return done;
    }
  }

  /** Loads a conversation for which there is no room, so that it takes its posted commands, and unloads it again. */
  visit(id: string): Promise<void> {
    const visit = () => this.#load(id, true).then((actor) => actor.leave());
    return this.#parts.env.memory.oneVisit(() => this.whileUnloaded(id, visit));
  }

  /** Does `work`, unless the conversation is loaded. `use` waits for it, so it may claim the conversation for a moment. */
  async whileUnloaded<T>(id: string, work: () => Promise<T>): Promise<T | undefined> {
    while (this.#visits.has(id)) await this.#visits.get(id);
    if (this.#closed || this.#deleting.has(id) || this.#loaded.has(id)) return undefined;
    const visit = work();
    const forget = () => void this.#visits.delete(id);
    this.#visits.set(id, visit.then(forget, forget));
    return visit;
  }

  /** Whether the last attempt to load the conversation found no room. */
  lacksRoom(id: string): boolean {
    return this.#needs.has(id);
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
  async unload(identity: Identity, drainMs = 0): Promise<void> {
    const { id, incarnation } = identity;
    const { env, keptThreads, hooks } = this.#parts;
    await this.#close(id, drainMs, incarnation);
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
    this.#needs.delete(id);
    this.#engineNeeds.delete(id);
  }

  /** Loads no more, and closes each actor once its running calls have ended or `ms` have passed. Resolves when all are closing. */
  async drain(ms: number): Promise<void> {
    this.#closed = true;
    for (const id of this.#loaded.keys()) if (!this.#ready.has(id)) void this.#close(id, 0);
    await Promise.all([...this.#ready.values()].map((actor) => actor.drain(ms)));
  }

  /** Call it after `drain`. */
  async close(): Promise<void> {
    await Promise.all([...this.#loaded.keys()].map((id) => this.#close(id, 0)));
    await Promise.all(this.#visits.values());
    this.#parts.keptThreads.close();
  }

  async #close(id: string, drainMs: number, incarnation?: string): Promise<void> {
    const close = async (actor: Actor) => {
      if (incarnation !== undefined && actor.feed.incarnation !== incarnation) return;
      await actor.drain(drainMs);
      await actor.closing;
    };
    await this.#loaded.get(id)?.then(close, () => undefined);
  }

  #load(id: string, isVisit = false): Promise<Actor> {
    const { memory } = this.#parts.env;
    const share: Share = {};
    // A visit runs no script.
    const engineBytes = isVisit ? 0 : this.#engineNeeds.get(id);
    const reserve = (bytes: number) => {
      this.#needs.set(id, bytes);
      memory.reserve(share, bytes, isVisit, engineBytes);
      this.#needs.delete(id);
    };
    const givingWay = (bytes: number) => void this.#engineNeeds.set(id, bytes);
    // This throws before the conversation is claimed and read again in vain.
    reserve(this.#needs.get(id) ?? 0);
    if (!isVisit) this.#engineNeeds.delete(id);
    const forget = (error?: unknown) => {
      if (error instanceof NoRoom && engineBytes) givingWay(engineBytes);
      memory.release(share);
      if (this.#loaded.get(id) === loading && this.#loaded.delete(id)) this.#ready.delete(id);
    };
    const loading: Promise<Actor> = Actor.load(this.#parts, id, { share, reserve, givingWay, onClosed: forget });
    loading.then((actor) => this.#loaded.get(id) === loading && this.#ready.set(id, actor), forget);
    this.#loaded.set(id, loading);
    return loading;
  }
}
