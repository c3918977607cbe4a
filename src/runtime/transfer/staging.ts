import { randomUUID } from 'node:crypto';
import {
  type Change,
  type Lease,
  type NewConversation,
  type Renaming,
  type Store,
  UNLISTED_AT,
} from '../../store/store.js';

/** No ID of a user's holds a control character. The time at which the staging began follows it. */
const PREFIX = '\x01';
/** The same for a child, which is deleted with its parent. It sorts after every ID with `PREFIX`. */
const CHILD_PREFIX = '\x02';
/** A staged conversation has no owner for a moment after it is made. */
const UNCLAIMED_MS = 10_000;

export type Part = Pick<Change, 'overview' | 'boxes' | 'files' | 'keys' | 'exchanges'>;

/**
 * A conversation that is too large for one write, or has children. It is stored in parts, under an ID that no user can give
 * and outside every list, and takes its own ID when it is whole. If its process dies, the next staging deletes it.
 */
export class Staging {
  readonly #store: Store;
  readonly #lease: Lease;
  /** The new name of each finished conversation of the tree. */
  readonly #renamings: Map<string, Renaming>;

  private constructor(store: Store, lease: Lease, renamings: Map<string, Renaming>) {
    this.#renamings = renamings;
    this.#store = store;
    this.#lease = lease;
  }

  static async begin(store: Store, empty: NewConversation): Promise<Staging> {
    const { at: now } = empty;
    for (const { id, incarnation, owned } of await store.list({
      limit: 10,
      after: { updatedAt: UNLISTED_AT, id: CHILD_PREFIX },
    })) {
      const abandoned = id.startsWith(PREFIX) && !owned && now - Number.parseInt(id.slice(1), 10) > UNCLAIMED_MS;
      // Another staging may delete it first.
      if (abandoned) await store.delete({ id, incarnation }).catch(() => undefined);
    }
    return Staging.#create(store, PREFIX, empty, new Map());
  }

  static async #create(store: Store, prefix: string, empty: NewConversation, renamings: Map<string, Renaming>) {
    const { at: now, createdAt = now } = empty;
    const id = `${prefix}${now} ${randomUUID()}`;
    await store.create(id, { ...empty, at: UNLISTED_AT, createdAt });
    return new Staging(store, await store.claim(id), renamings);
  }

  beginChild(empty: NewConversation): Promise<Staging> {
    return Staging.#create(
      this.#store,
      CHILD_PREFIX,
      { ...empty, parent: this.#lease.description.id },
      this.#renamings,
    );
  }

  add(part: Part): Promise<void> {
    return this.#lease.commit({ ...part, at: UNLISTED_AT, drained: false, inbox: [] });
  }

  /** A child appears only when its root is published. Returns false, for the root, if any of their IDs is taken. */
  async publish(id: string, session: string, at: number): Promise<boolean> {
    const { id: stagedId, parent } = this.#lease.description;
    await this.#lease.release();
    this.#renamings.set(stagedId, { id, session, at });
    return parent !== undefined || this.#store.rename(this.#renamings);
  }

  async discard(): Promise<void> {
    await this.#lease.release();
    await this.#store.delete(this.#lease.description);
  }
}
