import { rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { createPrivateFile, isBusy } from '../../../store/sqlite/file.js';
import type { HostFiles } from '../record.js';
import { isListening } from '../socket.js';

const RETRY_MS = 50;

/**
 * Makes this process the conversation's only host until it exits, however it exits. Resolves with false if another is.
 * While another is starting or closing, it waits to see which of the two it will be.
 */
export async function becomeHost(files: HostFiles): Promise<boolean> {
  while (!tryLock(files.path('lock'))) {
    const socket = files.read()?.host?.socket;
    if (socket && (await isListening(socket))) return false;
    // By chance, because two that try at the same moment can both be refused.
    await sleep(RETRY_MS * (0.5 + Math.random()));
  }
  return true;
}

/** Node cannot lock a file, but SQLite can. */
function tryLock(path: string): boolean {
  const identity = () => statSync(path, { throwIfNoEntry: false, bigint: true })?.ino;
  createPrivateFile(path);
  const opened = identity();
  const lock = new Database(path, { timeout: 0 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (isBusy(error) || identity() !== opened) return false;
    throw error;
  }
  // The last holder removes the file as it exits, and a lock on a removed file keeps nobody out.
  if (opened === undefined || identity() !== opened) {
    lock.close();
    return false;
  }
  process.once('exit', () => {
    // Windows cannot remove a file that is open.
    if (process.platform !== 'win32') rmSync(path, { force: true });
    lock.close();
  });
  return true;
}
