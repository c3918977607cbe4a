import type { Hint } from '../cluster.js';
import {
  type DueSchedule,
  definitionColumns,
  ownContextOf,
  progressColumns,
  type Schedule,
  type SchedulePage,
  type ScheduleRow,
  type ScheduleStep,
  type ScheduleStore,
  type ScheduleToPut,
  scheduleOf,
} from '../schedules.js';
import { tagsOfContext } from '../search.js';
import { activityValue, announceActivity, appendActivity } from './activity.js';
import { post } from './commands.js';
import { insertConversation } from './create.js';
import { type Database, queriesOn } from './database.js';
import { labelsOfFilter } from './labels.js';
import type { Link } from './link.js';

/** A part of the migration to format 3. */
export const SCHEDULE_TABLES = `
  CREATE TABLE meanwhile.schedules (
    id text COLLATE "C" PRIMARY KEY,
    revision text NOT NULL,
    agent text COLLATE "C" NOT NULL,
    ref bigint REFERENCES meanwhile.conversations ON DELETE CASCADE,
    due_at float8,
    held text,
    progress text NOT NULL,
    definition text NOT NULL
  );
  CREATE INDEX ON meanwhile.schedules (agent, due_at, id) WHERE due_at IS NOT NULL;
  CREATE INDEX ON meanwhile.schedules (ref, id) WHERE ref IS NOT NULL;
  CREATE TABLE meanwhile.schedule_tags (
    id text COLLATE "C" NOT NULL REFERENCES meanwhile.schedules ON DELETE CASCADE,
    tag text COLLATE "C" NOT NULL,
    PRIMARY KEY (id, tag)
  );
  CREATE INDEX ON meanwhile.schedule_tags (tag, id);`;

/** For the transaction that marks a restore. */
export const HOLD_SCHEDULES = `
  UPDATE meanwhile.schedules SET held = 'restored', revision = gen_random_uuid() WHERE due_at IS NOT NULL AND held IS NULL`;

const SELECT = 'SELECT s.*, (SELECT settings FROM meanwhile.settings WHERE ref = s.ref) AS settings FROM';

// A schedule has tags of its own, or the labels of its conversation.
// Parameters: $1 the cursor, $2 a limit, $3 tags, $4 the label for each tag, $5 a conversation.
const HAS_TAGS = `NOT EXISTS (
  SELECT FROM unnest($3::text[], $4::text[]) wanted (tag, label)
  WHERE (SELECT true FROM meanwhile.schedule_tags WHERE id = s.id AND tag = wanted.tag) IS NULL
    AND (SELECT true FROM meanwhile.labels WHERE ref = s.ref AND label = wanted.label) IS NULL)`;

const pageOf = (from: string, condition: string, id = 's.id') => `
  (SELECT s.id FROM ${from} WHERE ${condition} AND ${id} > $1 AND ${HAS_TAGS} ORDER BY ${id} LIMIT $2)`;

const IDS = {
  all: pageOf('meanwhile.schedules s', 'true'),
  ofConversation: pageOf('meanwhile.schedules s', 's.ref = (SELECT ref FROM meanwhile.conversations WHERE name = $5)'),
  ofTag: `(
    ${pageOf('meanwhile.schedule_tags t JOIN meanwhile.schedules s USING (id)', 't.tag = ($3::text[])[1]', 't.id')}
    UNION ALL
    ${pageOf('meanwhile.labels l JOIN meanwhile.schedules s USING (ref)', 'l.label = ($4::text[])[1]')}
    ORDER BY id LIMIT $2)`,
};

// If it is sent twice, the second finds another revision and writes nothing.
const PUT = `
  WITH target AS (
    SELECT ref FROM meanwhile.conversations WHERE name = $9 AND incarnation = $10 FOR KEY SHARE
  ), given AS (
    SELECT $1::text, $2::text, $3::text, (TABLE target), $4::float8, $5::text, $6::text, $7::text
    WHERE $9::text IS NULL OR EXISTS (TABLE target)
  ), added AS (
    INSERT INTO meanwhile.schedules SELECT * FROM given WHERE $8::text IS NULL ON CONFLICT DO NOTHING RETURNING id
  ), replaced AS (
    UPDATE meanwhile.schedules SET (id, revision, agent, ref, due_at, held, progress, definition) = (TABLE given)
    WHERE id = $1 AND revision = $8 AND EXISTS (TABLE given) RETURNING id
  ), s AS (
    TABLE added UNION ALL TABLE replaced
  ), tags AS (
    INSERT INTO meanwhile.schedule_tags SELECT id, unnest($11::text[]) FROM s ON CONFLICT DO NOTHING
  ), old_tags AS (
    DELETE FROM meanwhile.schedule_tags WHERE id = (TABLE s) AND tag <> ALL($11)
  )
  TABLE s`;

