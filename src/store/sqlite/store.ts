import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pictureOf } from '../damage.js';
import { type BoxRow, damagedStore, storeError, timedBoxOf } from '../rows.js';
import {
  busy,
  type Description,
  type Due,
  type Lease,
  type NewConversation,
  notFound,
  type Page,
  type Renaming,
  type Store,
  type TimedBox,
} from '../store.js';
import { Connection } from './connection.js';
import { databasePath } from './file.js';
import { findPage } from './listing.js';
import { Owners } from './owners.js';
import { describe, find, type Ownership, tokensOfTree, treeOf } from './reads.js';
import { applyChange, deleteConversation, insertConversation, renameConversation } from './writes.js';

const REF_OF_ID = '(SELECT ref FROM chats WHERE id = ?)';

/** A data folder that several processes of one machine can share. Nothing is made on disk until the first write. */
export class SqliteStore implements Store {
  readonly #path: string;
  readonly #owners: Owners;
  /** The leases in use here. If a release could not be written, a row names us as owner but is not listed here. */
  readonly #held = new Map<number, Lease>();
  #connection: Connection | undefined;

  private constructor(folder: string) {
    this.#path = databasePath(folder);
    this.#owners = new Owners(join(resolve(folder), 'owners'));
  }

  static async open(folder: string): Promise<SqliteStore> {
    const store = new SqliteStore(folder);
    await store.#read(undefined, () => undefined);
    return store;
  }

