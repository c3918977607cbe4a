import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { ExchangeEnd } from '../../domain/control.js';
import type { Hint } from '../cluster.js';
import { changed, damaged, damagedStore, isDamage, type OnDamage, storeError } from '../damage.js';
import { withCommands } from '../description.js';
import type { CommandToPost, Posted } from '../posted.js';
import { exchangesOf, fileOf, type KeyRow, keysOf, keyValueOf, timedBoxOf } from '../rows.js';
import type { ScheduleStore } from '../schedules.js';
import {
  type CallKeys,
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
  type TreeTokens,
} from '../store.js';
import { reportOf, type UsageLedger } from '../usage-rows.js';
import { SqliteActivity } from './activity.js';
import { findCalls, takeCallKey } from './call-keys.js';
import { post, replyTo, waitingCommands } from './commands.js';
import { Connection } from './connection.js';
import { databasePath } from './file.js';
import { Leases } from './leases.js';
import { findPage } from './listing.js';
import { Owners } from './owners.js';
import { boxRows, describe, exists, find, type Ownership, REF, readableIds, tokensOfTree, treeOf } from './reads.js';
import { holdUnfinished } from './restore.js';
import { sqliteSchedules } from './schedules.js';
import { addUsage, readAllUsage, sumOfUsage } from './usage.js';
import { deleteConversation, insertConversation, renameConversation } from './writes.js';

const OF_AGENTS = ['agent', 'root_agent']
  .map((column) => `${column} IN (SELECT value FROM json_each(@agents))`)
  .join(' OR ');

const KEEP_TOKENS =
  'UPDATE chats SET deleted_tokens = deleted_tokens + ? WHERE id = (SELECT parent FROM chats WHERE id = ?)';

const ABANDONED = `
  SELECT ref, id, incarnation, owner_id, updated_at FROM chats INDEXED BY chats_unfinished WHERE unfinished AND (${OF_AGENTS})
  UNION
  SELECT ref, id, incarnation, owner_id, updated_at FROM commands INDEXED BY commands_waiting CROSS JOIN chats USING (ref)
  WHERE answered_at IS NULL AND (${OF_AGENTS})
  ORDER BY updated_at`;

