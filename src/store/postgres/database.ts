import { createHash } from 'node:crypto';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ClientConfig, DatabaseError, Pool, PoolClient, QueryResultRow } from 'pg';
import { MeanwhileError } from '../../base/errors.js';
import { failure } from './connection/failures.js';
import type { Peers } from './peers.js';

/** How long a statement is tried again while the server is away. That covers a restart, or a switch to a standby. */
const OUTAGE_MS = 30_000;
const STATEMENT_MS = 60_000;
/** While closing, how often the server is asked whether it is there, and how long it has to answer. */
const PROBE_EVERY_MS = 1000;
const PROBE_MS = 3000;

/** SQLSTATE codes of temporary failures: a lost connection, a deadlock, too many connections, a server stopping or starting. */
const PASSING = /^(?:08|40|53300|57P|25006)/;

function ignore(): void {}

/** Lets code that is written for the pool run within a transaction. */
export function queriesOn(client: PoolClient): Pick<Database, 'query'> {
  return { query: async (text, values = []) => (await client.query(text, [...values])).rows };
}

/**
 * A pool of connections. Every write that a conversation makes is a single statement, so a node that freezes holds no
 * lock, and each can safely be sent twice, so one whose answer was lost is simply sent again.
 */
export class Database {
  readonly peers: Peers;
  readonly pool: Pool;
  readonly #config: ClientConfig;
  readonly #where: string;
  readonly #names = new Map<string, string>();
  readonly #sockets = new Set<Socket>();
  readonly #pooled = new WeakSet<Socket>();
  #server: string | undefined;
  #retrying = true;
  #abandoned = false;

  constructor(peers: Peers, url: string, connections: number) {
    this.peers = peers;
    this.#config = {
      connectionString: url,
      fallback_application_name: 'meanwhile',
      stream: () => this.#socket(),
      keepAlive: true,
      connectionTimeoutMillis: 10_000,
      query_timeout: STATEMENT_MS,
    };
    // Never the URL itself, which may hold a password.
    const { host, port, database } = new peers.pg.Client(this.#config);
    this.#where = `PostgreSQL ${host}:${port}/${database}`;
    const stream = () => {
      const socket = this.#socket();
      this.#pooled.add(socket);
      return socket;
    };
    this.pool = new peers.pg.Pool({ ...this.#config, stream, max: connections });
    // A broken connection is dropped by the pool, and reported by the statement that was using it.
    this.pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
  }

  get where(): string {
    return this.#where;
  }

  /** A connection outside the pool, which a busy pool cannot hold up. */
  client(timeoutMs: number): Client {
    const timeouts = { connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs };
    return new this.peers.pg.Client({ ...this.#config, ...timeouts }).on('error', ignore);
  }

  /**
   * Asks a new connection which server it has reached, and drops the pool's connections if that has changed. A primary
   * that was replaced may never close them, and each statement sent there would wait for its timeout.
   */
  async followServer(client: Client): Promise<void> {
    const { rows } = await client.query<{ at: string }>('SELECT extract(epoch FROM pg_postmaster_start_time()) AS at');
    const [before, now] = [this.#server, String(rows[0]?.at)];
    this.#server = now;
    if (before === undefined || before === now) return;
    for (const socket of this.#sockets) if (this.#pooled.has(socket)) socket.destroy();
  }

  /** Runs one statement, which must be safe to repeat. */
  query<Row extends QueryResultRow>(text: string, values: readonly unknown[] = []): Promise<Row[]> {
    const name = this.#names.get(text) ?? `meanwhile_${createHash('sha256').update(text).digest('hex').slice(0, 16)}`;
    this.#names.set(text, name);
    return this.#persist(async () => (await this.pool.query<Row>({ name, text, values: [...values] })).rows);
  }

  /** Runs `work` once, in a transaction. */
  async transaction<T>(work: (client: PoolClient) => Promise<T>): Promise<T> {
    let client: PoolClient | undefined;
    try {
      client = await this.pool.connect();
      // A node that freezes here must not keep its locks. PgBouncer refuses this setting as a start-up parameter.
      await client.query(`BEGIN; SET LOCAL idle_in_transaction_session_timeout = ${STATEMENT_MS}`);
      const result = await work(client);
      await client.query('COMMIT');
      client.release();
      return result;
    } catch (error) {
      // Dropping the connection rolls back.
      client?.release(true);
      throw failure(this.#where, error);
    }
  }

  /** Whether a statement that failed with this error may succeed if it is sent again. */
  isPassing(error: unknown): boolean {
    return !(error instanceof this.peers.pg.DatabaseError) || PASSING.test(error.code ?? '');
  }

  /** The server's own error, if that is why `query` or `transaction` has rejected. */
  refusalIn(error: unknown): DatabaseError | undefined {
    const { cause } = error as Error;
    return cause instanceof this.peers.pg.DatabaseError ? cause : undefined;
  }

  /** From now on a statement that fails is not tried again, so that closing does not wait out an outage. */
  stopRetrying(): void {
    if (this.#retrying) void this.#abandonIfSilent();
    this.#retrying = false;
  }

  close(): Promise<void> {
    this.stopRetrying();
    return this.pool.end();
  }

  #socket(): Socket {
    const socket = new Socket();
    // `connect` reopens a destroyed socket, so this waits until the driver has called it.
    if (this.#abandoned) setImmediate(() => socket.destroy());
    return socket.once('connect', () => this.#sockets.add(socket)).once('close', () => this.#sockets.delete(socket));
  }

  /** Drops all connections if the server stops answering. Otherwise each statement of a close would wait for its timeout. */
  async #abandonIfSilent(): Promise<void> {
    do {
      await sleep(PROBE_EVERY_MS, undefined, { ref: false });
      if (this.pool.ended && this.#sockets.size === 0) return;
    } while (await this.#answers());
    this.#abandoned = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  async #answers(): Promise<boolean> {
    const probe = this.client(PROBE_MS);
    try {
      await probe.connect();
      // A pooler takes connections although the server behind it is silent.
      await probe.query('SELECT 1');
      return true;
    } catch (error) {
      return error instanceof this.peers.pg.DatabaseError;
    } finally {
      void probe.end();
    }
  }

  async #persist<T>(attempt: () => Promise<T>): Promise<T> {
    const deadline = Date.now() + OUTAGE_MS;
    for (let delay = 50; ; delay = Math.min(delay * 2, 1000)) {
      try {
        return await attempt();
      } catch (error) {
        const final =
          !this.isPassing(error) || error instanceof MeanwhileError || !this.#retrying || Date.now() > deadline;
        if (final) throw failure(this.#where, error);
        await sleep(delay);
      }
    }
  }
}
