import { type BigIntStats, statSync } from 'node:fs';
import { MeanwhileError } from '../../base/errors.js';
import { isDamage } from '../damage.js';
import type { Statements } from './statements.js';

const stat = (path: string) => statSync(path, { bigint: true, throwIfNoEntry: false });
const isSameFile = (a: BigIntStats | undefined, b: BigIntStats | undefined) => a?.ino === b?.ino && a?.dev === b?.dev;

/**
 * SQLite goes on writing to a file that has been deleted or replaced, and no restart would find those writes. This tells
 * whether the path still leads to the database that is open.
 */
export class FileGuard {
  readonly #db: Statements;
  readonly #path: string;
  readonly #log: BigIntStats | undefined;
  readonly #fileId: string | undefined;
  #file: BigIntStats | undefined;

  constructor(db: Statements, path: string) {
    this.#db = db;
    this.#path = path;
    // SQLite makes the log at the first read.
    this.#fileId = this.#readFileId();
    this.#file = stat(path);
    this.#log = stat(`${path}-wal`);
  }

  /** Call it before each write. Throws `store_failed`. */
  check(): void {
    const file = stat(this.#path);
    if (!isSameFile(file, this.#file) || !isSameFile(stat(`${this.#path}-wal`), this.#log)) throw this.#gone();
    if (file?.mtimeNs === this.#file?.mtimeNs && file?.size === this.#file?.size) return;
    // Only a checkpoint should change the file, but `cp` also writes into it. Without the cache, the ID comes from the disk.
    this.#db.sql('PRAGMA shrink_memory').run();
    if (this.#readFileId() !== this.#fileId) throw this.#gone();
    this.#file = file;
  }

  #readFileId(): string | undefined {
    try {
      return this.#db.sql<string>('SELECT id FROM file_id').pluck().get();
    } catch (error) {
      if (isDamage(error) || /no such table/.test(String(error))) return undefined;
      throw error;
    }
  }

  #gone(): MeanwhileError {
    const problem = `The store at ${this.#path} was deleted, moved or replaced while it was open, so it takes no more writes.`;
    const advice = 'Move its files back, or export what you need through this process and then restart it.';
    return new MeanwhileError('store_failed', `${problem} ${advice}`);
  }
}
