import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import Database from 'better-sqlite3';
import { createPrivateFile, isBusy } from './file.js';

/**
 * Tells live owners from dead ones. Each owner holds a lock on a file of its own, and the operating system drops the
 * lock as the process dies. Unlike a process ID, that is never reused, and it works between containers.
 */
export class Owners {
  readonly self = randomUUID();
  readonly #folder: string;
  #lock: Database.Database | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Must come before `self` is written anywhere. */
  register(): void {
    if (this.#lock) return;
    createPrivateFile(this.#path(this.self));
    const lock = new Database(this.#path(this.self));
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN EXCLUSIVE');
    this.#lock = lock;
  }

  isAlive(owner: string): boolean {
    let probe: Database.Database | undefined;
    try {
      probe = new Database(this.#path(owner), { readonly: true, timeout: 0 });
      probe.pragma('user_version');
      return false;
    } catch (error) {
      if (isBusy(error)) return true;
      if (existsSync(this.#path(owner))) throw error;
      return false;
    } finally {
      probe?.close();
    }
  }

  forget(deadOwner: string): void {
    rmSync(this.#path(deadOwner), { force: true });
  }

  close(): void {
    if (!this.#lock) return;
    this.#lock.close();
    this.forget(this.self);
  }

  #path(owner: string): string {
    return join(this.#folder, `${basename(owner)}.lock`);
  }
}
