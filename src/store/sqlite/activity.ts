// SQLite has one writer at a time, so the order of the rows is the order of the commits.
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
import { find } from './reads.js';
import type { Access, Statements } from './statements.js';

const TABLES = `
  CREATE TABLE activity (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    ref INTEGER REFERENCES chats ON DELETE CASCADE,
    type TEXT NOT NULL,
    at REAL NOT NULL,
    item TEXT NOT NULL
  ) STRICT;
  CREATE INDEX activity_by_conversation ON activity (ref);
  CREATE TABLE activity_tags (
    position INTEGER NOT NULL REFERENCES activity ON DELETE CASCADE,
    tag TEXT NOT NULL,
    PRIMARY KEY (position, tag)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX activity_by_tag ON activity_tags (tag, position);
  CREATE TABLE activity_pruned (
    tag TEXT NOT NULL,
    type TEXT NOT NULL,
    through INTEGER NOT NULL,
    PRIMARY KEY (tag, type)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE activity_readers (name TEXT PRIMARY KEY, place TEXT NOT NULL, owner_id TEXT) STRICT, WITHOUT ROWID;
  CREATE TABLE activity_feed (id TEXT NOT NULL) STRICT;`;

/** SQLite does not tell a process about the writes of another, so it is asked this often while somebody waits. */
const WATCH_MS = 20;

const APPEND = 'INSERT INTO activity (ref, type, at, item) VALUES ((SELECT ref FROM chats WHERE id = ?), ?, ?, ?)';

const LATEST = `
  SELECT item FROM activity WHERE ref = (SELECT ref FROM chats WHERE id = ?) AND type = ? ORDER BY position DESC LIMIT 1`;

const positionsOf = (tag: string) =>
  tag === EVERY_ITEM
    ? 'SELECT position FROM activity WHERE position > @after'
    : 'SELECT position FROM activity_tags WHERE tag = @tag AND position > @after';

const itemsOf = (tag: string) => `
  SELECT position, CASE WHEN before = 0 OR before + size <= ${READ_BYTES}
    THEN (SELECT item FROM activity WHERE position = sized.position) END
  FROM (
    SELECT position, octet_length(item) AS size, sum(octet_length(item)) OVER (ORDER BY position) - octet_length(item) AS before
    FROM (${positionsOf(tag)} AND position <= @through) CROSS JOIN activity USING (position)
    WHERE type IN (SELECT value FROM json_each(@types))
  ) sized ORDER BY position`;

const MARK_PRUNED = `
  INSERT INTO activity_pruned
  SELECT '${EVERY_ITEM}', type, max(position) FROM activity WHERE position <= @through GROUP BY type
  UNION ALL
  SELECT tag, type, max(position) FROM activity CROSS JOIN activity_tags USING (position) WHERE position <= @through GROUP BY tag, type
  ON CONFLICT DO UPDATE SET through = excluded.through`;

/** A part of the migration to format 3. */
export function activityTables(): string {
  return `${TABLES} INSERT INTO activity_feed VALUES ('${newFeedId()}');`;
}

/** Within a write: adds items to the feed. Each that names a conversation is deleted with it. */
export function appendActivity(db: Statements, items: readonly ActivityRecord[]): void {
  for (const { conversationId, type, at, item, tags } of items.map(activityRow)) {
    const { lastInsertRowid: position } = db.sql(APPEND).run(conversationId, type, at, item);
    for (const tag of tags) db.sql('INSERT INTO activity_tags (position, tag) VALUES (?, ?)').run(position, tag);
  }
}

/** Within the write that marks a restore: positions will be used a second time, so the cursors given out so far are void. */
export function renewFeed(db: Statements): void {
  db.sql('UPDATE activity_feed SET id = ?').run(newFeedId(feedIdOf(db)));
  db.sql('UPDATE activity_readers SET owner_id = NULL').run();
}

/** What the feed needs of the class `Owners`, which it cannot import because that loads the migrations. */
interface Owners {
  readonly self: string;
  register(): void;
  isAlive(owner: string): boolean;
  forget(deadOwner: string): void;
}

export class SqliteActivity implements ActivityStore {
  readonly #access: Access;
  readonly #owners: Owners;

  constructor(access: Access, owners: Owners) {
    this.#access = access;
    this.#owners = owners;
  }

