import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isUnfinished } from '../control.js';
import { controlOf } from '../control-rows.js';
import { type BoxRow, boxToJson, inboxEntryOf, storeError, timedBoxOf } from '../rows.js';
import {
  busy,
  type Change,
  type Description,
  type Lease,
  type NewConversation,
  notFound,
  type Page,
  type Store,
  type TimedBox,
} from '../store.js';
import { Connection } from './connection.js';
import { Owners } from './owners.js';

interface Row {
  ref: number;
  id: string;
  session: string;
  owner: string | null;
  control: string;
  box_count: number;
  created_at: number;
  updated_at: number;
}

/** A data folder that several processes of one machine can share. Nothing is made on disk until the first write. */
export class SqliteStore implements Store {
  readonly #path: string;
  readonly #owners: Owners;
  /** The leases in use here. A row can name us without one, if its release could not be written. */
  readonly #held = new Map<number, symbol>();
  #connection: Connection | undefined;

  private constructor(folder: string) {
    this.#path = resolve(folder, 'meanwhile.db');
    this.#owners = new Owners(join(resolve(folder), 'owners'));
  }

  static async open(folder: string): Promise<SqliteStore> {
    const store = new SqliteStore(folder);
    await store.#read(undefined, () => undefined);
    return store;
  }

  create(id: string, { session, at, control, boxes }: NewConversation): Promise<boolean> {
    return this.#write((db) => {
      const row = db
        .sql<{ ref: number }>(
          `INSERT INTO conversations (id, session, control, unfinished, box_count, created_at, updated_at)
           VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING ref`,
        )
        .get(id, session, controlToJson(control), Number(isUnfinished(control)), boxes.length, at, at);
      if (row) insertBoxes(db, row.ref, boxes);
      return row !== undefined;
    });
  }

  async claim(id: string): Promise<Lease> {
    const token = Symbol(id);
    let claimed: number | undefined;
    const letGo = () => claimed !== undefined && this.#held.get(claimed) === token && this.#held.delete(claimed);
    try {
      const { ref, ...found } = await this.#write((db) => {
        // A group of writes that fails is run again, one at a time.
        letGo();
        const row = this.#vacant(db, id);
        this.#owners.register();
        db.sql('UPDATE conversations SET owner = ? WHERE ref = ?').run(this.#owners.self, row.ref);
        claimed = row.ref;
        this.#held.set(row.ref, token);
        return { ref: row.ref, crashed: row.owner !== null, description: describe(db, row, true) };
      });
      return {
        ...found,
        commit: (change) =>
          this.#write((db) => {
            if (this.#held.get(ref) !== token || !apply(db, ref, this.#owners.self, change)) throw busy(id);
          }),
        release: () =>
          this.#write((db) => {
            if (this.#held.get(ref) !== token) return;
            db.sql('UPDATE conversations SET owner = NULL WHERE ref = ? AND owner = ?').run(ref, this.#owners.self);
          }).finally(letGo),
      };
    } catch (error) {
      letGo();
      throw error;
    }
  }

  async delete(id: string): Promise<void> {
    if (!(await this.describe(id))) throw notFound(id);
    await this.#write((db) => db.sql('DELETE FROM conversations WHERE ref = ?').run(this.#vacant(db, id).ref));
    this.#connection?.emptyLog();
  }

  describe(id: string): Promise<Description | undefined> {
    return this.#read(undefined, (db) => {
      const row = find(db, id);
      return row && describe(db, row, this.#isOwned(row));
    });
  }

  list({ limit, after }: Page): Promise<Description[]> {
    return this.#read([], (db) =>
      db
        .sql<Row>(
          'SELECT * FROM conversations WHERE (updated_at, id) < (?, ?) ORDER BY updated_at DESC, id DESC LIMIT ?',
        )
        .all(after?.updatedAt ?? Number.MAX_SAFE_INTEGER, after?.id ?? '', limit)
        .map((row) => describe(db, row, this.#isOwned(row))),
    );
  }

  abandoned(): Promise<string[]> {
    return this.#read([], (db) =>
      db
        .sql<Row>('SELECT * FROM conversations WHERE unfinished ORDER BY updated_at')
        .all()
        .flatMap((row) => (this.#isOwned(row) ? [] : [row.id])),
    );
  }

  read(id: string, after: number, limit: number): Promise<TimedBox[]> {
    return this.#read([], (db) =>
      db
        .sql<BoxRow>(
          `SELECT id, box, time_from, time_to FROM boxes
           WHERE ref = (SELECT ref FROM conversations WHERE id = ?) AND id > ? ORDER BY id LIMIT ?`,
        )
        .raw()
        .all(id, after, limit)
        .map(timedBoxOf),
    );
  }

  readKey(id: string, key: string): Promise<string | undefined> {
    const find = 'SELECT digest FROM message_keys WHERE ref = (SELECT ref FROM conversations WHERE id = ?) AND key = ?';
    return this.#read(undefined, (db) => db.sql<string>(find).pluck().get(id, key));
  }

  async close(): Promise<void> {
    this.#connection?.close();
    this.#owners.close();
  }

  #isOwned({ ref, owner }: Row): boolean {
    return owner === this.#owners.self ? this.#held.has(ref) : owner !== null && this.#owners.isAlive(owner);
  }

  #vacant(db: Connection, id: string): Row {
    const row = find(db, id);
    if (!row) throw notFound(id);
    if (this.#isOwned(row)) throw busy(id);
    if (row.owner && row.owner !== this.#owners.self) this.#owners.forget(row.owner);
    return row;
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

function find(db: Connection, id: string): Row | undefined {
  return db.sql<Row>('SELECT * FROM conversations WHERE id = ?').get(id);
}

function describe(db: Connection, row: Row, owned: boolean): Description {
  const inbox = db.sql<[string, number]>('SELECT box, arrived_at FROM inbox WHERE ref = ? ORDER BY position');
  return {
    id: row.id,
    session: row.session,
    control: controlOf(row.control),
    inbox: inbox.raw().all(row.ref).map(inboxEntryOf),
    boxCount: row.box_count,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    owned,
  };
}

function insertBoxes(db: Connection, ref: number, boxes: readonly TimedBox[]): void {
  const insert = db.sql('INSERT INTO boxes (ref, id, box, time_from, time_to) VALUES (?, ?, ?, ?, ?)');
  for (const { box, time } of boxes) insert.run(ref, box.id, boxToJson(box), time.from, time.to);
}

/** Returns false, having written nothing, if `owner` does not own the conversation. */
function apply(db: Connection, ref: number, owner: string, change: Change): boolean {
  const { changes } = db
    .sql(
      `UPDATE conversations SET control = ?, unfinished = ?, box_count = box_count + ?, updated_at = ?
       WHERE ref = ? AND owner = ?`,
    )
    .run(
      controlToJson(change.control),
      Number(isUnfinished(change.control)),
      change.boxes.length,
      change.at,
      ref,
      owner,
    );
  if (changes === 0) return false;
  insertBoxes(db, ref, change.boxes);
  if (change.drained) db.sql('DELETE FROM inbox WHERE ref = ?').run(ref);
  for (const { box, at } of change.inbox) {
    db.sql('INSERT INTO inbox (ref, box, arrived_at) VALUES (?, ?, ?)').run(ref, boxToJson(box), at);
  }
  for (const [key, digest] of change.keys) {
    db.sql('INSERT INTO message_keys (ref, key, digest) VALUES (?, ?, ?)').run(ref, key, digest);
  }
  return true;
}
