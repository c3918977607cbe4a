import { termsOfBoxes, termsOfText, withoutAccents } from '../search.js';
import type { TimedBox } from '../store.js';
import type { Statements } from './statements.js';

// The table `terms` gives the terms of a conversation, and `term_index` gives the conversations of a term. The second
// is a full-text table because that appends what a commit adds, where an ordinary index writes a page for each term.
// One of its documents holds the terms that were new in one write. The document's ID is the conversation's `ref` in
// the upper 32 bits, and in the lower the first box of that write, or `TITLE`.

const TITLE = 0;
/** Sorts after every character that a term can hold. */
const LAST_CHARACTER = 'char(0x10ffff)';

export function indexBoxes(db: Statements, ref: number, boxes: readonly TimedBox[]): void {
  if (boxes[0]) addTerms(db, ref, boxes[0].box.id, termsOfBoxes(boxes.map(({ box }) => box)));
}

export function indexTitle(db: Statements, ref: number, title: string): void {
  removeTerms(db, ref, TITLE);
  addTerms(db, ref, TITLE, termsOfText(title));
}

export function unindex(db: Statements, ref: number): void {
  removeTerms(db, ref, Number.MAX_SAFE_INTEGER);
}

/** For the migration from format 2. It holds the terms of one conversation at a time. */
export function dropAccents(db: Statements): void {
  const refs = db.sql<number>('SELECT DISTINCT ref FROM terms WHERE octet_length(term) > length(term)').pluck();
  for (const ref of refs.all()) {
    const documents = documentsOf(db, ref, Number.MAX_SAFE_INTEGER);
    if (documents.every(([, terms]) => withoutAccents(terms) === terms)) continue;
    unindex(db, ref);
    for (const [source, terms] of documents) addTerms(db, ref, source, withoutAccents(terms).split(' '));
  }
}

/** SQL for whether the conversation `ref` has a term that starts with `prefix`. */
export function hasTerm(ref: string, prefix: string): string {
  return `EXISTS (SELECT 1 FROM terms WHERE terms.ref = ${ref} AND ${startsWith(prefix)})`;
}

/** SQL for the `ref` of each conversation with such a term, some more than once. Unlike MATCH, it reads only as far as it is asked. */
export function refsWithTerm(prefix: string): string {
  return `SELECT doc >> 32 AS ref FROM term_documents WHERE ${startsWith(prefix)}`;
}

function startsWith(prefix: string): string {
  return `term >= ${prefix} AND term <= ${prefix} || ${LAST_CHARACTER}`;
}

function addTerms(db: Statements, ref: number, source: number, terms: readonly string[]): void {
  if (terms.length === 0) return;
  const insert = db.sql('INSERT INTO terms (ref, term, in_title, source) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING');
  const added = terms.filter((term) => insert.run(ref, term, Number(source === TITLE), source).changes > 0);
  if (added.length === 0) return;
  db.sql('INSERT INTO term_index (rowid, terms) VALUES (? << 32 | ?, ?)').run(ref, source, added.join(' '));
}

function documentsOf(db: Statements, ref: number, lastSource: number) {
  return db
    .sql<[source: number, terms: string]>(
      "SELECT source, group_concat(term, ' ') FROM terms WHERE ref = ? AND source <= ? GROUP BY source",
    )
    .raw()
    .all(ref, lastSource);
}

/** The full-text table keeps no copy of a document, so it has to be told the terms of each one that it is to drop. */
function removeTerms(db: Statements, ref: number, lastSource: number): void {
  const documents = documentsOf(db, ref, lastSource);
  if (documents.length === 0) return;
  const drop = db.sql("INSERT INTO term_index (term_index, rowid, terms) VALUES ('delete', ? << 32 | ?, ?)");
  for (const document of documents) drop.run(ref, ...document);
  db.sql('DELETE FROM terms WHERE ref = ? AND source <= ?').run(ref, lastSource);
}
