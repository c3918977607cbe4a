// One SQLite file holds the snapshots of one workspace, for every conversation and process that works in it. So a new
// conversation copies nothing again, and each can tell another's changes from its own.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import pLimit from 'p-limit';
import { statOf } from '../access/paths.js';

const LOCK_WAIT_MS = 30_000;
const LOCK_RETRY_MS = 10;
const CHECKPOINT_WAIT_MS = 2_000;
const IDLE_MS = 30_000;

// A path is its bytes read as Latin-1, since a name need not be UTF-8. `versions.ts` describes a version.
const TABLES = `
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE owners (owner TEXT PRIMARY KEY, access TEXT NOT NULL, undos INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
  CREATE TABLE contents (version TEXT PRIMARY KEY, data BLOB NOT NULL);

  -- The workspace as it was last seen. Git notices a change to a file that is indexed, and the others are looked at each time.
  CREATE TABLE files (
    path TEXT PRIMARY KEY, version TEXT NOT NULL, stamp TEXT NOT NULL, bytes INTEGER NOT NULL,
    settled INTEGER NOT NULL, indexed INTEGER NOT NULL DEFAULT 0
  ) WITHOUT ROWID;
  CREATE INDEX files_by_version ON files (version);
  CREATE INDEX files_not_indexed ON files (indexed) WHERE indexed = 0;
  -- Paths to look at although git may not list them.
  CREATE TABLE watched (path TEXT PRIMARY KEY) WITHOUT ROWID;

  -- The commands that are running, and with a path, the writes of file tools that are under way.
  CREATE TABLE runs (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, box INTEGER NOT NULL, path TEXT, pid INTEGER NOT NULL,
    startedAt INTEGER NOT NULL, briefUntil INTEGER NOT NULL
  );
  CREATE TABLE changes (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, box INTEGER NOT NULL, path TEXT NOT NULL,
    before TEXT NOT NULL, after TEXT NOT NULL, since INTEGER NOT NULL, source TEXT NOT NULL,
    undo INTEGER, takenBack INTEGER NOT NULL DEFAULT 0
  );
  CREATE INDEX changes_by_owner ON changes (owner, undo, box);
  CREATE INDEX changes_by_before ON changes (before);
  CREATE INDEX changes_by_after ON changes (after);
  -- Why a call ran without a snapshot.
  CREATE TABLE gaps (owner TEXT NOT NULL, box INTEGER NOT NULL, why TEXT NOT NULL, undo INTEGER, UNIQUE (owner, box, why));

  CREATE TABLE totals (files INTEGER NOT NULL, fileBytes INTEGER NOT NULL, allBytes INTEGER NOT NULL);
  INSERT INTO totals VALUES (0, 0, 0);
  CREATE TRIGGER file_added AFTER INSERT ON files
    BEGIN UPDATE totals SET files = files + 1, fileBytes = fileBytes + new.bytes; END;
  CREATE TRIGGER file_removed AFTER DELETE ON files
    BEGIN UPDATE totals SET files = files - 1, fileBytes = fileBytes - old.bytes; END;
  CREATE TRIGGER contents_added AFTER INSERT ON contents BEGIN UPDATE totals SET allBytes = allBytes + length(new.data); END;
  CREATE TRIGGER contents_removed AFTER DELETE ON contents BEGIN UPDATE totals SET allBytes = allBytes - length(old.data); END;
  PRAGMA user_version = 1;`;

type Value = string | number | Buffer | null;

