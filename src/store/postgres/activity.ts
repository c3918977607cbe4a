// Transactions commit in another order than they began, so a number that a writer drew could appear behind a reader's
// cursor. So writers add items with no position. Readers number the committed ones, under a lock that no writer takes.
// A slow transaction then holds up nobody, and nothing depends on transaction IDs, which a dump does not keep.
import type { ActivityRecord } from '../../domain/activity.js';
import type { ActivityType } from '../../interface/activity.js';
import {
  type ActivityQuery,
  type ActivityRead,
  type ActivityStore,
  activityReadOf,
  activityRow,
  type Bookmark,
  bookmarkOf,
  EVERY_ITEM,
  type ItemRow,
  itemOf,
  newFeedId,
  PRUNE_BATCH,
  type PrunedRow,
  READ_BYTES,
  sealBookmark,
  tagsToRead,
} from '../activity.js';
import type { Database } from './database.js';
import type { Link } from './link.js';
import { presumedAlive } from './liveness.js';
import type { Node } from './node.js';

const TABLES = `
  CREATE TABLE meanwhile.activity (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    position bigint UNIQUE,
    ref bigint REFERENCES meanwhile.conversations ON DELETE CASCADE,
    type text NOT NULL,
    at double precision NOT NULL,
    tags text[] NOT NULL,
    item text NOT NULL
  );
  CREATE INDEX ON meanwhile.activity (ref);
  CREATE INDEX ON meanwhile.activity (id) WHERE position IS NULL;
  CREATE TABLE meanwhile.activity_tags (
    tag text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    item_id bigint NOT NULL REFERENCES meanwhile.activity ON DELETE CASCADE,
    PRIMARY KEY (tag, position)
  );
  CREATE INDEX ON meanwhile.activity_tags (item_id);
  CREATE TABLE meanwhile.activity_pruned (
    tag text COLLATE "C" NOT NULL,
    type text NOT NULL,
    through bigint NOT NULL,
    PRIMARY KEY (tag, type)
  );
  CREATE TABLE meanwhile.activity_readers (name text COLLATE "C" PRIMARY KEY, place text NOT NULL, owner_id text);
  CREATE TABLE meanwhile.activity_feed (id text PRIMARY KEY, last bigint NOT NULL);`;

const NUMBER_BATCH = 1000;

// The lock is taken first, and only if there is work. Once it is granted, `FOR UPDATE` gives the rows as they are now, so
// those that its last holder has numbered drop out. A row that is still locked is being deleted. The lock lasts until the
// commit is visible, so positions appear in order.
const NUMBER = `
  WITH feed AS (
    SELECT last FROM meanwhile.activity_feed
    WHERE (SELECT id FROM meanwhile.activity WHERE position IS NULL ORDER BY id LIMIT 1) IS NOT NULL FOR UPDATE
  ), fresh AS (
    SELECT id FROM meanwhile.activity WHERE position IS NULL AND EXISTS (TABLE feed)
    ORDER BY id LIMIT ${NUMBER_BATCH} FOR UPDATE SKIP LOCKED
  ), numbered AS (
    UPDATE meanwhile.activity SET position = (TABLE feed) + array_position(ARRAY(SELECT id FROM fresh ORDER BY id), id)
    WHERE id = ANY(ARRAY(TABLE fresh)) RETURNING id, position, tags
  ), tagged AS (
    INSERT INTO meanwhile.activity_tags SELECT unnest(tags || '${EVERY_ITEM}'::text), position, id FROM numbered
  )
  UPDATE meanwhile.activity_feed SET last = (SELECT max(position) FROM numbered) WHERE EXISTS (TABLE numbered)
  RETURNING (SELECT count(*)::int FROM numbered) AS count`;

// Each tag leads to every match, and the rarest gets furthest within the limit. As in `list.ts`, the limits are hidden from
// the planner. Parameters: $1 the position to read after, $2 tags, $3 types, $4 the limit.
const tagged = (tag: string) =>
  `SELECT position, item_id FROM meanwhile.activity_tags WHERE tag = ${tag} AND position > $1 ORDER BY position`;

