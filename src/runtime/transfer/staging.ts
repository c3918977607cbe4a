import { randomUUID } from 'node:crypto';
import { type Change, type Lease, type NewConversation, type Store, UNLISTED_AT } from '../../store/store.js';

/** No ID of a user's holds a control character. The time at which the staging began follows it. */
const PREFIX = '\x01';
/** A staged conversation has no owner for a moment after it is made. */
const UNCLAIMED_MS = 10_000;

export type Part = Pick<Change, 'overview' | 'boxes' | 'files' | 'keys' | 'exchanges'>;

/**
 * A conversation that is too large for one write. It is stored in parts, under an ID that no user can give and outside
 * every list, and takes its own ID when it is whole. If its process dies, the next staging deletes it.
 */
export class Staging {
  readonly #store: Store;
  readonly #lease: Lease;

  private constructor(store: Store, lease: Lease) {
    this.#store = store;
    this.#lease = lease;
  }

  static async begin(store: Store, empty: NewConversation): Promise<Staging> {
    const { at: now, createdAt = now } = empty;
    for (const { id, owned } of await store.list({ limit: 10, after: { updatedAt: UNLISTED_AT, id: '\x02' } })) {
      const abandoned = id.startsWith(PREFIX) && !owned && now - Number.parseInt(id.slice(1), 10) > UNCLAIMED_MS;
      // Another staging may delete it first.
      if (abandoned) await store.delete(id).catch(() => undefined);
    }
    const id = `${PREFIX}${now} ${randomUUID()}`;
    await store.create(id, { ...empty, at: UNLISTED_AT, createdAt });
    return new Staging(store, await store.claim(id));
  }

  add(part: Part): Promise<void> {
    return this.#lease.commit({ ...part, at: UNLISTED_AT, drained: false, inbox: [] });
  }

  /** Returns false if the ID is taken. */
  async publish(id: string, session: string, at: number): Promise<boolean> {
    await this.#lease.release();
    return this.#store.rename(this.#lease.description.id, { id, session, at });
  }

  async discard(): Promise<void> {
    await this.#lease.release();
    await this.#store.delete(this.#lease.description.id);
  }
}
