import type { Cluster } from '../cluster.js';
import { isUnfinished } from '../control.js';
import { timedBoxOf } from '../rows.js';
import {
  type Description,
  type Lease,
  type NewConversation,
  notFound,
  type Page,
  type Store,
  type TimedBox,
} from '../store.js';
import { boxColumns } from './commit.js';
import { Database } from './database.js';
import { DESCRIBE, type DescriptionRow, descriptionOf, OWNED } from './descriptions.js';
import { startJobRunner } from './job-runner.js';
import { Leases } from './leases.js';
import { post, replyTo } from './mail.js';
import { migrate } from './migrations.js';
import { Node } from './node.js';
import { loadPeers } from './peers.js';
import { reap } from './remote-calls.js';

export interface PostgresSettings {
  readonly capacity: number;
  readonly leaseMs: number;
  readonly connections: number;
}

const BOXES_PER_INSERT = 1000;

const CREATE = `
  INSERT INTO meanwhile.conversations (id, session, control, unfinished, box_count, created_at, updated_at)
  VALUES ($1, $2, $3, $4, $5, $6, $6) ON CONFLICT DO NOTHING RETURNING ref`;

/** A database that any number of machines share. */
export class PostgresStore implements Store {
  readonly cluster: Cluster;
  readonly #db: Database;
  readonly #node: Node;
  readonly #leases: Leases;

  private constructor(db: Database, { capacity, leaseMs }: PostgresSettings) {
    const node = new Node(db, leaseMs);
    this.#db = db;
    this.#node = node;
    this.#leases = new Leases(db, node);
    node.everyBeat(() => node.join().then(() => reap(db)));
    this.cluster = {
      capacity,
      join: () => node.join(),
      stopRetrying: () => db.stopRetrying(),
      post: (id, command) => post(db, node, id, command),
      replyTo: (ticket) => replyTo(db, ticket),
      hint: (hint) => node.link.send(hint),
      listen: (listener) => node.link.listen(listener),
      work: (setup) => startJobRunner(db, node, setup),
    };
  }

  static async open(url: string, settings: PostgresSettings): Promise<PostgresStore> {
    const db = new Database(await loadPeers(), url, settings.connections);
    try {
      await migrate(db);
    } catch (error) {
      await db.close();
      throw error;
    }
    const store = new PostgresStore(db, settings);
    await store.#node.start();
    return store;
  }

  async create(id: string, { session, at, control, boxes }: NewConversation): Promise<boolean> {
    const values = [id, session, controlToJson(control), isUnfinished(control), boxes.length, at];
    if (boxes.length === 0) return (await this.#db.query(CREATE, values)).length > 0;
    return this.#db.transaction(async (client) => {
      const [row] = (await client.query<{ ref: string }>(CREATE, values)).rows;
      for (let from = 0; row && from < boxes.length; from += BOXES_PER_INSERT) {
        await client.query(
          'INSERT INTO meanwhile.boxes SELECT $1, * FROM unnest($2::int[], $3::text[], $4::float8[], $5::float8[])',
          [row.ref, ...boxColumns(boxes.slice(from, from + BOXES_PER_INSERT))],
        );
      }
      return row !== undefined;
    });
  }

  claim(id: string): Promise<Lease> {
    return this.#leases.claim(id);
  }

  /** Needs no owner's consent: with the row gone, the owner is fenced off like any other that has lost it. */
  async delete(id: string): Promise<void> {
    const deleted = await this.#db.query('DELETE FROM meanwhile.conversations WHERE id = $1 RETURNING ref', [id]);
    if (deleted.length === 0) throw notFound(id);
    this.#node.link.send({ type: 'revoked', id });
    this.#node.link.send({ type: 'changed', id });
  }

  async describe(id: string): Promise<Description | undefined> {
    return (await this.#db.query<DescriptionRow>(`${DESCRIBE} WHERE c.id = $1`, [id])).map(descriptionOf)[0];
  }

  async list({ limit, after }: Page): Promise<Description[]> {
    const rows = await this.#db.query<DescriptionRow>(
      `${DESCRIBE} WHERE (c.updated_at, c.id) < ($1, $2) ORDER BY c.updated_at DESC, c.id DESC LIMIT $3`,
      [after?.updatedAt ?? Number.MAX_SAFE_INTEGER, after?.id ?? '', limit],
    );
    return rows.map(descriptionOf);
  }

  /** In random order, so that nodes which look at the same moment go for different ones. */
  async abandoned(): Promise<string[]> {
    const rows = await this.#db.query<{ id: string }>(`
      SELECT id FROM meanwhile.conversations c
      WHERE ref IN (SELECT ref FROM meanwhile.conversations WHERE unfinished
                    UNION SELECT ref FROM meanwhile.mail WHERE answered_at IS NULL)
        AND NOT ${OWNED} ORDER BY random()`);
    return rows.map(({ id }) => id);
  }

  async read(id: string, after: number, limit: number): Promise<TimedBox[]> {
    const rows = await this.#db.query<{ id: number; box: string; time_from: number; time_to: number }>(
      `SELECT id, box, time_from, time_to FROM meanwhile.boxes
       WHERE ref = (SELECT ref FROM meanwhile.conversations WHERE id = $1) AND id > $2::bigint ORDER BY id LIMIT $3`,
      [id, after, limit],
    );
    return rows.map((row) => timedBoxOf([row.id, row.box, row.time_from, row.time_to]));
  }

  async readKey(id: string, key: string): Promise<string | undefined> {
    const find =
      'SELECT digest FROM meanwhile.message_keys JOIN meanwhile.conversations USING (ref) WHERE id = $1 AND key = $2';
    return (await this.#db.query<{ digest: string }>(find, [id, key]))[0]?.digest;
  }

  async close(): Promise<void> {
    this.#db.stopRetrying();
    await this.#node.close();
    await this.#db.close();
  }
}