const READ = `
  WITH feed AS (SELECT id, last FROM meanwhile.activity_feed LIMIT 1), source AS (
    SELECT t.tag, coalesce(
      (SELECT position FROM (${tagged('t.tag')} OFFSET (SELECT $4::bigint - 1) LIMIT 1) edge), (SELECT last FROM feed)
    ) AS through
    FROM unnest($2::text[]) t (tag) ORDER BY through DESC LIMIT 1
  ), sized AS (
    SELECT position, item, sum(octet_length(item)) OVER (ORDER BY position) AS size
    FROM (${tagged('(SELECT tag FROM source)')} LIMIT (SELECT $4::bigint)) candidate,
      LATERAL (SELECT type, item FROM meanwhile.activity WHERE id = item_id LIMIT 1) a
    WHERE type = ANY($3::text[])
  )
  SELECT id AS "feedId", last::float8, through::float8,
    ARRAY(
      SELECT json_build_array(position, CASE WHEN size <= ${READ_BYTES} OR size = octet_length(item) THEN item END)
      FROM sized ORDER BY position
    ) AS rows,
    ARRAY(SELECT json_build_array(tag, type, through) FROM meanwhile.activity_pruned WHERE tag = ANY($2::text[])) AS marks
  FROM feed, source`;

// `+ 0` keeps the planner on the conversation's own items.
const LATEST = `
  SELECT item FROM meanwhile.activity
  WHERE ref = (SELECT ref FROM meanwhile.conversations WHERE name = $1) AND type = $2 ORDER BY id + 0 DESC LIMIT 1`;

// It stops at the first item that is young enough, so what is left has no gap.
const PRUNE = `
  WITH oldest AS (
    SELECT id, max(at) OVER (ORDER BY position) AS youngest FROM (
      SELECT id, position, at FROM meanwhile.activity WHERE position IS NOT NULL ORDER BY position LIMIT ${PRUNE_BATCH}
    ) batch
  ), gone AS (
    DELETE FROM meanwhile.activity WHERE id = ANY(ARRAY(SELECT id FROM oldest WHERE youngest < $1)) RETURNING position, type, tags
  )
  INSERT INTO meanwhile.activity_pruned AS p
  SELECT tag, type, max(position) FROM gone, unnest(tags || '${EVERY_ITEM}'::text) tag GROUP BY tag, type ORDER BY tag, type
  ON CONFLICT (tag, type) DO UPDATE SET through = greatest(p.through, excluded.through) RETURNING tag`;

// A node that finds the name taken writes nothing. Parameters: $1 the name, $2 this node, $3 the place of a new name.
const CLAIM = `
  WITH added AS (
    INSERT INTO meanwhile.activity_readers VALUES ($1, $3, $2) ON CONFLICT DO NOTHING RETURNING place
  ), taken AS (
    UPDATE meanwhile.activity_readers r SET owner_id = $2
    WHERE name = $1 AND (owner_id = $2 OR NOT EXISTS (SELECT FROM ${presumedAlive('$2')} WHERE id = r.owner_id)) RETURNING place
  )
  TABLE added UNION ALL TABLE taken`;

/** A part of the migration to format 3. */
export function activityTables(): string {
  return `${TABLES} INSERT INTO meanwhile.activity_feed VALUES ('${newFeedId()}', 0);`;
}

/**
 * An `INSERT` that adds items to the feed, to run alone in a transaction or as one `WITH` query of a statement. `parameter`
 * is given `activityValue(items)`. Each item that names a conversation is deleted with it. Once it has committed, call
 * `announceActivity`. A statement that writes the conversation's row cannot also lock it, so it names the query that returns
 * that row's `ref` as `written`. Nothing is added if that query is empty.
 */
