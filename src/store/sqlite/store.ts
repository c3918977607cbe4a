import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { ExchangeEnd } from '../../domain/control.js';
import type { Hint } from '../cluster.js';
import { pictureOf } from '../damage.js';
import type { CommandToPost, Posted } from '../posted.js';
import { type BoxRow, damagedStore, storeError, timedBoxOf } from '../rows.js';
import {
  type Description,
  type Due,
  type Identity,
  type Lease,
  type NewConversation,
  notFound,
  type Page,
  type Renaming,
  type Store,
  type TimedBox,
} from '../store.js';
import { post, replyTo, waitingCommands } from './commands.js';
import { Connection } from './connection.js';
import { databasePath } from './file.js';
import { Leases } from './leases.js';
import { findPage } from './listing.js';
import { describe, find, type Ownership, tokensOfTree, treeOf } from './reads.js';
import { deleteConversation, insertConversation, renameConversation } from './writes.js';

const REF = '(SELECT ref FROM chats WHERE id = ? AND incarnation = ?)';

const OF_AGENTS = ['agent', 'root_agent']
  .map((column) => `${column} IN (SELECT value FROM json_each(@agents))`)
  .join(' OR ');

const ABANDONED = `
  SELECT ref, id, owner_id, updated_at FROM chats INDEXED BY chats_unfinished WHERE unfinished AND (${OF_AGENTS})
  UNION
  SELECT ref, id, owner_id, updated_at FROM commands INDEXED BY commands_waiting CROSS JOIN chats USING (ref)
  WHERE answered_at IS NULL AND (${OF_AGENTS})
  ORDER BY updated_at`;

/** A data folder that several processes of one machine can share. Nothing is made on disk until the first write. */
export class SqliteStore implements Store {
  readonly #path: string;
  readonly #leases: Leases;
  readonly #listeners: ((hint: Hint) => void)[] = [];
  #connection: Connection | undefined;

