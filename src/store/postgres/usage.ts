import {
  COUNT_COLUMNS,
  ENTRIES_PER_PAGE,
  GROUP,
  reportOf,
  tagsOfQuery,
  type UsageEntry,
  type UsageGroup,
  type UsageLedger,
  type UsageRow,
  usageRowOf,
  wholeEntries,
} from '../usage-rows.js';
import type { Database } from './database.js';

/** The index holds whole entries, so a tenant's sum need not read the table, where all tenants' rows are mixed. */
export const USAGE_TABLES = `
  CREATE TABLE meanwhile.usage_entries (
    context text COLLATE "C" NOT NULL,
    at bigint NOT NULL,
    model text COLLATE "C" NOT NULL,
    input bigint NOT NULL,
    cached_input bigint NOT NULL,
    output bigint NOT NULL,
    reasoning bigint NOT NULL,
    cache_write_input bigint NOT NULL,
    checksum bigint NOT NULL
  );
  CREATE INDEX ON meanwhile.usage_entries (context, at)
    INCLUDE (model, input, cached_input, output, reasoning, cache_write_input, checksum);
  CREATE TABLE meanwhile.usage_tags (
    tag text COLLATE "C" NOT NULL,
    context text COLLATE "C" NOT NULL,
    PRIMARY KEY (tag, context)
  );`;

const COLUMNS = `context, at, model, checksum, ${COUNT_COLUMNS}`;

/**
 * The parts of a statement that add the entries in `parameter`, which `usageValue` gives, unless the query `c` is empty.
 * Tags go in in order, so that two statements which add the same ones cannot deadlock.
 */
export function usageParts(parameter: string): string {
  return `
  spent AS (
    SELECT e.* FROM c, json_to_recordset(${parameter}::json)
      e (context text, at bigint, model text, checksum bigint, ${COUNT_COLUMNS.map((column) => `${column} bigint`)}, tags text[])
  ), usage_entries AS (
    INSERT INTO meanwhile.usage_entries (${COLUMNS}) SELECT ${COLUMNS} FROM spent
  ), usage_tags AS (
    INSERT INTO meanwhile.usage_tags SELECT DISTINCT unnest(tags), context FROM spent ORDER BY 1, 2 ON CONFLICT DO NOTHING
  )`;
}

export function usageValue(entries: readonly UsageEntry[] = []): string {
  return JSON.stringify(entries.map(usageRowOf));
}

// The lateral subqueries make the planner use the indexes, however common it takes a tag or a context to be.
const SUM = `
  SELECT sums.* FROM (
    SELECT context FROM unnest($1::text[]) wanted,
      LATERAL (SELECT context FROM meanwhile.usage_tags WHERE tag = wanted OFFSET 0) tagged
    GROUP BY context HAVING count(*) = cardinality($1::text[])
  ) contexts, LATERAL (
    SELECT ${GROUP} FROM meanwhile.usage_entries e
    WHERE e.context = contexts.context AND at >= $2 AND at < $3 GROUP BY e.context, e.model
  ) sums`;

const OPEN_ENTRIES = `
  DECLARE entries NO SCROLL CURSOR FOR
  SELECT context, model, ${['at', 'checksum', ...COUNT_COLUMNS].map((column) => `${column}::float8`)} FROM meanwhile.usage_entries`;

const TAGS = 'SELECT context, array_agg(tag) FROM meanwhile.usage_tags GROUP BY context';

export function usageLedger(db: Database): UsageLedger {
  return {
    sum: async (query) => reportOf(await db.query<UsageGroup>(SUM, [tagsOfQuery(query), query.from, query.to])),
    readAll: (visit) =>
      db.transaction(async (client) => {
        await client.query(OPEN_ENTRIES);
        // A context's tags are stored with its first entry, so these cover all that the cursor gives.
        const tags = new Map((await client.query<[string, string[]]>({ text: TAGS, rowMode: 'array' })).rows);
        for (let isWhole = true; ; ) {
          const { rows } = await client.query<UsageRow>(`FETCH ${ENTRIES_PER_PAGE} FROM entries`);
          if (rows.length === 0) return isWhole;
          const entries = wholeEntries(rows, tags);
          isWhole &&= entries.length === rows.length;
          await visit(entries);
        }
      }),
    async add(entries) {
      // A transaction is sent only once.
      await db.transaction((client) =>
        client.query(`WITH c AS (SELECT), ${usageParts('$1')} SELECT`, [usageValue(entries)]),
      );
    },
  };
}
