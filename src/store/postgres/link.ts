import pLimit from 'p-limit';
import type { Client, QueryResultRow } from 'pg';
import type { Hint } from '../cluster.js';
import type { Database } from './database.js';

/** A hint for the runtime, or word that the activity feed has grown. */
type Notice = Hint | { readonly type: 'activity' };

const CHANNEL = 'meanwhile';
/** A notification holds just under 8000 bytes. */
const FRAGMENT_CHARS = 7800;
const BATCH_MS = 20;

/**
 * A node's own connection, for its heartbeat and for hints. Hints go out in batches and apart from the writes that they
 * announce, because PostgreSQL commits transactions that notify one at a time.
 */
export class Link {
  readonly #db: Database;
  readonly #self: string;
  readonly #timeoutMs: number;
  readonly #listeners: ((hint: Notice) => void)[] = [];
  readonly #oneAtATime = pLimit(1);
  #client: Promise<Client> | undefined;
  #outgoing: Notice[] = [];
  #timer: NodeJS.Timeout | undefined;
  #incoming = '';
  #closed = false;

  constructor(db: Database, self: string, timeoutMs: number) {
    this.#db = db;
    this.#self = self;
    this.#timeoutMs = timeoutMs;
  }

  /** Runs one statement, once. After a failure the next one connects anew. */
  query<Row extends QueryResultRow>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.#oneAtATime(async () => {
      if (this.#closed) throw new Error('The store is closed.');
      this.#client ??= this.#connect();
      try {
        return (await (await this.#client).query<Row>(text, values)).rows;
      } catch (error) {
        void this.#disconnect();
        throw error;
      }
    });
  }

  listen(listener: (hint: Notice) => void): void {
    this.#listeners.push(listener);
  }

  /** Tells this node's own listeners. */
  deliver(hint: Notice): void {
    for (const listener of this.#listeners) listener(hint);
  }

  send(hint: Notice): void {
    if (this.#closed) return;
    this.#outgoing.push(hint);
    this.#timer ??= setTimeout(() => void this.#flush(), BATCH_MS);
  }

  async close(): Promise<void> {
    await this.#flush();
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#oneAtATime(() => this.#disconnect());
  }

  async #flush(): Promise<void> {
    clearTimeout(this.#timer);
    const hints = this.#outgoing.splice(0);
    // All ASCII, so that it can be cut anywhere and a character is a byte.
    const json = JSON.stringify(hints).replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
    const count = Math.ceil(json.length / FRAGMENT_CHARS);
    const fragments = Array.from(
      { length: count },
      (_, at) => `${this.#self} ${at + 1}/${count} ${json.slice(at * FRAGMENT_CHARS, (at + 1) * FRAGMENT_CHARS)}`,
    );
    const notify = 'SELECT pg_notify($1, fragment) FROM unnest($2::text[]) AS fragment';
    if (hints.length > 0) await this.query(notify, [CHANNEL, fragments]).catch(() => undefined);
    this.#timer = this.#outgoing.length > 0 ? setTimeout(() => void this.#flush(), BATCH_MS) : undefined;
  }

  /** The notifications of one transaction arrive together and in order. */
  #receive(payload: string): void {
    const [head = '', sender, part, count] = /^(\S+) (\d+)\/(\d+) /.exec(payload) ?? [];
    if (!sender || sender === this.#self) return;
    this.#incoming = (part === '1' ? '' : this.#incoming) + payload.slice(head.length);
    if (part !== count) return;
    try {
      for (const hint of JSON.parse(this.#incoming) as Notice[]) this.deliver(hint);
    } catch {
      // Nothing depends on a hint, so one that cannot be read is dropped.
    }
  }

  async #connect(): Promise<Client> {
    const client = this.#db.client(this.#timeoutMs);
    client.on('notification', ({ payload = '' }) => this.#receive(payload));
    try {
      await client.connect();
      // Heartbeats and hints need not survive a crash of the server, so they do not wait for the disk.
      await client.query(`LISTEN ${CHANNEL}; SET synchronous_commit = off`);
      await this.#db.followServer(client);
      return client;
    } catch (error) {
      void client.end();
      throw error;
    }
  }

  async #disconnect(): Promise<void> {
    const connecting = this.#client;
    this.#client = undefined;
    await connecting?.then((client) => client.end()).catch(() => undefined);
  }
}
