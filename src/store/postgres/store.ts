import type { ExchangeEnd } from '../../domain/control.js';
import type { Cluster, Hint } from '../cluster.js';
import type { OnDamage } from '../damage.js';
import type { CommandToPost, Posted } from '../posted.js';
import { exchangesOf, fileOf, keysOf, keyValueOf, timedBoxOf } from '../rows.js';
import type { ScheduleStore } from '../schedules.js';
import {
  type CallKeys,
  type Description,
  type Due,
  type Identity,
  type Lease,
  type NewConversation,
  notFound,
  type Page,
  type Renaming,
  type Store,
  type TimedBox,
  type TreeTokens,
} from '../store.js';
import type { UsageLedger } from '../usage-rows.js';
import { PostgresActivity } from './activity.js';
import { callKeys } from './call-keys.js';
import { describeWithCommands, post, replyTo } from './commands.js';
import { connect } from './connection/connect.js';
import { create, rename } from './create.js';
import type { Database } from './database.js';
import { type DescriptionRow, describe, descriptionOf, OWNED } from './descriptions.js';
import { migrate } from './format/migrations.js';
import { Leases } from './leases.js';
import { list } from './list.js';
import { Node } from './node.js';
import { loadPeers } from './peers.js';
import { startJobRunner } from './queue/job-runner.js';
import { reap } from './queue/remote-calls.js';
import { markRestored } from './restore.js';
import { postgresSchedules } from './schedules.js';
import { usageLedger } from './usage.js';

export interface PostgresSettings {
  readonly capacity: number;
  readonly leaseMs: number;
  readonly connections: number;
}

const NAMED = '(SELECT ref FROM meanwhile.conversations WHERE name = $1)';
const REF = '(SELECT ref FROM meanwhile.conversations WHERE name = $1 AND incarnation = $2)';

/** The conversation $1 and all its descendants. */
const TREE = `
  WITH RECURSIVE tree AS (
    SELECT ref, name, tokens, deleted_tokens FROM meanwhile.conversations WHERE name = $1
    UNION
    SELECT child.* FROM tree,
      LATERAL (SELECT ref, name, tokens, deleted_tokens FROM meanwhile.conversations WHERE parent = tree.name OFFSET 0) child
  )`;

const NAMES_IN_TREE = `${TREE} SELECT name FROM tree WHERE EXISTS ${REF}`;

// The foreign key also deletes a child that is created while this runs. Its owner finds out at its next heartbeat.
const DELETE = `
  ${TREE}, deleted AS (
    DELETE FROM meanwhile.conversations WHERE name = $1 AND incarnation = $2 RETURNING parent
  ), kept AS (
    UPDATE meanwhile.conversations SET deleted_tokens = deleted_tokens + (SELECT sum(tokens + deleted_tokens) FROM tree)
    WHERE name = (TABLE deleted)
  )
  SELECT name FROM tree WHERE EXISTS (TABLE deleted)`;

// In random order, so that nodes which look at the same moment try to claim different ones.
const ABANDONED = `
  SELECT name AS id, incarnation FROM (
    SELECT name, incarnation, owner_id FROM meanwhile.conversations WHERE unfinished AND agent = ANY($1)
    UNION
    SELECT name, incarnation, owner_id FROM meanwhile.conversations WHERE unfinished AND root_agent = ANY($1)
    UNION
    SELECT name, incarnation, owner_id FROM (SELECT DISTINCT ref FROM meanwhile.commands WHERE answered_at IS NULL) m,
      LATERAL (
        SELECT name, incarnation, owner_id, agent, root_agent FROM meanwhile.conversations WHERE ref = m.ref LIMIT 1
      ) addressee
    WHERE agent = ANY($1) OR root_agent = ANY($1)
  ) c WHERE NOT ${OWNED} ORDER BY random()`;

const dueBy = (column: string) => `
  SELECT d.* FROM (SELECT DISTINCT unnest($1::text[])) agents (name), LATERAL (
    SELECT c.name AS id, due_at AS "dueAt" FROM meanwhile.conversations c
    WHERE ${column} = agents.name AND due_at IS NOT NULL AND NOT ${OWNED} ORDER BY due_at LIMIT $2
  ) d`;

const DUE = `${dueBy('agent')} UNION ${dueBy('root_agent')} ORDER BY "dueAt" LIMIT $2`;

// The length of a long text is stored beside it, so the boxes that are left out are not read.
const READ = `
  SELECT id, box, time_from, time_to FROM (
    SELECT *, sum(octet_length(box)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS size FROM meanwhile.boxes
    WHERE ref = ${REF} AND id > $3::bigint ORDER BY id LIMIT $4
  ) b WHERE size <= $5::float8 OR size = octet_length(box) ORDER BY id`;

/** A database that any number of machines share. */
export class PostgresStore implements Store {
  readonly cluster: Cluster;
  readonly activity: PostgresActivity;
  readonly callKeys: CallKeys;
  readonly usage: UsageLedger;
  readonly schedules: ScheduleStore;
  readonly #db: Database;
  readonly #node: Node;
  readonly #leases: Leases;

  private constructor(db: Database, { capacity, leaseMs }: PostgresSettings) {
    const node = new Node(db, leaseMs);
    this.#db = db;
    this.#node = node;
    this.callKeys = callKeys(db);
    this.usage = usageLedger(db);
    this.schedules = postgresSchedules(db, node.link);
    this.#leases = new Leases(db, node);
    this.activity = new PostgresActivity(db, node);
    node.everyBeat(() => node.join().then(() => reap(db, node.id)));
    this.cluster = {
      capacity,
      get thawing() {
        return node.thaw.pending;
      },
      join: () => node.join(),
      stopRetrying: () => db.stopRetrying(),
      hint: (hint) => node.link.send(hint),
      work: (setup) => startJobRunner(db, node, setup),
    };
  }

