import { randomUUID } from 'node:crypto';
import type { Hint } from '../cluster.js';
import { storeError } from '../damage.js';
import { postedCommandOf } from '../posted.js';
import { busy, type Lease } from '../store.js';
import { nextCommands } from './commands.js';
import type { Connection } from './connection.js';
import type { Owners } from './owners.js';
import { describe, type Ownership, type Row } from './reads.js';
import { applyChange, type Stored } from './writes.js';

/**
 * SQLite does not tell a process about the writes of another. So while this one owns anything, it asks this often whether
 * there has been one, which reads only shared memory.
 */
const WATCH_MS = 20;
const RELEASE_RETRY_MS = 1000;

interface Held {
  readonly id: string;
  readonly lost: AbortController;
}

/** The conversations that this process owns, and what other processes do to them. */
export class Leases {
  readonly #path: string;
  readonly #owners: Owners;
  readonly #tell: (hint: Hint) => void;
  /** If a release could not be written, a row names us as owner but is not listed here. */
  readonly #held = new Map<number, Held>();
  readonly #retries = new Map<number, NodeJS.Timeout>();
  #closed = false;
  #watch: NodeJS.Timeout | undefined;

  constructor(path: string, owners: Owners, tell: (hint: Hint) => void) {
    this.#path = path;
    this.#owners = owners;
    this.#tell = tell;
  }

  /** `alive` remembers the answers about other processes, as each costs the opening of a file. */
  isOwned({ ref, owner_id: owner }: Ownership, alive = new Map<string, boolean>()): boolean {
    if (owner === null) return false;
    if (owner === this.#owners.self) return this.#held.has(ref);
    const answer = alive.get(owner) ?? this.#owners.isAlive(owner);
    alive.set(owner, answer);
    return answer;
  }

  /** Removes the file of the row's owner, if that has died. */
  forgetDeadOwner(row: Ownership): void {
    if (row.owner_id && row.owner_id !== this.#owners.self && !this.isOwned(row)) this.#owners.forget(row.owner_id);
  }

  /** Within a write. */
  claim(db: Connection, row: Row): Lease {
    if (this.isOwned(row)) throw busy(row.id);
    this.forgetDeadOwner(row);
    this.#owners.register();
    const { ref, id } = row;
    const { self } = this.#owners;
    db.sql('UPDATE chats SET owner_id = ? WHERE ref = ?').run(self, ref);
    const description = describe(db, row, true);
    const held = { id, lost: new AbortController() };
    this.#held.set(ref, held);
    db.onRollback(() => this.#held.delete(ref));
    this.#startWatching(db);

    const isHeld = () => this.#held.get(ref) === held;
    const isOurs = () => isHeld() && db.sql('SELECT 1 FROM chats WHERE ref = ? AND owner_id = ?').get(ref, self);
    const failure = (error: unknown) => Promise.reject(storeError(this.#path, error));
    let stored: Stored = { overview: description, boxCount: description.boxCount };
    return {
      description,
      crashed: row.owner_id !== null,
      lost: held.lost.signal,
      commit: (change) =>
        db
          .write(() => {
            if (!isOurs()) throw busy(id);
            const before = stored;
            applyChange(db, ref, before, change);
            stored = { overview: change.overview, boxCount: before.boxCount + change.boxes.length };
            db.onRollback(() => {
              stored = before;
            });
          })
          .catch(failure),
      commands: async () => {
        try {
          const commands = isHeld() ? nextCommands(db, ref, self) : undefined;
          if (!commands) held.lost.abort(busy(id));
          return commands?.map((command) => postedCommandOf(id, command)) ?? [];
        } catch (error) {
          return failure(error);
        }
      },
      release: () =>
        db
          .write(() => {
            if (isHeld()) db.sql('UPDATE chats SET owner_id = NULL WHERE ref = ? AND owner_id = ?').run(ref, self);
          })
          .catch((error) => {
            this.#disownLater(db, ref);
            return failure(error);
          })
          .finally(() => isHeld() && this.#held.delete(ref)),
    };
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#watch);
    for (const retry of this.#retries.values()) clearTimeout(retry);
    this.#owners.close();
  }

  /**
   * After a release that could not be written, other processes take this one for the owner and wait for it. So the row
   * is given an owner that never lived, which the next claim takes for a crash.
   */
  #disownLater(db: Connection, ref: number): void {
    if (this.#closed || this.#retries.has(ref)) return;
    const disown = () => {
      if (this.#held.has(ref)) return;
      db.sql('UPDATE chats SET owner_id = ? WHERE ref = ? AND owner_id = ?').run(randomUUID(), ref, this.#owners.self);
    };
    const retry = () => {
      this.#retries.delete(ref);
      db.write(disown).catch(() => this.#disownLater(db, ref));
    };
    this.#retries.set(ref, setTimeout(retry, RELEASE_RETRY_MS).unref());
  }

  #startWatching(db: Connection): void {
    if (this.#watch) return;
    const version = () => db.sql<number>('PRAGMA data_version').pluck().get();
    let seen = version();
    this.#watch = setInterval(() => {
      if (this.#held.size === 0) {
        clearInterval(this.#watch);
        this.#watch = undefined;
        return;
      }
      try {
        const latest = version();
        if (latest !== seen) this.#check(db);
        seen = latest;
      } catch {
        // It is tried again at the next tick. A write that meets the same fault reports it.
      }
    }, WATCH_MS).unref();
  }

  /** Finds the conversations that another process has posted a command to, or deleted. */
  #check(db: Connection): void {
    const addressed = db.sql<number>('SELECT DISTINCT ref FROM commands WHERE answered_at IS NULL').pluck().all();
    const deleted = db
      .sql<number>('SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM chats WHERE ref = value)')
      .pluck()
      .all(JSON.stringify([...this.#held.keys()]));
    for (const ref of deleted) {
      const held = this.#held.get(ref);
      held?.lost.abort(busy(held.id));
    }
    for (const ref of addressed) {
      const held = this.#held.get(ref);
      if (held) this.#tell({ type: 'posted', id: held.id });
    }
  }
}