  read(query: ActivityQuery): Promise<ActivityRead | undefined> {
    return this.#access.read(undefined, (db) => readActivity(db, query));
  }

  add(item: ActivityRecord): Promise<void> {
    return this.#access.write((db) => {
      if (item.conversationId === undefined || find(db, item.conversationId)) appendActivity(db, [item]);
    });
  }

  async latestOf(conversationId: string, type: ActivityType): Promise<ActivityRecord | undefined> {
    const stored = await this.#access.read(undefined, (db) => db.sql<string>(LATEST).pluck().get(conversationId, type));
    return stored === undefined ? undefined : itemOf(stored);
  }

  async prune(before: number): Promise<boolean> {
    const through = await this.#access.read(undefined, (db) => lastToPrune(db, before));
    if (through === undefined) return false;
    await this.#access.write((db) => {
      db.sql(MARK_PRUNED).run({ through });
      db.sql('DELETE FROM activity WHERE position <= ?').run(through);
    });
    return true;
  }

  watch(listener: () => void): () => void {
    let seen: number | undefined;
    const look = async () => {
      // The reader meets the same fault, and reports it.
      const last = await this.#access.read(0, lastPosition).catch(() => seen);
      if (last !== seen) listener();
      seen = last;
    };
    const timer = setInterval(look, WATCH_MS).unref();
    return () => clearInterval(timer);
  }

  claim(name: string, first: number): Promise<Bookmark | undefined> {
    const owners = this.#owners;
    const { self } = owners;
    const set = (column: string, value: string | null) =>
      this.#access.write((db) => {
        const update = `UPDATE activity_readers SET ${column} = ? WHERE name = ? AND owner_id = ?`;
        return db.sql(update).run(value, name, self).changes > 0;
      });
    return this.#access.write((db) => {
      const find = 'SELECT place, owner_id AS owner FROM activity_readers WHERE name = ?';
      const row = db.sql<{ place: string; owner: string | null }>(find).get(name);
      if (row?.owner && row.owner !== self && owners.isAlive(row.owner)) return undefined;
      const { position, behind } = row ? bookmarkOf(name, row.place) : { position: first, behind: [] };
      if (row?.owner && row.owner !== self) owners.forget(row.owner);
      owners.register();
      const place = sealBookmark(name, position, behind);
      db.sql('INSERT OR REPLACE INTO activity_readers VALUES (?, ?, ?)').run(name, place, self);
      return {
        position,
        behind,
        move: (...to) => set('place', sealBookmark(name, ...to)),
        release: async () => void (await set('owner_id', null)),
      };
    });
  }
}

function readActivity(db: Statements, query: ActivityQuery): ActivityRead {
  const { after, limit } = query;
  const last = lastPosition(db);
  const tags = tagsToRead(query);
  // Each tag leads to every match. The rarest gets furthest within the limit.
  const { tag, through } = tags
    .map((tag) => {
      const end = db.sql<number>(`${positionsOf(tag)} ORDER BY position LIMIT 1 OFFSET @limit - 1`).pluck();
      return { tag, through: end.get({ tag, after, limit }) ?? last };
    })
    .reduce((best, each) => (each.through > best.through ? each : best));
  const types = JSON.stringify(query.types);
  const rows = db.sql<ItemRow>(itemsOf(tag)).raw().all({ tag, after, through, types });
  const marks = db
    .sql<PrunedRow>('SELECT tag, type, through FROM activity_pruned WHERE tag IN (SELECT value FROM json_each(?))')
    .raw()
    .all(JSON.stringify(tags));
  return activityReadOf(query, { feedId: feedIdOf(db), last, through, rows, marks });
}

/** Pruning stops at the first item that is young enough, so what is left has no gap. */
function lastToPrune(db: Statements, before: number): number | undefined {
  const oldest = db.sql<[number, number]>(`SELECT position, at FROM activity ORDER BY position LIMIT ${PRUNE_BATCH}`);
  let through: number | undefined;
  for (const [position, at] of oldest.raw().iterate()) {
    if (at >= before) break;
    through = position;
  }
  return through;
}

function lastPosition(db: Statements): number {
  return db.sql<number>("SELECT seq FROM sqlite_sequence WHERE name = 'activity'").pluck().get() ?? 0;
}

function feedIdOf(db: Statements): string {
  return db.sql<string>('SELECT id FROM activity_feed').pluck().get() ?? '';
}
