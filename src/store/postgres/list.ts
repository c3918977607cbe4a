import { termsOfQuery } from '../search.js';
import { type Description, type Page, UNLISTED_AT } from '../store.js';
import type { Database } from './database.js';
import { type DescriptionRow, describe, descriptionOf } from './descriptions.js';
import { labelsOfFilter } from './labels.js';

// A page is found by reading the rows of one label or one term, and checking the other conditions on each. This file
// chooses which, because the planner cannot tell a rare value from a common one in a prepared statement. Every
// subquery orders its rows as one index does, and hides its limit from the planner, so that it always uses that index.
//
// Parameters: $1 labels, $2 terms, $3 and $4 the cursor, $5 a limit, $6 the label or term to read, $7 how many of its rows.

const startsWith = (prefix: string) => `term >= ${prefix} AND term < ${prefix} || '\u{10ffff}'`;

const labelRows = (label: string, limit: string) => `
  SELECT ref, updated_at, name FROM meanwhile.labels WHERE label = ${label} AND (updated_at, name) < ($3, $4)
  ORDER BY updated_at DESC, name DESC LIMIT (SELECT ${limit}::bigint)`;

const termRows = (term: string, limit: string) =>
  `SELECT ref FROM meanwhile.terms WHERE ${startsWith(term)} ORDER BY term LIMIT (SELECT ${limit}::bigint)`;

const SMALLEST = `
  SELECT * FROM (
    SELECT 'label' AS kind, l AS value, (SELECT count(*)::int FROM (${labelRows('l', '$5')}) r) AS size FROM unnest($1::text[]) l
    UNION ALL
    SELECT 'term', t, (SELECT count(*)::int FROM (${termRows('t', '$5')}) r) FROM unnest($2::text[]) t
  ) sources ORDER BY size LIMIT 1`;

const page = (candidates: string) =>
  `${describe(`(
    SELECT ref FROM (${candidates}) candidate
    WHERE NOT EXISTS (
        SELECT FROM unnest($1::text[]) l
        WHERE (SELECT true FROM meanwhile.labels WHERE ref = candidate.ref AND label = l) IS NULL)
      AND NOT EXISTS (
        SELECT FROM unnest($2::text[]) t
        WHERE (SELECT true FROM meanwhile.terms WHERE ref = candidate.ref AND ${startsWith('t')} ORDER BY term LIMIT 1) IS NULL)
    ORDER BY updated_at DESC, name DESC LIMIT (SELECT $5::bigint))`)}
  ORDER BY c.updated_at DESC, c.name DESC`;

const PAGE = {
  label: page(labelRows('$6', '$7')),
  term: page(`
    SELECT c.* FROM (SELECT DISTINCT ref FROM (${termRows('$6', '$7')}) r) found,
      LATERAL (SELECT ref, updated_at, name FROM meanwhile.conversations WHERE ref = found.ref LIMIT 1) c
    WHERE (updated_at, name) < ($3, $4) ORDER BY updated_at DESC, name DESC OFFSET 0`),
};

interface Source {
  readonly kind: keyof typeof PAGE;
  readonly value: string;
}

const GROWTH = 4;
const LONGER_READ = 16;

export async function list(db: Database, { limit, after, ...filter }: Page): Promise<Description[]> {
  const labels = labelsOfFilter(filter);
  const terms = filter.query === undefined ? [] : termsOfQuery(filter.query);
  if (filter.query !== undefined && terms.length === 0) return [];
  const cursor = [after?.updatedAt ?? UNLISTED_AT, after?.id ?? ''];

  async function read({ kind, value }: Source, rows: number | null): Promise<Description[]> {
    const others = [labels, terms].map((values) => values.filter((other) => other !== value));
    return (await db.query<DescriptionRow>(PAGE[kind], [...others, ...cursor, limit, value, rows])).map(descriptionOf);
  }

  const first: Source = { kind: 'label', value: labels[0] as string };
  if (labels.length + terms.length === 1) return read(first, limit);
  // A rare condition has few rows, and common ones fill the page from the newest few. Trying both, with a growing
  // number of rows, costs a small multiple of whichever is cheaper.
  for (let rows = (limit + 1) * GROWTH; ; rows *= GROWTH) {
    const [smallest] = await db.query<Source & { size: number }>(SMALLEST, [labels, terms, ...cursor, rows]);
    if (smallest && smallest.size < rows) return read(smallest, null);
    let found = await read(first, rows);
    // Enough rows have matched that reading more of them should fill the page, which is cheaper than counting again.
    if (found.length < limit && found.length * LONGER_READ >= 2 * limit) found = await read(first, rows * LONGER_READ);
    if (found.length === limit) return found;
  }
}
