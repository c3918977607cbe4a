import { tagsOfContext, termsOfQuery } from '../search.js';
import type { Page } from '../store.js';
import type { Row } from './reads.js';
import type { Statements } from './statements.js';
import { hasTerm, refsWithTerm } from './words.js';

// Each condition of a filter has an index that leads to every match, but which of them is quickest depends on how
// common the values are, and SQLite does not know that. So all are read side by side, and the first to finish answers.

/** One way to reach every match. Its SQL gives a row for each candidate: its `ref` if it matches, or else NULL. */
interface Scan {
  readonly sql: string;
  /** Whether it goes in the order of the list, and so may stop when the page is full. */
  readonly ordered: boolean;
}

/** Further fields of a context, and further terms of a query, are checked but get no scan of their own. */
const SCANS_OF_A_KIND = 4;

export function findPage(db: Statements, page: Page): Row[] {
  const { limit, after, agent, state, parent, context = {}, query } = page;
  const tags = tagsOfContext(context);
  const terms = termsOfQuery(query ?? '');
  if (query !== undefined && terms.length === 0) return [];
  const values = {
    agent,
    state,
    parent,
    tags: JSON.stringify(tags),
    terms: JSON.stringify(terms),
    updatedAt: after?.updatedAt ?? Number.MAX_SAFE_INTEGER,
    id: after?.id ?? '',
  };
  const refs = firstToFinish(db, scansFor(page, tags, terms), values, limit);
  return db
    .sql<Row>(
      `SELECT c.* FROM json_each(?) CROSS JOIN chats c ON c.ref = value ORDER BY c.updated_at DESC, c.id DESC LIMIT ?`,
    )
    .all(JSON.stringify(refs), limit);
}

function scansFor({ agent, state, parent }: Page, tags: readonly string[], terms: readonly string[]): Scan[] {
  const columns = [
    agent !== undefined && 'c.agent = @agent',
    state !== undefined && (state === 'needsApproval' ? 'c.needs_approval' : 'c.state = @state'),
    parent !== undefined && 'c.parent = @parent',
  ].filter((condition) => condition !== false);
  const conditions = [
    isPastCursor('c'),
    ...columns,
    ...(tags.length > 0 ? [forAll('@tags', 'EXISTS (SELECT 1 FROM tags WHERE ref = c.ref AND tag = value)')] : []),
    ...(terms.length > 0 ? [forAll('@terms', hasTerm('c.ref', 'value'))] : []),
  ];
  const select = `SELECT CASE WHEN ${conditions.join(' AND ')} THEN c.ref END`;
  const inOrder = (from: string, table: string, condition: string): Scan => ({
    sql: `${select} FROM ${from} WHERE ${condition} AND ${isPastCursor(table)}
          ORDER BY ${table}.updated_at DESC, ${table}.id DESC`,
    ordered: true,
  });
  const ordered = [
    ...columns.map((condition) => inOrder('chats c', 'c', condition)),
    ...firstItems('@tags', tags).map((tag) => inOrder('tags t CROSS JOIN chats c USING (ref)', 't', `t.tag = ${tag}`)),
  ];
  const byTerm = firstItems('@terms', terms).map((term) => ({
    sql: `${select} FROM (${refsWithTerm(term)}) CROSS JOIN chats c USING (ref)`,
    ordered: false,
  }));
  return [...(ordered.length > 0 ? ordered : [inOrder('chats c', 'c', 'TRUE')]), ...byTerm];
}

function isPastCursor(table: string): string {
  return `(${table}.updated_at, ${table}.id) < (@updatedAt, @id)`;
}

/** SQL for whether `condition` holds for each `value` of a JSON array. */
function forAll(array: string, condition: string): string {
  return `NOT EXISTS (SELECT 1 FROM json_each(${array}) WHERE NOT ${condition})`;
}

/** SQL for each of the first few items of a JSON array. */
function firstItems(array: string, items: readonly string[]): string[] {
  return items.slice(0, SCANS_OF_A_KIND).map((_, index) => `(${array} ->> ${index})`);
}

/** Returns matches among which are the first `limit`. */
function firstToFinish(db: Statements, scans: readonly Scan[], values: object, limit: number): number[] {
  const running: { rows: Iterator<number | null>; ordered: boolean; found: Set<number> }[] = [];
  try {
    for (const { sql, ordered } of scans) {
      running.push({ rows: db.sql<number | null>(sql).pluck().iterate(values), ordered, found: new Set() });
    }
    for (;;) {
      for (const { rows, ordered, found } of running) {
        const { done, value } = rows.next();
        if (!done && value !== null) found.add(value);
        if (done || (ordered && found.size >= limit)) return [...found];
      }
    }
  } finally {
    for (const { rows } of running) rows.return?.();
  }
}