  create(id: string, conversation: NewConversation): Promise<boolean> {
    return this.#write((db) => {
      if (find(db, id)) return false;
      const { parent } = conversation;
      if (parent !== undefined && !find(db, parent)) throw notFound(parent);
      insertConversation(db, id, conversation);
      return true;
    });
  }

  rename(id: string, to: Renaming): Promise<boolean> {
    return this.#write((db) => {
      const row = find(db, id);
      if (!row) throw notFound(id);
      if (find(db, to.id)) return false;
      renameConversation(db, row.ref, to);
      return true;
    });
  }

  claim(id: string): Promise<Lease> {
    return this.#write((db) => {
      const row = find(db, id);
      if (!row) throw notFound(id);
      this.#checkVacant(row);
      this.#owners.register();
      db.sql('UPDATE chats SET owner = ? WHERE ref = ?').run(this.#owners.self, row.ref);
      const lease = this.#lease(row.ref, describe(db, row, true), row.owner !== null);
      this.#held.set(row.ref, lease);
      db.onRollback(() => this.#held.delete(row.ref));
      return lease;
    });
  }

  async delete(id: string): Promise<void> {
    if (!(await this.describe(id))) throw notFound(id);
    await this.#write((db) => {
      const tree = treeOf(db, id);
      if (tree.length === 0) throw notFound(id);
      for (const row of tree) this.#checkVacant(row);
      for (const { ref } of tree) deleteConversation(db, ref);
    });
    this.#connection?.emptyLog();
  }

  describe(id: string): Promise<Description | undefined> {
    return this.#read(undefined, (db) => {
      const row = find(db, id);
      return row && describe(db, row, this.#isOwned(row));
    });
  }

  list(page: Page): Promise<Description[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      return findPage(db, page).map((row) => describe(db, row, this.#isOwned(row, alive)));
    });
  }

  abandoned(agents: readonly string[]): Promise<string[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      return db
        .sql<Ownership>(
          `SELECT ref, id, owner FROM chats INDEXED BY chats_unfinished
           WHERE unfinished AND agent IN (SELECT value FROM json_each(?)) ORDER BY updated_at`,
        )
        .all(JSON.stringify(agents))
        .flatMap((row) => (this.#isOwned(row, alive) ? [] : [row.id]));
    });
  }

  due(agents: readonly string[], limit: number): Promise<Due[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      const earliest = db.sql<Ownership & Due>(
        'SELECT ref, id, owner, due_at AS dueAt FROM chats WHERE agent = ? AND due_at IS NOT NULL ORDER BY due_at',
      );
      const dueOf = (agent: string) => {
        const found: Due[] = [];
        for (const row of earliest.iterate(agent)) {
          if (!this.#isOwned(row, alive) && found.push({ id: row.id, dueAt: row.dueAt }) >= limit) break;
        }
        return found;
      };
      return [...new Set(agents)]
        .flatMap(dueOf)
        .sort((a, b) => a.dueAt - b.dueAt)
        .slice(0, limit);
    });
  }

  tokensOfTree(id: string): Promise<number> {
    return this.#read(0, (db) => tokensOfTree(db, id));
  }

  read(id: string, after: number, limit: number, maxBytes = Infinity): Promise<TimedBox[]> {
    const sql = `SELECT id, box, time_from, time_to FROM boxes WHERE ref = ${REF_OF_ID} AND id > ? ORDER BY id LIMIT ?`;
    return this.#read([], (db) => {
      const page: TimedBox[] = [];
      let size = 0;
      for (const row of db.sql<BoxRow>(sql).raw().iterate(id, after, limit)) {
        size += row[1].length;
        if (size > maxBytes && page.length > 0) break;
        page.push(timedBoxOf(row));
      }
      return page;
    });
  }

  readKey(id: string, key: string): Promise<string | undefined> {
    const sql = `SELECT digest FROM message_keys WHERE ref = ${REF_OF_ID} AND key = ?`;
    return this.#read(undefined, (db) => db.sql<string>(sql).pluck().get(id, key));
  }

  async readKeys(id: string): Promise<Map<string, string>> {
    const sql = `SELECT key, digest FROM message_keys WHERE ref = ${REF_OF_ID}`;
    return new Map(await this.#read([], (db) => db.sql<[string, string]>(sql).raw().all(id)));
  }

  readFile(id: string, digest: string): Promise<string | undefined> {
    const sql = `SELECT contents FROM files WHERE ref = ${REF_OF_ID} AND digest = ?`;
    return this.#read(undefined, (db) => {
      const json = db.sql<string>(sql).pluck().get(id, digest);
      return json && pictureOf(json);
    });
  }

  checkFile(): Promise<void> {
    return this.#read(undefined, (db) => {
      const verdict = db.sql<string>('PRAGMA integrity_check(1)').pluck().get() ?? '';
      if (verdict !== 'ok') throw damagedStore(this.#path, verdict.split('\n').at(-1) ?? '');
    });
  }

  async close(): Promise<void> {
    this.#connection?.close();
    this.#owners.close();
  }

  #lease(ref: number, description: Description, crashed: boolean): Lease {
    const { self } = this.#owners;
    const isHeld = () => this.#held.get(ref) === lease;
    let stored = description.control;
    const lease: Lease = {
      description,
      crashed,
      commit: (change) =>
        this.#write((db) => {
          const ours = db.sql('SELECT 1 FROM chats WHERE ref = ? AND owner = ?');
          if (!isHeld() || !ours.get(ref, self)) throw busy(description.id);
          const before = stored;
          applyChange(db, ref, before, change);
          stored = change.control;
          db.onRollback(() => {
            stored = before;
          });
        }),
      release: () =>
        this.#write((db) => {
          if (isHeld()) db.sql('UPDATE chats SET owner = NULL WHERE ref = ? AND owner = ?').run(ref, self);
        }).finally(() => isHeld() && this.#held.delete(ref)),
    };
    return lease;
  }

  /** `alive` remembers the answers about other processes, as each costs the opening of a file. */
  #isOwned({ ref, owner }: Ownership, alive = new Map<string, boolean>()): boolean {
    if (owner === null) return false;
    if (owner === this.#owners.self) return this.#held.has(ref);
    const answer = alive.get(owner) ?? this.#owners.isAlive(owner);
    alive.set(owner, answer);
    return answer;
  }

  #checkVacant(row: Ownership): void {
    if (this.#isOwned(row)) throw busy(row.id);
    if (row.owner && row.owner !== this.#owners.self) this.#owners.forget(row.owner);
  }

  async #read<T>(ifEmpty: T, work: (db: Connection) => T): Promise<T> {
    try {
      if (!this.#connection && !existsSync(this.#path)) return ifEmpty;
      const db = this.#connect();
      return db.read(() => work(db));
    } catch (error) {
      throw storeError(this.#path, error);
    }
  }

  async #write<T>(work: (db: Connection) => T): Promise<T> {
    try {
      const db = this.#connect();
      return await db.write(() => work(db));
    } catch (error) {
      throw storeError(this.#path, error);
    }
  }

  #connect(): Connection {
    this.#connection ??= new Connection(this.#path);
    return this.#connection;
  }
}
