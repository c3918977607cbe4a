import type Database from 'better-sqlite3';
import { openDatabase } from './file.js';

interface Write {
  run(): () => void;
  reject(error: unknown): void;
}

/** An open database, with prepared statements, and one sync to disk for all the writes of a turn of the event loop. */
export class Connection {
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement<unknown[]>>();
  readonly #transaction: Database.Transaction<(work: () => unknown) => unknown>;
  #writes: Write[] = [];

  constructor(path: string) {
    this.#db = openDatabase(path);
    this.#transaction = this.#db.transaction((work) => work());
  }

  sql<Row>(text: string): Database.Statement<unknown[], Row> {
    const statement = this.#statements.get(text) ?? this.#db.prepare(text);
    this.#statements.set(text, statement);
    return statement as Database.Statement<unknown[], Row>;
  }

  /** Runs `work` on one consistent view. */
  read<T>(work: () => T): T {
    return this.#transaction(work) as T;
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

  /** The log keeps old copies of pages, and so deleted text. If it cannot be emptied now, the last close does it. */
  emptyLog(): void {
    try {
      this.#db.pragma('wal_checkpoint(TRUNCATE)');
    } catch {
      // The deletion itself is stored, so it must not be reported as failed.
    }
  }

  close(): void {
    this.#flush();
    this.#db.close();
  }

  #flush(): void {
    const writes = this.#writes;
    this.#writes = [];
    if (writes.length > 0) this.#commit(writes);
  }

  #commit(writes: Write[]): void {
    let begun = false;
    try {
      const resolvers = this.#transaction.immediate(() => {
        begun = true;
        return writes.map(({ run }) => run());
      }) as (() => void)[];
      for (const resolve of resolvers) resolve();
    } catch (error) {
      // One write that cannot be made, say for its size, must not take the others with it.
      if (begun && writes.length > 1) for (const write of writes) this.#commit([write]);
      else for (const { reject } of writes) reject(error);
    }
  }
}