/** A data folder that several processes of one machine can share. Nothing is made on disk until the first write. */
export class SqliteStore implements Store {
  readonly callKeys: CallKeys = {
    take: (digest, call, context) => this.#write((db) => takeCallKey(db, digest, call, context)),
    find: (digest, within) => this.#read([], (db) => findCalls(db, digest, within)),
  };
  readonly usage: UsageLedger = {
    sum: (query) => this.#read(reportOf([]), (db) => sumOfUsage(db, query)),
    readAll: (visit) => readAllUsage((ifEmpty, work) => this.#read(ifEmpty, work), visit),
    add: (entries) => this.#write((db) => addUsage(db, entries)),
  };
  readonly activity: SqliteActivity;
  readonly schedules: ScheduleStore;
  readonly #path: string;
  readonly #leases: Leases;
  readonly #listeners: ((hint: Hint) => void)[] = [];
  #connection: Connection | undefined;

  private constructor(folder: string) {
    this.#path = databasePath(folder);
    const owners = new Owners(join(resolve(folder), 'owners'));
    const access = { read: this.#read.bind(this), write: this.#write.bind(this) };
    this.activity = new SqliteActivity(access, owners);
    this.schedules = sqliteSchedules(access);
    this.#leases = new Leases(this.#path, owners, (hint) => {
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

  rename(renamings: ReadonlyMap<string, Renaming>): Promise<boolean> {
    return this.#write((db) => {
      const found = [...renamings].map(([id, to]) => {
        const row = find(db, id);
        if (!row) throw notFound(id);
        return { row, to };
      });
      const ids = new Set(found.map(({ to }) => to.id));
      if (ids.size < found.length || [...ids].some((id) => find(db, id))) return false;
      for (const { row, to } of found)
        renameConversation(db, row, to, renamings.get(row.parent ?? '')?.id ?? row.parent);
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
      return post(db, row, this.#leases.isOwned(row), command);
    });
  }

  replyTo(ticket: string): Promise<string | undefined> {
    return this.#read(undefined, (db) => replyTo(db, ticket));
  }

  listen(listener: (hint: Hint) => void): void {
    this.#listeners.push(listener);
  }

  async delete(identity: Identity): Promise<void> {
    const { id } = identity;
    if (!(await this.exists(identity))) throw notFound(id);
    await this.#write((db) => {
      if (!exists(db, identity)) throw notFound(id);
      const tree = treeOf(db, id);
      for (const row of tree) this.#leases.forgetDeadOwner(row);
      db.sql(KEEP_TOKENS).run(tokensOfTree(db, id).counted, id);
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
      return withCommands(describe(db, row, this.#leases.isOwned(row)), waitingCommands(db, row.ref));
    });
  }

  exists(identity: Identity): Promise<boolean> {
    return this.#read(false, (db) => exists(db, identity));
  }

  list(page: Page): Promise<Description[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      return findPage(db, page).map((row) => describe(db, row, this.#leases.isOwned(row, alive)));
    });
  }

  abandoned(agents: readonly string[]): Promise<Identity[]> {
    return this.#read([], (db) => {
      const alive = new Map<string, boolean>();
      return db
        .sql<Ownership & Identity>(ABANDONED)
        .all({ agents: JSON.stringify(agents) })
        .flatMap((row) => (this.#leases.isOwned(row, alive) ? [] : [{ id: row.id, incarnation: row.incarnation }]));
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

  tokensOfTree(id: string): Promise<TreeTokens> {
    return this.#read({ counted: 0, deleted: 0 }, (db) => tokensOfTree(db, id));
  }

  async read(of: Identity, after: number, limit: number, maxBytes = Infinity): Promise<TimedBox[]> {
    const rows = await this.#readOf(of.id, 'a box', [], (db) => boxRows(db, of, after, limit, maxBytes));
    const boxes = rows.map((row) => timedBoxOf(of.id, row));
    await letOthersRun(rows.reduce((size, [, box]) => size + box.length, 0));
    return boxes;
  }

  readKey({ id, incarnation }: Identity, key: string): Promise<string | undefined> {
    const sql = `SELECT value FROM message_keys WHERE ref = ${REF} AND key = ?`;
    return this.#readOf(id, 'a key', undefined, (db) => {
      const value = db.sql<string>(sql).pluck().get(id, incarnation, key);
      return value === undefined ? undefined : keyValueOf(id, [key, value]);
    });
  }

  async readKeys({ id, incarnation }: Identity, onDamage?: OnDamage): Promise<Map<string, string>> {
    const sql = `SELECT key, value FROM message_keys WHERE ref = ${REF}`;
    const rows = await this.#readOf(id, 'a key', [], (db) => db.sql<KeyRow>(sql).raw().all(id, incarnation));
    return keysOf(id, rows, onDamage);
  }

  async readFile({ id, incarnation }: Identity, digest: string): Promise<string | undefined> {
    const sql = `SELECT contents FROM files WHERE ref = ${REF} AND digest = ?`;
    const file = await this.#readOf(id, 'a picture or a long result', undefined, (db) => {
      const stored = db.sql<string>(sql).pluck().get(id, incarnation, digest);
      return stored === undefined ? undefined : fileOf(id, digest, stored);
    });
    await letOthersRun(file?.length ?? 0);
    return file;
  }

  async readExchanges(
    { id, incarnation }: Identity,
    boxId: number,
    limit: number,
    onDamage?: OnDamage,
  ): Promise<ExchangeEnd[]> {
    const sql = `SELECT through, stopped, checksum FROM exchanges WHERE ref = ${REF} AND through >= ? ORDER BY through LIMIT ?`;
    const rows = await this.#readOf(id, 'the end of an exchange', [], (db) =>
      db.sql<[number, number, number]>(sql).raw().all(id, incarnation, boxId, limit),
    );
    return exchangesOf(
      id,
      rows.map(([through, stopped, checksum]) => [through, stopped === 1, checksum]),
      onDamage,
    );
  }

  checkFile(): Promise<void> {
    return this.#read(undefined, (db) => {
      const verdict = db.sql<string>('PRAGMA integrity_check(1)').pluck().get() ?? '';
      if (verdict !== 'ok') throw damagedStore(this.#path, verdict.split('\n').at(-1) ?? '');
      // A row whose link to its conversation has changed is missed by every read, and so by its checksum.
      const orphan = db.sql<string>('PRAGMA foreign_key_check').pluck().get();
      if (orphan) throw damagedStore(this.#path, `a row of ${orphan} belongs to no conversation`);
    });
  }

  findIds(): Promise<string[]> {
    return this.#read([], readableIds);
  }

  markRestored(): Promise<number> {
    return this.#write(holdUnfinished);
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

  /** A damaged page of the file is reported as damage to the conversation that needs it. */
  #readOf<T>(id: string, what: string, ifEmpty: T, work: (db: Connection) => T): Promise<T> {
    return this.#read(ifEmpty, (db) => {
      try {
        return work(db);
      } catch (error) {
        throw isDamage(error) ? damaged(changed(what), id) : error;
      }
    });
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

/** SQLite reads without a pause, so one large read after another would hold up every other conversation. */
function letOthersRun(charsRead: number): Promise<void> | undefined {
  return charsRead > 50_000 ? setImmediate() : undefined;
}
