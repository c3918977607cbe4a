import type Database from 'better-sqlite3';

/** Prepares each statement of a database once. */
export class Statements {
  protected readonly db: Database.Database;
  readonly #prepared = new Map<string, Database.Statement<unknown[]>>();

  constructor(db: Database.Database) {
    this.db = db;
  }

  sql<Row>(text: string): Database.Statement<unknown[], Row> {
    const statement = this.#prepared.get(text) ?? this.db.prepare(text);
    this.#prepared.set(text, statement);
    return statement as Database.Statement<unknown[], Row>;
  }
}

/** How a part of the store reaches the store's connection. */
export interface Access {
  read<T>(ifEmpty: T, work: (db: Statements) => T): Promise<T>;
  write<T>(work: (db: Statements) => T): Promise<T>;
}
