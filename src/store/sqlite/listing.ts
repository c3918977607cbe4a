import { tagsOfContext, termsOfQuery } from '../search.js';
import { type Page, UNLISTED_AT } from '../store.js';
import { ROW, type Row } from './reads.js';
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
const MAX_EXTRA_STEPS = 16;

/** The states of a filter that have a column of their own. */
const FLAGS: Partial<Record<string, string>> = { needsApproval: 'c.needs_approval', needsAnswer: 'c.needs_answer' };

export function findPage(db: Statements, page: Page): Row[] {
  const { limit, after, agent, state, parent, context = {}, query } = page;
  const tags = tagsOfContext(context);
  const terms = termsOfQuery(query ?? '');
  if (query !== undefined && terms.length === 0) return [];
  const values = {
    agent,
    state,
    parent,
    ...listValues('tag', tags),
    ...listValues('term', terms),
    updatedAt: after?.updatedAt ?? UNLISTED_AT,
    id: after?.id ?? '',
  };
  const refs = firstToFinish(db, scansFor(page, tags, terms), values, limit);
  return db
    .sql<Row>(
      `SELECT ${ROW} FROM json_each(?) CROSS JOIN chats c ON c.ref = value ORDER BY c.updated_at DESC, c.id DESC LIMIT ?`,
    )
    .all(JSON.stringify(refs), limit);
}

function scansFor({ agent, state, parent }: Page, tags: readonly string[], terms: readonly string[]): Scan[] {
  const columns = [
    agent !== undefined && 'c.agent = @agent',
    state !== undefined && (FLAGS[state] ?? 'c.state = @state'),
    parent !== undefined && 'c.parent = @parent',
  ].filter((condition) => condition !== false);
  const conditions = [
    isPastCursor('c'),
    ...columns,
    ...forEach('tag', tags, (tag) => `EXISTS (SELECT 1 FROM tags WHERE ref = c.ref AND tag = ${tag})`),
    ...forEach('term', terms, (term) => hasTerm('c.ref', term)),
  ];
  const select = `SELECT CASE WHEN ${conditions.join(' AND ')} THEN c.ref END`;
  const inOrder = (from: string, table: string, condition: string): Scan => ({
    sql: `${select} FROM ${from} WHERE ${condition} AND ${isPastCursor(table)}
          ORDER BY ${table}.updated_at DESC, ${table}.id DESC`,
    ordered: true,
  });
  const ordered = [
    ...columns.map((condition) => inOrder('chats c', 'c', condition)),
    ...firstItems('tag', tags).map((tag) => inOrder('tags t CROSS JOIN chats c USING (ref)', 't', `t.tag = ${tag}`)),
  ];
  const byTerm = firstItems('term', terms).map((term) => ({
    sql: `${select} FROM (${refsWithTerm(term)}) CROSS JOIN chats c USING (ref)`,
    ordered: false,
  }));
  return [...(ordered.length > 0 ? ordered : [inOrder('chats c', 'c', 'TRUE')]), ...byTerm];
}

function isPastCursor(table: string): string {
  return `(${table}.updated_at, ${table}.id) < (@updatedAt, @id)`;
}

/** The first few items of a list get a parameter each, which is quickest. The rest share one, so there are few statements. */
function listValues(name: string, items: readonly string[]): Record<string, string> {
  const first = items.slice(0, SCANS_OF_A_KIND).map((item, index) => [`${name}${index}`, item]);
  return { ...Object.fromEntries(first), [`${name}Rest`]: JSON.stringify(items.slice(SCANS_OF_A_KIND)) };
}

function firstItems(name: string, items: readonly string[]): string[] {
  return items.slice(0, SCANS_OF_A_KIND).map((_, index) => `@${name}${index}`);
}

/** Conditions that together say that `condition` holds for every item. */
function forEach(name: string, items: readonly string[], condition: (item: string) => string): string[] {
  const rest = `NOT EXISTS (SELECT 1 FROM json_each(@${name}Rest) WHERE NOT ${condition('value')})`;
  return [...firstItems(name, items).map(condition), ...(items.length > SCANS_OF_A_KIND ? [rest] : [])];
}

/** Returns at least the first `limit` matches, and possibly others. */
function firstToFinish(db: Statements, scans: readonly Scan[], values: object, limit: number): number[] {
  const running: { rows: Iterator<number | null>; ordered: boolean; found: Set<number> }[] = [];
  try {
    for (const { sql, ordered } of scans) {
      running.push({ rows: db.sql<number | null>(sql).pluck().iterate(values), ordered, found: new Set() });
    }
    for (;;) {
      for (const { rows, ordered, found } of running) {
        // A scan whose page is filling is likely to finish first, so it gets more of the time.
        for (let steps = 1 + (ordered ? (MAX_EXTRA_STEPS * found.size) / limit : 0); steps >= 1; steps -= 1) {
          const { done, value } = rows.next();
          if (!done && value !== null) found.add(value);
          if (done || (ordered && found.size >= limit)) return [...found];
        }
      }
    }
  } finally {
    for (const { rows } of running) rows.return?.();
  }
}