export function appendActivity(parameter: string, written?: string): string {
  const named = 'meanwhile.conversations WHERE name = a."conversationId" FOR KEY SHARE';
  return `
    INSERT INTO meanwhile.activity (ref, type, at, tags, item)
    SELECT (SELECT ref FROM ${written ?? named}), a.type, a.at, a.tags, a.item
    FROM ROWS FROM (
      json_to_recordset(${parameter}::json) AS ("conversationId" text, type text, at float8, tags text[], item text)
    ) WITH ORDINALITY a ("conversationId", type, at, tags, item, n)
    ${written ? `WHERE EXISTS (TABLE ${written})` : ''} ORDER BY n`;
}

export function activityValue(items: readonly ActivityRecord[]): string {
  return JSON.stringify(items.map(activityRow));
}

/** Wakes the readers on every node, this one included. */
export function announceActivity(link: Link): void {
  link.send({ type: 'activity' });
  link.deliver({ type: 'activity' });
}

/** Within the transaction that marks a restore: positions will be used a second time, so the cursors given out so far are void. */
export async function renewFeed(db: Pick<Database, 'query'>): Promise<void> {
  const [feed] = await db.query<{ id: string }>('SELECT id FROM meanwhile.activity_feed');
  await db.query('UPDATE meanwhile.activity_feed SET id = $1', [newFeedId(feed?.id)]);
  await db.query('UPDATE meanwhile.activity_readers SET owner_id = NULL');
}

export class PostgresActivity implements ActivityStore {
  readonly #db: Database;
  readonly #node: Node;
  readonly #listeners = new Set<() => void>();

  constructor(db: Database, node: Node) {
    this.#db = db;
    this.#node = node;
    node.link.listen(({ type }) => {
      if (type === 'activity') for (const listener of this.#listeners) listener();
    });
  }

  async read(query: ActivityQuery): Promise<ActivityRead | undefined> {
    await this.#number();
    const [found] = await this.#db.query<{
      feedId: string;
      last: number;
      through: number;
      rows: ItemRow[];
      marks: PrunedRow[];
    }>(READ, [query.after, tagsToRead(query), query.types, query.limit]);
    return found && activityReadOf(query, found);
  }

  async add(item: ActivityRecord): Promise<void> {
    const hold = 'SELECT FROM meanwhile.conversations WHERE name = $1 FOR KEY SHARE';
    // It is a transaction so that it is sent only once.
    await this.#db.transaction(async (client) => {
      const isGone = item.conversationId !== undefined && !(await client.query(hold, [item.conversationId])).rowCount;
      if (!isGone) await client.query(appendActivity('$1'), [activityValue([item])]);
    });
    announceActivity(this.#node.link);
  }

  async latestOf(conversationId: string, type: ActivityType): Promise<ActivityRecord | undefined> {
    const [row] = await this.#db.query<{ item: string }>(LATEST, [conversationId, type]);
    return row && itemOf(row.item);
  }

  async prune(before: number): Promise<boolean> {
    await this.#number();
    return (await this.#db.query(PRUNE, [before])).length > 0;
  }

  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async claim(name: string, first: number): Promise<Bookmark | undefined> {
    const self = this.#node.id;
    await this.#node.join();
    const [row] = await this.#db.query<{ place: string }>(CLAIM, [name, self, sealBookmark(name, first)]);
    if (!row) return undefined;
    const set = async (column: string, value: string | null) => {
      const update = `UPDATE meanwhile.activity_readers SET ${column} = $3 WHERE name = $1 AND owner_id = $2 RETURNING name`;
      return (await this.#db.query(update, [name, self, value])).length > 0;
    };
    return {
      ...bookmarkOf(name, row.place),
      move: (to, behind) => set('place', sealBookmark(name, to, behind)),
      release: async () => void (await set('owner_id', null)),
    };
  }

  /** Gives a position to each item that has been committed and has none. */
  async #number(): Promise<void> {
    for (;;) {
      const [numbered] = await this.#db.query<{ count: number }>(NUMBER);
      if (numbered?.count !== NUMBER_BATCH) return;
    }
  }
}