// No node waits for another that is at the same schedule, so one that freezes holds up only its own few. The conversation is
// locked first, as a delete does it, so that the two cannot deadlock.
const LOCK = `
  WITH target AS (
    SELECT FROM meanwhile.conversations WHERE ref = (SELECT ref FROM meanwhile.schedules WHERE id = $1) FOR KEY SHARE SKIP LOCKED
  )
  SELECT FROM meanwhile.schedules WHERE id = $1 AND revision = $2 AND (ref IS NULL OR EXISTS (TABLE target))
  FOR NO KEY UPDATE SKIP LOCKED`;

const ADVANCE = `
  WITH activity AS (${appendActivity('$6')})
  UPDATE meanwhile.schedules SET (revision, due_at, held, progress) = ($2, $3, $4, $5) WHERE id = $1`;

const firstAfter = (agent: string) => `
  SELECT id, agent, due_at AS next FROM meanwhile.schedules WHERE due_at IS NOT NULL AND agent > ${agent}
  ORDER BY agent, due_at, id LIMIT 1`;

const EARLIEST = `
  WITH RECURSIVE earliest AS ((${firstAfter("''")}) UNION ALL SELECT f.* FROM earliest e, LATERAL (${firstAfter('e.agent')}) f)
  TABLE earliest`;

const DUE = `
  SELECT id FROM (
    SELECT id FROM meanwhile.schedules WHERE agent = $1 AND due_at <= $2 ORDER BY due_at, id LIMIT $3
  ) due ORDER BY random()`;

export function postgresSchedules(db: Database, link: Link): ScheduleStore {
  return {
    get: async (id) =>
      (await db.query<ScheduleRow>(`${SELECT} meanwhile.schedules s WHERE id = $1`, [id])).map(scheduleOf)[0],
    list: (page) => list(db, page),
    put: (schedule) => put(db, schedule),
    async remove({ id, revision }) {
      const remove = 'DELETE FROM meanwhile.schedules WHERE id = $1 AND revision = $2 RETURNING id';
      return (await db.query(remove, [id, revision])).length > 0;
    },
    advance: (schedule, step) => advance(db, link, schedule, step),
    earliest: () => db.query<DueSchedule>(EARLIEST),
    due: async (agent, time, limit) => (await db.query<{ id: string }>(DUE, [agent, time, limit])).map(({ id }) => id),
  };
}

async function list(db: Database, { after = '', limit, context = {}, conversation }: SchedulePage) {
  const tags = tagsOfContext(context);
  const ids = conversation !== undefined ? IDS.ofConversation : tags.length > 0 ? IDS.ofTag : IDS.all;
  const labels = tags.length > 0 ? labelsOfFilter({ context }) : [];
  const rows = await db.query<ScheduleRow>(
    `${SELECT} ${ids} page, LATERAL (SELECT * FROM meanwhile.schedules WHERE id = page.id LIMIT 1) s ORDER BY s.id`,
    [after, limit, tags, labels, ...(conversation === undefined ? [] : [conversation])],
  );
  return rows.map(scheduleOf);
}

async function put(db: Database, { id, replaces, target, ...schedule }: ScheduleToPut): Promise<boolean> {
  const { agent, definition } = definitionColumns(id, schedule.definition);
  const { revision, due_at, held, progress } = progressColumns(schedule.progress);
  const tags = tagsOfContext(ownContextOf(schedule.definition));
  const row = [id, revision, agent, due_at, held, progress, definition];
  return (await db.query(PUT, [...row, replaces, target?.id, target?.incarnation, tags])).length > 0;
}

async function advance(
  db: Database,
  link: Link,
  { id, revision }: Pick<Schedule, 'id' | 'revision'>,
  { progress, send, activity = [] }: ScheduleStep,
) {
  const hints: Hint[] = [];
  const outcome = await db.transaction(async (client) => {
    const queries = queriesOn(client);
    if ((await queries.query(LOCK, [id, revision])).length === 0) return 'changed';
    if (send?.create && !(await insertConversation(queries, send.to.id, send.create))) return 'taken';
    if (send) await post(queries, (hint) => hints.push(hint), send.to, send.command);
    const next = progressColumns(progress);
    await queries.query(ADVANCE, [id, next.revision, next.due_at, next.held, next.progress, activityValue(activity)]);
    return 'stored';
  });
  for (const hint of hints) link.send(hint);
  if (outcome === 'stored' && activity.length > 0) announceActivity(link);
  return outcome;
}
