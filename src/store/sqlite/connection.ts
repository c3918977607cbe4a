import type Database from 'better-sqlite3';
import { isDamage } from '../damage.js';
import { emptyLog, openDatabase } from './file.js';
import { FileGuard } from './file-guard.js';
import { Statements } from './statements.js';

interface Write {
  run(): () => void;
  reject(error: unknown): void;
}

/** An open database, with prepared statements, and one sync to disk for all the writes of a turn of the event loop. */
export class Connection extends Statements {
  readonly #transaction: Database.Transaction<(work: () => unknown) => unknown>;
  readonly #guard: FileGuard;
  #writes: Write[] = [];
  #undos: (() => void)[] = [];

  constructor(path: string) {
    super(openDatabase(path));
    this.#transaction = this.db.transaction((work) => work());
    this.#guard = new FileGuard(this, path);
  }

  /** Runs `work` on one consistent view. */
  read<T>(work: () => T): T {
    try {
      return this.#transaction(work) as T;
    } catch (error) {
      // A file that was copied over this one reads as damaged, because the log belongs to the old one.
      if (isDamage(error)) this.#guard.check();
      throw error;
    }
  }

  /** Runs `work` whole or not at all, and resolves once it is on disk. */
  write<T>(work: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const run = () => {
        const result = work();
        return () => resolve(result);
      };
      if (this.#writes.push({ run, reject }) === 1) setImmediate(() => this.#flush());
    });
  }

  /** Within a write: `undo` puts back what the write changed in memory, if its transaction fails. */
  onRollback(undo: () => void): void {
    this.#undos.push(undo);
  }

  /** Empties the write-ahead log, whose old pages may still hold deleted text. */
  emptyLog(): void {
    emptyLog(this.db);
  }

  close(): void {
    this.#flush();
    this.db.close();
  }

  #flush(): void {
    const writes = this.#writes;
    this.#writes = [];
    if (writes.length > 0) this.#commit(writes);
  }

  #commit(writes: Write[]): void {
    let begun = false;
    try {
      this.#guard.check();
      const resolvers = this.#transaction.immediate(() => {
        begun = true;
        return writes.map(({ run }) => run());
      }) as (() => void)[];
      this.#undos = [];
      for (const resolve of resolvers) resolve();
    } catch (error) {
      for (const undo of this.#undos.splice(0).reverse()) undo();
      // One write that cannot be made, say for its size, must not take the others with it.
      if (begun && writes.length > 1) for (const write of writes) this.#commit([write]);
      else for (const { reject } of writes) reject(error);
    }
  }
}