  private constructor(folder: string) {
    this.#path = databasePath(folder);
    this.#leases = new Leases(this.#path, join(resolve(folder), 'owners'), (hint) => {
      for (const listener of this.#listeners) listener(hint);
    });
  }

  static async open(folder: string): Promise<SqliteStore> {
    const store = new SqliteStore(folder);
    await store.#read(undefined, () => undefined);
    return store;
  }

  create(id: string, conversation: NewConversation): Promise<boolean> {
    return this.#write((db) => {
      if (find(db, id)) return false;
      const { parent, parentIncarnation } = conversation;
      if (parent !== undefined) {
        const row = find(db, parent);
        if (!row || (parentIncarnation !== undefined && row.incarnation !== parentIncarnation)) throw notFound(parent);
      }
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
      return this.#leases.claim(db, row);
    });
  }

  post({ id, incarnation }: Identity, command: CommandToPost): Promise<Posted> {
    return this.#write((db) => {
      const row = find(db, id);
      if (row?.incarnation !== incarnation) throw notFound(id);
      return post(db, row.ref, this.#leases.isOwned(row), command);
    });
  }

  replyTo(ticket: string): Promise<string | undefined> {
    return this.#read(undefined, (db) => replyTo(db, ticket));
  }

  listen(listener: (hint: Hint) => void): void {
    this.#listeners.push(listener);
  }

  async delete(id: string): Promise<void> {
    if (!(await this.describe(id))) throw notFound(id);
    await this.#write((db) => {
      const tree = treeOf(db, id);
      if (tree.length === 0) throw notFound(id);
      for (const row of tree) this.#leases.forgetDeadOwner(row);
      for (const { ref } of tree) deleteConversation(db, ref);
    });
    this.#connection?.emptyLog();
  }

  describe(id: string): Promise<Description | undefined> {
    return this.#read(undefined, (db) => {
      const row = find(db, id);
      return row && describe(db, row, this.#leases.isOwned(row));
    });
  }

  describeWithCommands(id: string): Promise<{ description: Description; commands: string[] } | undefined> {
    return this.#read(undefined, (db) => {
      const row = find(db, id);
      if (!row) return undefined;
      const commands = waitingCommands(db, row.ref);
      return { description: describe(db, row, this.#leases.isOwned(row)), commands };
    });
  }

  exists({ id, incarnation }: Identity): Promise<boolean> {
    return this.#read(false, (db) => db.sql(`SELECT ${REF}`).pluck().get(id, incarnation) !== null);
  }

  list(page: Page): Promise<Description[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      return findPage(db, page).map((row) => describe(db, row, this.#leases.isOwned(row, alive)));
    });
  }

  abandoned(agents: readonly string[]): Promise<string[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      return db
        .sql<Ownership>(ABANDONED)
        .all({ agents: JSON.stringify(agents) })
        .flatMap((row) => (this.#leases.isOwned(row, alive) ? [] : [row.id]));
    });
  }

  due(agents: readonly string[], limit: number): Promise<Due[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      const found = new Map<string, Due>();
      for (const column of ['agent', 'root_agent']) {
        const earliest = db.sql<Ownership & Due>(
          `SELECT ref, id, owner_id, due_at AS dueAt FROM chats WHERE ${column} = ? AND due_at IS NOT NULL ORDER BY due_at`,
        );
        for (const agent of new Set(agents)) {
          let left = limit;
          for (const row of earliest.iterate(agent)) {
            if (this.#leases.isOwned(row, alive)) continue;
            found.set(row.id, { id: row.id, dueAt: row.dueAt });
            if (--left === 0) break;
          }
        }
      }
      return [...found.values()].sort((a, b) => a.dueAt - b.dueAt).slice(0, limit);
    });
  }

  tokensOfTree(id: string): Promise<number> {
    return this.#read(0, (db) => tokensOfTree(db, id));
  }

  read({ id, incarnation }: Identity, after: number, limit: number, maxBytes = Infinity): Promise<TimedBox[]> {
    const sql = `SELECT id, box, time_from, time_to FROM boxes WHERE ref = ${REF} AND id > ? ORDER BY id LIMIT ?`;
    return this.#read([], (db) => {
      const page: TimedBox[] = [];
      let size = 0;
      for (const row of db.sql<BoxRow>(sql).raw().iterate(id, incarnation, after, limit)) {
        size += row[1].length;
        if (size > maxBytes && page.length > 0) break;
        page.push(timedBoxOf(row));
      }
      return page;
    });
  }

  readKey({ id, incarnation }: Identity, key: string): Promise<string | undefined> {
    const sql = `SELECT value FROM message_keys WHERE ref = ${REF} AND key = ?`;
    return this.#read(undefined, (db) => db.sql<string>(sql).pluck().get(id, incarnation, key));
  }

  async readKeys({ id, incarnation }: Identity): Promise<Map<string, string>> {
    const sql = `SELECT key, value FROM message_keys WHERE ref = ${REF}`;
    return new Map(await this.#read([], (db) => db.sql<[string, string]>(sql).raw().all(id, incarnation)));
  }

  readFile({ id, incarnation }: Identity, digest: string): Promise<string | undefined> {
    const sql = `SELECT contents FROM files WHERE ref = ${REF} AND digest = ?`;
    return this.#read(undefined, (db) => {
      const json = db.sql<string>(sql).pluck().get(id, incarnation, digest);
      return json && pictureOf(json);
    });
  }

  async readExchanges({ id, incarnation }: Identity, boxId: number, limit: number): Promise<ExchangeEnd[]> {
    const sql = `SELECT through, stopped FROM exchanges WHERE ref = ${REF} AND through >= ? ORDER BY through LIMIT ?`;
    const rows = await this.#read([], (db) => db.sql<[number, number]>(sql).raw().all(id, incarnation, boxId, limit));
    return rows.map(([through, stopped]) => ({ through, stopped: stopped === 1 }));
  }

  checkFile(): Promise<void> {
    return this.#read(undefined, (db) => {
      const verdict = db.sql<string>('PRAGMA integrity_check(1)').pluck().get() ?? '';
      if (verdict !== 'ok') throw damagedStore(this.#path, verdict.split('\n').at(-1) ?? '');
    });
  }

  async close(): Promise<void> {
    this.#connection?.close();
    this.#leases.close();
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
