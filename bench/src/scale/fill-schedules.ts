import pg from 'pg';
import { definitionColumns, progressColumns, type Schedule, tagsOfContext } from '../internals.js';
import { withStore } from './fill.js';
import { RARE } from './scheduling.js';
import { openAt, type Site } from './site.js';

// Fills stores with copies of a schedule that the runtime wrote.

type Copy = Omit<Schedule, 'revision'>;

const AT_ONCE = 2000;
const TENANTS = 1000;

/** Each table takes the fields that it has columns for. */
const INSERT = `
  WITH schedules AS (
    INSERT INTO meanwhile.schedules SELECT * FROM json_populate_recordset(NULL::meanwhile.schedules, $1)
  )
  INSERT INTO meanwhile.schedule_tags SELECT * FROM json_populate_recordset(NULL::meanwhile.schedule_tags, $1)`;

export async function fill(site: Site, count: number): Promise<void> {
  const runtime = await openAt(site);
  await runtime.schedule('s0', RARE).finally(() => runtime.close());
  await withStore(site, async ({ schedules }) => {
    const first = await schedules.get('s0');
    if (!first) throw new Error('The first schedule was not stored.');
    const copyOf = (index: number): Copy => {
      const definition = { ...first.definition, context: { tenant: `tenant${index % TENANTS}` } };
      return { id: `s${index}`, definition, progress: first.progress };
    };
    for (let from = 1; from < count; from += AT_ONCE) {
      const copies = Array.from({ length: Math.min(AT_ONCE, count - from) }, (_, index) => copyOf(from + index));
      await (site.database ? insert(site.database, copies) : Promise.all(copies.map((copy) => schedules.put(copy))));
    }
    const [sample] = await schedules.list({ context: { tenant: 'tenant1' }, limit: 1 });
    if (!sample || sample.progress.held) throw new Error('The copies cannot be read as they were written.');
  });
}

/** On PostgreSQL, a statement for each schedule would take longer than all that the row measures. */
async function insert(database: string, copies: readonly Copy[]): Promise<void> {
  const rows = copies.map(({ id, definition, progress }) => ({
    ...definitionColumns(id, definition),
    ...progressColumns(progress),
    tag: tagsOfContext(definition.context)[0],
  }));
  const client = new pg.Client(database);
  await client.connect();
  await client.query(INSERT, [JSON.stringify(rows)]).finally(() => client.end());
}
