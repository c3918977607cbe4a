import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { openOn, startModel } from './harness.js';
import { noPostgres, usePostgres } from './postgres.js';

function sqliteAt(model) {
  mkdirSync(model.data, { recursive: true });
  const file = join(model.data, 'meanwhile.db');
  return {
    file,
    table: 'chats',
    open: (options = {}) => openOn(model, options),
    async sql(text) {
      const db = new Database(file);
      try {
        const statement = db.prepare(text);
        return statement.reader ? statement.all() : statement.run();
      } finally {
        db.close();
      }
    },
  };
}

async function postgresAt(model, server) {
  const url = await server.database();
  return {
    url,
    table: 'meanwhile.conversations',
    open: (options = {}) => openOn(model, { store: postgres(url), ...options }),
    sql: (text) => server.sql(`${url}?options=-csearch_path%3Dmeanwhile`, text),
  };
}

/**
 * Declares a suite once for each store. `newPlace(script)` starts a scripted model beside an empty store, and gives
 * `model`, `open` for any number of runtimes on that store, and `sql` to inspect or damage it. `table` has a
 * row for each conversation. The third argument gives an empty store for a model, to a place that several tests share.
 */
export function onEachStore(suite) {
  const placesFrom = (storeAt) => async (script) => {
    const model = await startModel(script);
    return { model, ...(await storeAt(model)) };
  };
  describe('SQLite', () => suite(placesFrom(sqliteAt), 'sqlite', sqliteAt));
  describe.skipIf(noPostgres)('PostgreSQL', () => {
    const server = usePostgres();
    const storeAt = (model) => postgresAt(model, server);
    suite(placesFrom(storeAt), 'postgres', storeAt);
  });
}
