import type { UsageReport } from '../../view/usage.js';
import {
  COUNT_COLUMNS,
  ENTRIES_PER_PAGE,
  GROUP,
  reportOf,
  tagsOfQuery,
  type UsageEntry,
  type UsageGroup,
  type UsageQuery,
  type UsageRow,
  usageRowOf,
  wholeEntries,
} from '../usage-rows.js';
import type { Statements } from './statements.js';

/** The entries of one context lie together, so a tenant's sum reads no page of any other. */
export const USAGE_TABLES = `
  CREATE TABLE usage_entries (
    context TEXT NOT NULL,
    at INTEGER NOT NULL,
    -- Tells apart the entries of one millisecond.
    position INTEGER NOT NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    cached_input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    cache_write_input INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (context, at, position)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE usage_tags (tag TEXT NOT NULL, context TEXT NOT NULL, PRIMARY KEY (tag, context)) STRICT, WITHOUT ROWID;`;

const ADD = `
  INSERT INTO usage_entries (context, at, position, model, checksum, ${COUNT_COLUMNS})
  VALUES (@context, @at, (SELECT coalesce(max(position), 0) + 1 FROM usage_entries WHERE context = @context AND at = @at),
    @model, @checksum, ${COUNT_COLUMNS.map((column) => `@${column}`)})`;

const SUM = `
  WITH contexts AS MATERIALIZED (
    SELECT context FROM json_each(@tags) CROSS JOIN usage_tags ON tag = value
    GROUP BY context HAVING count(*) = json_array_length(@tags)
  )
  SELECT ${GROUP} FROM contexts CROSS JOIN usage_entries e USING (context)
  WHERE at >= @from AND at < @to GROUP BY e.context, e.model`;

const NEXT_ENTRIES = `
  SELECT * FROM usage_entries WHERE (context, at, position) > (?, ?, ?)
  ORDER BY context, at, position LIMIT ${ENTRIES_PER_PAGE}`;

/** Within a write. */
export function addUsage(db: Statements, entries: readonly UsageEntry[]): void {
  for (const row of entries.map(usageRowOf)) {
    db.sql(ADD).run(row);
    for (const tag of row.tags)
      db.sql('INSERT INTO usage_tags VALUES (?, ?) ON CONFLICT DO NOTHING').run(tag, row.context);
  }
}

export function sumOfUsage(db: Statements, query: UsageQuery): UsageReport {
  const values = { tags: JSON.stringify(tagsOfQuery(query)), from: query.from, to: query.to };
  return reportOf(db.sql<UsageGroup>(SUM).iterate(values));
}

/** `read` runs each of its reads, so that the store is free between two pages. */
export async function readAllUsage(
  read: <T>(ifEmpty: T, work: (db: Statements) => T) => Promise<T>,
  visit: (entries: UsageEntry[]) => Promise<void>,
): Promise<boolean> {
  let isWhole = true;
  let tags = new Map<string, string[]>();
  for (let after = ['', 0, 0]; ; ) {
    const rows = await read([], (db) => {
      const page = db.sql<UsageRow & { position: number }>(NEXT_ENTRIES).all(after);
      // The tags are read again only if a context has been added since.
      if (page.some(({ context }) => !tags.has(context))) tags = tagsByContext(db);
      return page;
    });
    const last = rows.at(-1);
    if (!last) return isWhole;
    const entries = wholeEntries(rows, tags);
    isWhole &&= entries.length === rows.length;
    await visit(entries);
    after = [last.context, last.at, last.position];
  }
}

function tagsByContext(db: Statements): Map<string, string[]> {
  const rows = db
    .sql<[string, string]>('SELECT context, group_concat(tag) FROM usage_tags GROUP BY context')
    .raw()
    .all();
  return new Map(rows.map(([context, tags]) => [context, tags.split(',')]));
}
