import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import Database from 'better-sqlite3';
import { tooNew } from '../store.js';
import { MIGRATIONS } from './migrations.js';
import { isBackup, refuseForeignLog, restoreIfBackup } from './restore.js';

export const BUSY_TIMEOUT_MS = 10_000;

export function databasePath(folder: string): string {
  return resolve(folder, 'meanwhile.db');
}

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

/**
 * Opens the file in the current format, with its unfinished work held if it is a backup. A file of a newer format is
 * refused before anything is written.
 */
export function openDatabase(path: string): Database.Database {
  createPrivateFile(path);
  refuseForeignLog(path);
  const db = new Database(path, { timeout: BUSY_TIMEOUT_MS });
  const format = () => {
    const found = db.pragma('user_version', { simple: true }) as number;
    if (found > MIGRATIONS.length) throw tooNew(path, found, MIGRATIONS.length);
    return found;
  };
  try {
    const current = format() === MIGRATIONS.length && !isBackup(db);
    useWriteAheadLog(db);
    // This build of SQLite would otherwise skip the sync that makes a commit survive a power cut.
    db.pragma('synchronous = FULL');
    // On macOS a plain sync leaves the data in the drive's cache.
    db.pragma('fullfsync = ON');
    db.pragma('checkpoint_fullfsync = ON');
    db.pragma('foreign_keys = ON');
    db.pragma('secure_delete = ON');
    const migrate = db.transaction(() => {
      for (const migration of MIGRATIONS.slice(format())) migration(db);
      db.pragma(`user_version = ${MIGRATIONS.length}`);
      restoreIfBackup(db);
    });
    if (!current) {
      migrate.immediate();
      // A migration can leave a log as large as the file, and SQLite does not shrink that by itself.
      emptyLog(db);
    }
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** If the log cannot be emptied now, the last close does it. */
export function emptyLog(db: Database.Database): void {
  try {
    db.pragma('wal_checkpoint(TRUNCATE)');
  } catch {
    // The write before this is stored, so it must not be reported as failed.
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
