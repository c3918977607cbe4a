import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { createPrivateFile, isBusy } from '../../store/sqlite/file.js';
import type { StoreFlags } from '../host/flags.js';
import { type HostFiles, hostsFolder, readRecord } from './host-files.js';
import { isListening, removeSocket } from './host-socket.js';

const RETRY_MS = 50;

/**
 * Makes this process the conversation's only host until it exits, however it exits. Resolves with false if another is.
 * While another is starting or closing, it waits to see which of the two it will be.
 */
export async function becomeHost(files: HostFiles): Promise<boolean> {
  for (;;) {
    const unlock = tryLock(files.path('lock'));
    if (unlock) {
      process.once('exit', unlock);
      return true;
    }
    const socket = files.read()?.host?.socket;
    if (socket && (await isListening(socket))) return false;
    // Add jitter: two processes that try at the same moment can both fail to get the lock.
    await sleep(RETRY_MS * (0.5 + Math.random()));
  }
}

/** Removes the lock and the socket of every host that was killed. Its record stays, for the next host. */
export function clearKilledHosts(flags: StoreFlags): void {
  const folder = hostsFolder(flags);
  for (const name of unlessFails(() => readdirSync(folder)) ?? []) {
    if (!name.endsWith('.lock')) continue;
    const unlock = unlessFails(() => tryLock(join(folder, name)));
    if (!unlock) continue;
    const socket = readRecord(join(folder, name.replace(/lock$/, 'json')))?.host?.socket;
    if (socket) unlessFails(() => removeSocket(socket));
    unlessFails(unlock);
  }
}

/** What is left over does no harm, so no command fails because of it, as on a disk that is read-only. */
function unlessFails<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Node cannot lock a file, but SQLite can. Returns the function that gives the lock up, or undefined if it is taken. */
function tryLock(path: string): (() => void) | undefined {
  const identity = () => statSync(path, { throwIfNoEntry: false, bigint: true })?.ino;
  createPrivateFile(path);
  const opened = identity();
  const lock = new Database(path, { timeout: 0 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (isBusy(error) || identity() !== opened) return undefined;
    throw error;
  }
  // The last holder removes the file as it exits, and a lock on a removed file keeps nobody out.
  if (opened === undefined || identity() !== opened) {
    lock.close();
    return undefined;
  }
  return () => {
    // Windows cannot remove a file that is open.
    if (process.platform !== 'win32') rmSync(path, { force: true });
    lock.close();
  };
}
