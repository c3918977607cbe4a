import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'better-sqlite3';
import { tooNew } from '../store.js';

/** Entry n takes a file from format n to format n + 1. Released entries never change. */
const MIGRATIONS = [
  `CREATE TABLE conversations (
     ref INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE,
     session TEXT NOT NULL,
     owner TEXT,
     control TEXT NOT NULL,
     unfinished INTEGER NOT NULL,
     box_count INTEGER NOT NULL,
     created_at INTEGER NOT NULL,
     updated_at INTEGER NOT NULL
   ) STRICT;
   CREATE TABLE boxes (
     ref INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
     id INTEGER NOT NULL,
     box TEXT NOT NULL,
     time_from INTEGER NOT NULL,
     time_to INTEGER NOT NULL,
     PRIMARY KEY (ref, id)
   ) STRICT;
   CREATE TABLE inbox (
     position INTEGER PRIMARY KEY,
     ref INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
     box TEXT NOT NULL,
     arrived_at INTEGER NOT NULL
   ) STRICT;
   CREATE INDEX inbox_by_conversation ON inbox (ref);
   CREATE TABLE message_keys (
     ref INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
     key TEXT NOT NULL,
     digest TEXT NOT NULL,
     PRIMARY KEY (ref, key)
   ) STRICT, WITHOUT ROWID;`,
];

const BUSY_TIMEOUT_MS = 10_000;

/** Makes an empty file that only its owner can read. SQLite gives its journals the same mode. */
export function createPrivateFile(path: string): void {
  // Never open one that exists: closing any descriptor of a file drops all of this process's locks on it.
  if (existsSync(path)) return;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, '', { flag: 'a', mode: 0o600 });
}

export function isBusy(error: unknown): boolean {
  return error instanceof Database.SqliteError && error.code.startsWith('SQLITE_BUSY');
}

/** Opens the file in the current format. A file of a newer format is refused before anything is written. */
export function openDatabase(path: string): Database.Database {
  createPrivateFile(path);
  const db = new Database(path, { timeout: BUSY_TIMEOUT_MS });
  const format = () => {
    const found = db.pragma('user_version', { simple: true }) as number;
    if (found > MIGRATIONS.length) throw tooNew(path, found, MIGRATIONS.length);
    return found;
  };
  try {
    const current = format() === MIGRATIONS.length;
    useWriteAheadLog(db);
    // This build of SQLite would otherwise skip the sync that makes a commit survive a power cut.
    db.pragma('synchronous = FULL');
    db.pragma('foreign_keys = ON');
    db.pragma('secure_delete = ON');
    const migrate = db.transaction(() => {
      for (const migration of MIGRATIONS.slice(format())) db.exec(migration);
      db.pragma(`user_version = ${MIGRATIONS.length}`);
    });
    if (!current) migrate.immediate();
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** When two processes switch a new file at once, SQLite refuses one of them without waiting. */
function useWriteAheadLog(db: Database.Database): void {
  for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ; ) {
    try {
      db.pragma('journal_mode = WAL');
      return;
    } catch (error) {
      if (!isBusy(error) || Date.now() > deadline) throw error;
    }
  }
}
