import { randomUUID } from 'node:crypto';
import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { isDamage, storeError } from '../damage.js';
import { BUSY_TIMEOUT_MS, databasePath } from './file.js';
import { markAsBackup } from './restore.js';

/**
 * Copies a data folder's database as of one moment, in whichever format it is, while other processes go on writing to it.
 * `file` appears only once it is complete, and holds no deleted text. It is marked, so that whoever opens it holds its
 * unfinished work.
 */
export function backUp(folder: string, file: string): void {
  const path = databasePath(folder);
  if (!existsSync(path)) throw new MeanwhileError('not_found', `There is no store at ${path}.`);
  if (existsSync(file)) throw new MeanwhileError('already_exists', `${file} exists already. Choose a new name.`);
  const partial = `${file}.${randomUUID().slice(0, 8)}.partial`;
  let db: Database.Database | undefined;
  try {
    writeFileSync(partial, '', { flag: 'wx', mode: 0o600 });
    db = new Database(path, { fileMustExist: true, timeout: BUSY_TIMEOUT_MS });
    db.pragma('synchronous = FULL');
    db.prepare('VACUUM INTO ?').run(partial);
    mark(partial);
    renameSync(partial, file);
  } catch (cause) {
    if (existsSync(partial)) rmSync(partial);
    if (isDamage(cause)) throw storeError(path, cause);
    throw new MeanwhileError('store_failed', `${path} was not copied to ${file}: ${messageOf(cause)}.`, { cause });
  } finally {
    db?.close();
  }
}

function mark(file: string): void {
  const copy = new Database(file);
  try {
    copy.pragma('synchronous = FULL');
    markAsBackup(copy);
    // With an ID of its own, the copy is noticed if it is written over the original while that is open.
    if (copy.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'file_id'").get())
      copy.exec('UPDATE file_id SET id = hex(randomblob(16))');
  } finally {
    copy.close();
  }
}
