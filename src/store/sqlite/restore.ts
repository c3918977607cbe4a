import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import type Database from 'better-sqlite3';
import { MeanwhileError } from '../../base/errors.js';
import { lineageOf } from '../../base/incarnation.js';
import type { PostedCommand } from '../posted.js';
import { holdOf, ticketsToDrop } from '../restore.js';
import { renewFeed } from './activity.js';
import { describe, ROW, type Row } from './reads.js';
import { holdSchedules } from './schedules.js';
import { Statements } from './statements.js';
import { applyChange } from './writes.js';

/** In the file's header, where every format has room for it. The bytes spell "MwBk". */
const BACKUP_MARK = 0x4d77426b;
const HEADER = { bytes: 100, markAt: 68, journalAt: 18 };
/** The value at `journalAt` in a file that has never had a write-ahead log. */
const NO_LOG = 1;

export function markAsBackup(db: Database.Database): void {
  db.pragma(`application_id = ${BACKUP_MARK}`);
}

export function isBackup(db: Database.Database): boolean {
  return db.pragma('application_id', { simple: true }) === BACKUP_MARK;
}

/**
 * Throws if a backup has been put in place of a database whose log is still there. SQLite would apply that log to the
 * backup, and ruin it.
 */
export function refuseForeignLog(path: string): void {
  const log = statSync(`${path}-wal`, { throwIfNoEntry: false });
  if (!log?.size || statSync(path).ctimeMs < log.mtimeMs) return;
  const header = Buffer.alloc(HEADER.bytes);
  const file = openSync(path, 'r');
  readSync(file, header);
  // The descriptor stays open, because closing it would drop the locks of any connection that this process has.
  if (header[HEADER.journalAt] !== NO_LOG || header.readInt32BE(HEADER.markAt) !== BACKUP_MARK) return;
  closeSync(file);
  const problem = `${path} is a backup, but the files ending in -wal and -shm beside it belong to the database that it replaced.`;
  throw new MeanwhileError('store_failed', `${problem} Stop whatever uses this folder, and move those two away.`);
}

/**
 * Within a write: does what `Store.markRestored` says. For a backup that is when it is first opened, so each restore of one
 * file gives other incarnations.
 */
export function holdUnfinished(db: Statements): number {
  const posted = db.sql<PostedCommand>('SELECT ticket, command FROM commands WHERE answered_at IS NULL').all();
  for (const ticket of ticketsToDrop(posted)) db.sql('DELETE FROM commands WHERE ticket = ?').run(ticket);
  renewFeed(db);
  holdSchedules(db);
  const next = db.sql<Row>(`SELECT ${ROW} FROM chats c WHERE ref > ? ORDER BY ref`);
  let held = 0;
  for (let row = next.get(0); row; row = next.get(row.ref)) {
    const incarnation = `${lineageOf(row.incarnation)}.${randomUUID()}`;
    db.sql('UPDATE chats SET incarnation = ?, owner_id = NULL WHERE ref = ?').run(incarnation, row.ref);
    const description = describe(db, row, false);
    const hold = holdOf(description);
    if (hold) applyChange(db, row.ref, { overview: description, boxCount: description.boxCount }, hold);
    held += Number(hold !== undefined);
  }
  return held;
}

/** Within a write. */
export function restoreIfBackup(db: Database.Database): void {
  if (!isBackup(db)) return;
  holdUnfinished(new Statements(db));
  db.pragma('application_id = 0');
}
