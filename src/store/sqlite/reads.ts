import { parseParts } from '../description.js';
import { isDamage } from '../rows.js';
import type { Description } from '../store.js';
import type { Statements } from './statements.js';

/** As much of a conversation's row as tells who owns it. */
export interface Ownership {
  ref: number;
  id: string;
  owner_id: string | null;
}

export interface Row extends Ownership {
  incarnation: string;
  session: string;
  agent: string;
  parent: string | null;
  root_agent: string | null;
  forked_from: string | null;
  record: string;
  box_count: number;
  created_at: number;
  updated_at: number;
  has_commands: number;
}

/** Selects a `Row` of the conversation `c`. */
export const ROW = 'c.*, EXISTS (SELECT 1 FROM commands WHERE ref = c.ref AND answered_at IS NULL) AS has_commands';

const TREE = `WITH RECURSIVE tree AS (
  SELECT ref, id, owner_id, tokens FROM chats WHERE id = ?
  UNION ALL SELECT c.ref, c.id, c.owner_id, c.tokens FROM tree JOIN chats c ON c.parent = tree.id
)`;

export function find(db: Statements, id: string): Row | undefined {
  return db.sql<Row>(`SELECT ${ROW} FROM chats c WHERE id = ?`).get(id);
}

/** A conversation and all its descendants. */
export function treeOf(db: Statements, id: string): Ownership[] {
  return db.sql<Ownership>(`${TREE} SELECT ref, id, owner_id FROM tree`).all(id);
}

export function tokensOfTree(db: Statements, id: string): number {
  return db.sql<number>(`${TREE} SELECT total(tokens) FROM tree`).pluck().get(id) ?? 0;
}

export function describe(db: Statements, row: Row, owned: boolean): Description {
  const settings = db.sql<string>('SELECT settings FROM settings WHERE ref = ?').pluck();
  const calls = db.sql<string>('SELECT call FROM calls WHERE ref = ?').pluck();
  const inbox = db.sql<[string, number]>('SELECT box, arrived_at FROM inbox WHERE ref = ? ORDER BY position').raw();
  const posted = db
    .sql<string | null>('SELECT message FROM commands WHERE ref = ? AND answered_at IS NULL ORDER BY position')
    .pluck();
  return {
    id: row.id,
    incarnation: row.incarnation,
    session: row.session,
    agent: row.agent,
    ...(row.parent !== null && { parent: row.parent }),
    ...(row.root_agent !== null && { rootAgent: row.root_agent }),
    ...parseParts({
      record: row.record,
      settings: orUnreadable(() => settings.get(row.ref) ?? '', ''),
      calls: orUnreadable(() => calls.all(row.ref), ['']),
      inbox: orUnreadable(() => inbox.all(row.ref), [['', 0]]),
      posted: row.has_commands ? orUnreadable(() => posted.all(row.ref), ['']) : [],
      forkedFrom: row.forked_from,
    }),
    boxCount: row.box_count,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    owned,
  };
}

/** A part on a damaged page of the file counts as one whose JSON is damaged, so that it harms only its conversation. */
function orUnreadable<T>(read: () => T, unreadable: T): T {
  try {
    return read();
  } catch (error) {
    if (isDamage(error)) return unreadable;
    throw error;
  }
}
