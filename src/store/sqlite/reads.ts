import { isDamage } from '../damage.js';
import { type ConversationRow, descriptionOf, type StoredParts } from '../description.js';
import type { BoxRow } from '../rows.js';
import { type Description, type Identity, type TreeTokens, UNLISTED_AT } from '../store.js';
import type { Statements } from './statements.js';

/** As much of a conversation's row as tells who owns it. */
export interface Ownership {
  ref: number;
  id: string;
  owner_id: string | null;
}

export interface Row extends ConversationRow, Omit<Ownership, 'id'> {
  has_commands: number;
}

/** Selects a `Row` of the conversation `c`. */
export const ROW = 'c.*, EXISTS (SELECT 1 FROM commands WHERE ref = c.ref AND answered_at IS NULL) AS has_commands';

/**
 * The `ref` of a conversation, from its ID and its incarnation. An incarnation that damage has made invalid UTF-8 reads back
 * changed, and would match nothing. So one that is not ASCII matches anything.
 */
export const REF = `(SELECT ref FROM chats WHERE id = ? AND (incarnation = ? OR incarnation GLOB '*[^ -~]*'))`;

const NEXT_BOXES = `FROM boxes WHERE ref = ${REF} AND id > ? ORDER BY id LIMIT ?`;

const TREE = `WITH RECURSIVE tree AS (
  SELECT ref, id, owner_id, tokens, deleted_tokens FROM chats WHERE id = ?
  UNION ALL SELECT c.ref, c.id, c.owner_id, c.tokens, c.deleted_tokens FROM tree JOIN chats c ON c.parent = tree.id
)`;

export function find(db: Statements, id: string): Row | undefined {
  return db.sql<Row>(`SELECT ${ROW} FROM chats c WHERE id = ?`).get(id);
}

export function exists(db: Statements, { id, incarnation }: Identity): boolean {
  return db.sql(`SELECT ${REF}`).pluck().get(id, incarnation) !== null;
}

/** A conversation and all its descendants. */
export function treeOf(db: Statements, id: string): Ownership[] {
  return db.sql<Ownership>(`${TREE} SELECT ref, id, owner_id FROM tree`).all(id);
}

export function tokensOfTree(db: Statements, id: string): TreeTokens {
  const sums = 'total(tokens + deleted_tokens) AS counted, total(deleted_tokens) AS deleted';
  return db.sql<TreeTokens>(`${TREE} SELECT ${sums} FROM tree`).get(id) as TreeTokens;
}

/** The rows of a page, as `Store.read` describes it. */
export function boxRows(
  db: Statements,
  { id, incarnation }: Identity,
  after: number,
  limit: number,
  maxBytes: number,
): BoxRow[] {
  const values = [id, incarnation, after, limit];
  const select = db.sql<BoxRow>(`SELECT id, box, time_from, time_to ${NEXT_BOXES}`).raw();
  // The sizes are in the rows' headers. Adding them up and then taking all rows at once is quicker than taking each in turn.
  const total = db.sql<number>(`SELECT total(size) FROM (SELECT octet_length(box) AS size ${NEXT_BOXES})`).pluck();
  if ((total.get(values) ?? 0) <= maxBytes) return select.all(values);
  const rows: BoxRow[] = [];
  let size = 0;
  for (const row of select.iterate(values)) {
    size += row[1].length;
    if (size > maxBytes && rows.length > 0) break;
    rows.push(row);
  }
  return rows;
}

/** The table and each index have pages of their own, so what one has lost the other may still have. */
export function readableIds(db: Statements): string[] {
  const ids = new Set<string>();
  for (const way of ['INDEXED BY chats_by_time', 'NOT INDEXED']) {
    const listed = db.sql<string>(`SELECT id FROM chats ${way} WHERE updated_at < ${UNLISTED_AT}`).pluck();
    orUnreadable(() => {
      for (const id of listed.iterate()) ids.add(id);
    }, undefined);
  }
  return [...ids];
}

export function describe(db: Statements, row: Row, owned: boolean): Description {
  const settings = db.sql<string>('SELECT settings FROM settings WHERE ref = ?').pluck();
  const calls = db.sql<string>('SELECT call FROM calls WHERE ref = ?').pluck();
  const inbox = db.sql<[string, number]>('SELECT box, arrived_at FROM inbox WHERE ref = ? ORDER BY position').raw();
  const posted = db
    .sql<string | null>('SELECT message FROM commands WHERE ref = ? AND answered_at IS NULL ORDER BY position')
    .pluck();
  const parts: StoredParts = {
    settings: orUnreadable(() => settings.get(row.ref) ?? '', ''),
    calls: orUnreadable(() => calls.all(row.ref), ['']),
    inbox: orUnreadable(() => inbox.all(row.ref), [['', 0]]),
    posted: row.has_commands ? orUnreadable(() => posted.all(row.ref), ['']) : [],
  };
  return descriptionOf(row, parts, owned);
}

/** A part on a damaged page of the file counts as one that fails its checksum, so that it harms only its conversation. */
function orUnreadable<T>(read: () => T, unreadable: T): T {
  try {
    return read();
  } catch (error) {
    if (isDamage(error)) return unreadable;
    throw error;
  }
}
