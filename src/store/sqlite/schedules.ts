import {
  type DueSchedule,
  definitionColumns,
  ownContextOf,
  progressColumns,
  type Schedule,
  type SchedulePage,
  type ScheduleRow,
  type ScheduleStore,
  scheduleOf,
} from '../schedules.js';
import { tagsOfContext } from '../search.js';
import { appendActivity } from './activity.js';
import { post } from './commands.js';
import { find } from './reads.js';
import type { Access, Statements } from './statements.js';
import { insertConversation } from './writes.js';

/** A part of the migration to format 3. */
export const SCHEDULE_TABLES = `
  CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    revision TEXT NOT NULL,
    agent TEXT NOT NULL,
    ref INTEGER REFERENCES chats ON DELETE CASCADE,
    due_at INTEGER,
    held TEXT,
    progress TEXT NOT NULL,
    definition TEXT NOT NULL
  ) STRICT;
  CREATE INDEX schedules_by_time ON schedules (agent, due_at, id) WHERE due_at IS NOT NULL;
  CREATE INDEX schedules_by_conversation ON schedules (ref, id) WHERE ref IS NOT NULL;
  CREATE TABLE schedule_tags (
    id TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    tag TEXT NOT NULL,
    PRIMARY KEY (id, tag)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX schedule_tags_in_order ON schedule_tags (tag, id);`;

const SELECT = 'SELECT s.*, (SELECT settings FROM settings WHERE ref = s.ref) AS settings FROM';

const HAS_TAGS = `NOT EXISTS (
  SELECT 1 FROM json_each(@tags)
  WHERE NOT EXISTS (SELECT 1 FROM schedule_tags WHERE id = s.id AND tag = value)
    AND NOT EXISTS (SELECT 1 FROM tags WHERE ref = s.ref AND tag = value))`;

const pageOf = (from: string, condition: string, id = 's.id') =>
  `SELECT s.id FROM ${from} WHERE ${condition} AND ${id} > @after AND ${HAS_TAGS} ORDER BY ${id} LIMIT @limit`;

const IDS = {
  all: pageOf('schedules s', 'TRUE'),
  ofConversation: pageOf('chats c CROSS JOIN schedules s USING (ref)', 'c.id = @conversation'),
  // A schedule has tags of its own, or those of its conversation.
  ofTag: `
    SELECT id FROM (${pageOf('schedule_tags t CROSS JOIN schedules s USING (id)', 't.tag = @tag', 't.id')})
    UNION ALL
    SELECT id FROM (${pageOf('tags t CROSS JOIN schedules s USING (ref)', 't.tag = @tag')})
    ORDER BY id LIMIT @limit`,
};

const INSERT = `
  INSERT INTO schedules VALUES (@id, @revision, @agent, @ref, @due_at, @held, @progress, @definition)`;

const ADVANCE = `
  UPDATE schedules SET (revision, due_at, held, progress) = (@revision, @due_at, @held, @progress) WHERE id = @id`;

const NEXT_AGENT = `
  SELECT id, agent, due_at AS next FROM schedules WHERE due_at IS NOT NULL AND agent > ? ORDER BY agent, due_at, id LIMIT 1`;

const DUE = `
  SELECT id FROM (SELECT id FROM schedules WHERE agent = ? AND due_at <= ? ORDER BY due_at, id LIMIT ?) ORDER BY random()`;

/** Within the write that marks a restore. */
export function holdSchedules(db: Statements): void {
  const hold = "UPDATE schedules SET held = 'restored', revision = hex(randomblob(16))";
  db.sql(`${hold} WHERE due_at IS NOT NULL AND held IS NULL`).run();
}

export function sqliteSchedules({ read, write }: Access): ScheduleStore {
  return {
    get: (id) =>
      read(undefined, (db) => {
        const row = db.sql<ScheduleRow>(`${SELECT} schedules s WHERE id = ?`).get(id);
        return row && scheduleOf(row);
      }),

    list: (page) => read([], (db) => list(db, page)),

    put: ({ id, definition, progress, replaces, target }) =>
      write((db) => {
        const conversation = target && find(db, target.id);
        if (revisionOf(db, id) !== replaces || conversation?.incarnation !== target?.incarnation) return false;
        erase(db, id);
        const ref = conversation?.ref ?? null;
        db.sql(INSERT).run({ ...definitionColumns(id, definition), ...progressColumns(progress), ref });
        for (const tag of tagsOfContext(ownContextOf(definition)))
          db.sql('INSERT INTO schedule_tags (id, tag) VALUES (?, ?)').run(id, tag);
        return true;
      }),

    remove: ({ id, revision }) => write((db) => revisionOf(db, id) === revision && erase(db, id)),

    advance: ({ id, revision }, { progress, send, activity = [] }) =>
      write((db) => {
        if (revisionOf(db, id) !== revision) return 'changed';
        if (send) {
          const { to, create, command } = send;
          if (create && find(db, to.id)) return 'taken';
          if (create) insertConversation(db, to.id, create);
          const row = find(db, to.id);
          if (row?.incarnation !== to.incarnation) return 'changed';
          post(db, row, false, command);
        }
        db.sql(ADVANCE).run({ id, ...progressColumns(progress) });
        appendActivity(db, activity);
        return 'stored';
      }),

    earliest: () =>
      read([], (db) => {
        const next = db.sql<DueSchedule>(NEXT_AGENT);
        const found: DueSchedule[] = [];
        for (let row = next.get(''); row; row = next.get(row.agent)) found.push(row);
        return found;
      }),

    due: (agent, time, limit) => read([], (db) => db.sql<string>(DUE).pluck().all(agent, time, limit)),
  };
}

function list(db: Statements, { after = '', limit, context = {}, conversation }: SchedulePage): Schedule[] {
  const tags = tagsOfContext(context);
  const ids = conversation !== undefined ? IDS.ofConversation : tags.length > 0 ? IDS.ofTag : IDS.all;
  return db
    .sql<ScheduleRow>(`${SELECT} (${ids}) CROSS JOIN schedules s USING (id) ORDER BY id`)
    .all({ after, limit, conversation, tag: tags[0], tags: JSON.stringify(tags) })
    .map(scheduleOf);
}

function revisionOf(db: Statements, id: string): string | undefined {
  return db.sql<string>('SELECT revision FROM schedules WHERE id = ?').pluck().get(id);
}

function erase(db: Statements, id: string): boolean {
  return db.sql('DELETE FROM schedules WHERE id = ?').run(id).changes > 0;
}
