import { parseParts } from '../description.js';
import { isDamage } from '../rows.js';
import type { Description } from '../store.js';
import type { Statements } from './statements.js';

/** As much of a conversation's row as tells who owns it. */
export interface Ownership {
  ref: number;
  id: string;
  owner: string | null;
}

export interface Row extends Ownership {
  session: string;
  agent: string;
  parent: string | null;
  forked_from: string | null;
  record: string;
  box_count: number;
  created_at: number;
  updated_at: number;
}

const TREE = `WITH RECURSIVE tree AS (
  SELECT ref, id, owner, tokens FROM chats WHERE id = ?
  UNION ALL SELECT c.ref, c.id, c.owner, c.tokens FROM tree JOIN chats c ON c.parent = tree.id
)`;

export function find(db: Statements, id: string): Row | undefined {
  return db.sql<Row>('SELECT * FROM chats WHERE id = ?').get(id);
}

/** A conversation and all its descendants. */
export function treeOf(db: Statements, id: string): Ownership[] {
  return db.sql<Ownership>(`${TREE} SELECT ref, id, owner FROM tree`).all(id);
}

export function tokensOfTree(db: Statements, id: string): number {
  return db.sql<number>(`${TREE} SELECT total(tokens) FROM tree`).pluck().get(id) ?? 0;
}

export function describe(db: Statements, row: Row, owned: boolean): Description {
  const settings = db.sql<string>('SELECT settings FROM settings WHERE ref = ?').pluck();
  const calls = db.sql<string>('SELECT call FROM calls WHERE ref = ? ORDER BY box_id').pluck();
  const inbox = db.sql<[string, number]>('SELECT box, arrived_at FROM inbox WHERE ref = ? ORDER BY position').raw();
  return {
    id: row.id,
    session: row.session,
    agent: row.agent,
    ...(row.parent !== null && { parent: row.parent }),
    ...parseParts({
      record: row.record,
      settings: orUnreadable(() => settings.get(row.ref) ?? '', ''),
      calls: orUnreadable(() => calls.all(row.ref), ['']),
      inbox: orUnreadable(() => inbox.all(row.ref), [['', 0]]),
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