/** The open snapshots of one workspace. */
export class Snapshots {
  readonly folder: string;
  readonly #db: Database.Database;
  readonly #turns: Turns;
  readonly #inode: number | undefined;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(folder: string, turns: Turns) {
    this.folder = folder;
    this.#turns = turns;
    this.#db = new Database(fileIn(folder), { timeout: 0 });
    this.#inode = statOf(fileIn(folder))?.ino;
  }

  /** The workspace's real path. */
  get root(): string {
    return this.setting('root');
  }

  /** Whether its file has been deleted since it was opened. */
  get isGone(): boolean {
    return !this.#db.open || statOf(fileIn(this.folder))?.ino !== this.#inode;
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#statement(sql).all(...values) as Row[];
  }

  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#statement(sql).get(...values) as Row | undefined;
  }

  run(sql: string, ...values: Value[]): void {
    this.#statement(sql).run(...values);
  }

  /** It is empty until it is set. */
  setting(name: string): string {
    return this.get<{ value: string }>('SELECT value FROM settings WHERE name = ?', name)?.value ?? '';
  }

  set(name: string, value: string | number): void {
    this.run('INSERT OR REPLACE INTO settings VALUES (?, ?)', name, `${value}`);
  }

  totals() {
    return this.all<{ files: number; fileBytes: number; allBytes: number }>('SELECT * FROM totals').reduce(
      (only) => only,
    );
  }

  /** Waits until no other process writes, and begins a transaction. `root` is stored if the file is new. */
  async begin(root: string | undefined): Promise<void> {
    for (const deadline = performance.now() + LOCK_WAIT_MS; !this.#tryToBegin(); await sleep(LOCK_RETRY_MS)) {
      if (performance.now() > deadline) throw new Error('Another process has kept the snapshots locked.');
    }
    const format = this.#db.pragma('user_version', { simple: true });
    if (format === 0) this.#db.exec(TABLES);
    else if (format !== 1) throw new Error('A later release has written the snapshots.');
    if (root !== undefined && !this.root) this.set('root', root);
  }

  end(how: 'COMMIT' | 'ROLLBACK'): void {
    if (this.#db.open && this.#db.inTransaction) this.#db.exec(how);
  }

  /** Commits the work so far, lets those who wait use the snapshots, and begins another transaction. */
  async letOthersIn(): Promise<void> {
    this.end('COMMIT');
    this.#turns.release();
    // Long enough for another process to try again.
    await sleep(LOCK_RETRY_MS);
    await this.#turns.acquire();
    if (!this.isGone) await this.begin(undefined);
    if (this.isGone) throw new Error('The snapshots have been deleted.');
  }

  /** Gives the space of what has been deleted back to the disk. */
  shrink(): void {
    this.#db.exec('PRAGMA incremental_vacuum');
  }

  /**
   * Moves the log into the file, which syncs what is committed and leaves no deleted bytes behind. Call it between
   * transactions. If another process keeps writing, that is left to the later checkpoints which SQLite makes by itself.
   */
  async checkpoint(): Promise<void> {
    const isBusy = () => this.#db.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) !== 0;
    const deadline = performance.now() + CHECKPOINT_WAIT_MS;
    while (isBusy() && performance.now() < deadline) await sleep(LOCK_RETRY_MS);
  }

  close(): void {
    this.#db.close();
  }

  #tryToBegin(): boolean {
    try {
      // A commit survives the end of the process without a sync.
      if (this.#statements.size === 0) {
        this.#db.exec(`PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
          PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4194304`);
      }
      this.#db.exec('BEGIN IMMEDIATE');
      return true;
    } catch (error) {
      if (error instanceof Database.SqliteError && error.code.startsWith('SQLITE_BUSY')) return false;
      throw error;
    }
  }

  #statement(sql: string): Database.Statement {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}

/** A lock within this process. It is granted in the order of the requests. */
class Turns {
  #last: Promise<void> = Promise.resolve();
  readonly #releases: (() => void)[] = [];

  acquire(): Promise<void> {
    const before = this.#last;
    this.#last = new Promise((release) => this.#releases.push(release));
    return before;
  }

  release(): void {
    this.#releases.shift()?.();
  }
}

interface Connection {
  readonly turns: Turns;
  /** A snapshot that began in a pause of another would list and compare the same files again. */
  readonly oneSnapshot: ReturnType<typeof pLimit>;
  users: number;
  open?: Snapshots;
  idle?: NodeJS.Timeout;
}

const connections = new Map<string, Connection>();

interface Use {
  /** The workspace for which to make the snapshots if there are none. */
  readonly create?: string;
  /** Whether to `checkpoint` after the work. */
  readonly sync?: boolean;
  /** Whether the work may take a snapshot. */
  readonly takesSnapshot?: boolean;
}

/** Does `work` while nobody else uses these snapshots, in one transaction unless it lets others in. Gives nothing if there are none. */
export async function withSnapshots<T>(
  folder: string,
  work: (snapshots: Snapshots) => T | Promise<T>,
  { create, sync, takesSnapshot }: Use = {},
): Promise<T | undefined> {
  const connection = connections.get(folder) ?? { turns: new Turns(), oneSnapshot: pLimit(1), users: 0 };
  connections.set(folder, connection);
  const close = () => {
    connection.open?.close();
    connection.open = undefined;
  };
  const attempt = async (): Promise<T | undefined> => {
    if (connection.open?.isGone) close();
    if (create !== undefined) mkdirSync(folder, { recursive: true, mode: 0o700 });
    else if (!statOf(fileIn(folder))) return undefined;
    connection.open ??= new Snapshots(folder, connection.turns);
    const snapshots = connection.open;
    try {
      await snapshots.begin(create);
      // Another process may have deleted the last conversation during the wait for the lock.
      if (snapshots.isGone) return await attempt();
      const result = await work(snapshots);
      snapshots.end('COMMIT');
      if (snapshots.isGone) close();
      else if (sync) await snapshots.checkpoint();
      return result;
    } finally {
      snapshots.end('ROLLBACK');
    }
  };
  const inTurn = async () => {
    await connection.turns.acquire();
    return attempt().finally(() => connection.turns.release());
  };
  clearTimeout(connection.idle);
  connection.users += 1;
  try {
    return await (takesSnapshot ? connection.oneSnapshot(inTurn) : inTurn());
  } finally {
    connection.users -= 1;
    if (connection.users === 0) {
      connection.idle = setTimeout(() => {
        close();
        connections.delete(folder);
      }, IDLE_MS).unref();
    }
  }
}

function fileIn(folder: string): string {
  return join(folder, 'snapshots.db');
}