  static async open(url: string, settings: PostgresSettings): Promise<PostgresStore> {
    const db = await connect(await loadPeers(), url, settings.connections);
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

  create(id: string, conversation: NewConversation): Promise<boolean> {
    return create(this.#db, id, conversation);
  }

  rename(renamings: ReadonlyMap<string, Renaming>): Promise<boolean> {
    return rename(this.#db, renamings);
  }

  claim(id: string): Promise<Lease> {
    return this.#leases.claim(id);
  }

  post(to: Identity, command: CommandToPost): Promise<Posted> {
    return post(this.#db, (hint) => this.#node.link.send(hint), to, command);
  }

  replyTo(ticket: string): Promise<string | undefined> {
    return replyTo(this.#db, ticket);
  }

  listen(listener: (hint: Hint) => void): void {
    this.#node.link.listen((notice) => notice.type !== 'activity' && listener(notice));
  }

  /** It does not wait for the owners. Once the rows are gone their writes are refused, as after a lost lease. */
  async delete({ id, incarnation }: Identity): Promise<void> {
    const found = await this.#db.query<{ name: string }>(NAMES_IN_TREE, [id, incarnation]);
    if (found.length === 0) throw notFound(id);
    const deleted = await this.#db.query<{ name: string }>(DELETE, [id, incarnation]);
    // If its answer was lost, the statement has been sent again and has found nothing left.
    for (const { name } of deleted.length > 0 ? deleted : found) {
      for (const type of ['revoked', 'changed'] as const) {
        this.#node.link.send({ type, id: name });
        // The caller knows of the conversation that it named, but this node may also own or show a descendant.
        if (name !== id) this.#node.link.deliver({ type, id: name });
      }
    }
  }

  async describe(id: string): Promise<Description | undefined> {
    return (await this.#db.query<DescriptionRow>(describe(NAMED), [id])).map(descriptionOf)[0];
  }

  describeWithCommands(id: string): Promise<{ description: Description; commands: string[] } | undefined> {
    return describeWithCommands(this.#db, id);
  }

  async exists({ id, incarnation }: Identity): Promise<boolean> {
    return (await this.#db.query(REF, [id, incarnation])).length > 0;
  }

  list(page: Page): Promise<Description[]> {
    return list(this.#db, page);
  }

  abandoned(agents: readonly string[]): Promise<Identity[]> {
    return this.#db.query<Identity>(ABANDONED, [agents]);
  }

  due(agents: readonly string[], limit: number): Promise<Due[]> {
    return this.#db.query<Due>(DUE, [agents, limit]);
  }

  async tokensOfTree(id: string): Promise<TreeTokens> {
    const sums = 'coalesce(sum(tokens + deleted_tokens), 0) AS counted, coalesce(sum(deleted_tokens), 0) AS deleted';
    return (await this.#db.query<TreeTokens>(`${TREE} SELECT ${sums} FROM tree`, [id]))[0] as TreeTokens;
  }

  async read({ id, incarnation }: Identity, after: number, limit: number, maxBytes = Infinity): Promise<TimedBox[]> {
    const rows = await this.#db.query<{ id: number; box: string; time_from: number; time_to: number }>(READ, [
      id,
      incarnation,
      after,
      limit,
      maxBytes,
    ]);
    return rows.map((row) => timedBoxOf(id, [row.id, row.box, row.time_from, row.time_to]));
  }

  async readKey({ id, incarnation }: Identity, key: string): Promise<string | undefined> {
    const find = `SELECT value FROM meanwhile.message_keys WHERE ref = ${REF} AND key = $3`;
    const [row] = await this.#db.query<{ value: string }>(find, [id, incarnation, key]);
    return row && keyValueOf(id, [key, row.value]);
  }

  async readKeys({ id, incarnation }: Identity, onDamage?: OnDamage): Promise<Map<string, string>> {
    const all = `SELECT key, value FROM meanwhile.message_keys WHERE ref = ${REF} ORDER BY key`;
    const rows = await this.#db.query<{ key: string; value: string }>(all, [id, incarnation]);
    return keysOf(
      id,
      rows.map(({ key, value }) => [key, value]),
      onDamage,
    );
  }

  async readFile({ id, incarnation }: Identity, digest: string): Promise<string | undefined> {
    const find = `SELECT contents FROM meanwhile.files WHERE ref = ${REF} AND digest = $3`;
    const [row] = await this.#db.query<{ contents: string }>(find, [id, incarnation, digest]);
    return row && fileOf(id, digest, row.contents);
  }

  async readExchanges(
    { id, incarnation }: Identity,
    boxId: number,
    limit: number,
    onDamage?: OnDamage,
  ): Promise<ExchangeEnd[]> {
    const find = `SELECT through, stopped, checksum FROM meanwhile.exchanges WHERE ref = ${REF} AND through >= $3 ORDER BY through LIMIT $4`;
    const rows = await this.#db.query<ExchangeEnd & { checksum: number }>(find, [id, incarnation, boxId, limit]);
    return exchangesOf(
      id,
      rows.map(({ through, stopped, checksum }) => [through, stopped, checksum]),
      onDamage,
    );
  }

  markRestored(): Promise<number> {
    return markRestored(this.#db);
  }

  async close(): Promise<void> {
    this.#db.stopRetrying();
    await this.#node.close();
    await this.#db.close();
  }
}
