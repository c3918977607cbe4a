import type { Pool, PoolClient } from 'pg';
import { MeanwhileError } from '../../../base/errors.js';
import { Database } from '../database.js';
import type { Peers } from '../peers.js';
import { failure, USE_SESSION_MODE } from './failures.js';
import { refusesEncryptionChoice, urlsToTry } from './ssl-mode.js';

/** Other clients of a busy pooler can make one round look right by chance. */
const ROUNDS = 4;

/** Connects in the first way that `sslmode` allows and the server takes. All later connections are made that way. */
export async function connect(peers: Peers, url: string, connections: number): Promise<Database> {
  let db: Database | undefined;
  let lastError: unknown;
  for (const candidate of urlsToTry(peers.pg, url)) {
    try {
      db = new Database(peers, candidate, connections);
      if (await keepsSessions(db.pool)) return db;
      throw new MeanwhileError('store_failed', `${db.where} shares sessions between connections. ${USE_SESSION_MODE}`);
    } catch (error) {
      await db?.close();
      lastError = error;
      if (!refusesEncryptionChoice(error)) break;
    }
  }
  throw failure(db?.where ?? 'PostgreSQL', lastError);
}

/** Whether a connection keeps one server process, and has it to itself. A pooler does not tell its mode. */
async function keepsSessions(pool: Pool): Promise<boolean> {
  const processOf = async (client: PoolClient) =>
    (await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid')).rows[0]?.pid;
  let one: PoolClient | undefined;
  let other: PoolClient | undefined;
  try {
    one = await pool.connect();
    other = await pool.connect();
    // In this order, a pooler that reuses its last process shows as well as one that takes them in turn.
    const [ones, others] = [new Set(), new Set()];
    for (let round = 0; round < ROUNDS; round += 1) {
      ones.add(await processOf(one)).add(await processOf(one));
      others.add(await processOf(other));
    }
    return ones.size === 1 && others.size === 1 && new Set([...ones, ...others]).size === 2;
  } finally {
    one?.release();
    other?.release();
  }
}
