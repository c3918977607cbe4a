import { afterAll, beforeAll } from 'vitest';
import { noPostgres, startPostgres } from './postgres-server.js';

if (noPostgres && process.env.CI) throw new Error('PostgreSQL is not installed, and under CI its tests must run.');
if (noPostgres) console.warn('Skipping the PostgreSQL tests: initdb and pg_ctl are not installed.');

export { noPostgres };

/** A server for the tests of the enclosing suite. Its methods are there once the suite has begun. */
export function usePostgres() {
  const server = {};
  beforeAll(async () => {
    Object.assign(server, await startPostgres(['fsync=off']));
  });
  afterAll(() => server.close?.());
  return server;
}
