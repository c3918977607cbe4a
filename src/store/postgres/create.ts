import { type NewConversation, notFound, type Renaming } from '../store.js';
import type { Database } from './database.js';
import { ADD_FILE } from './files.js';
import { COLUMNS, PARTS, partValues } from './parts.js';

const FOREIGN_KEY_VIOLATION = '23503';
const UNIQUE_VIOLATION = '23505';

const CREATE = `
  WITH c AS (
    INSERT INTO meanwhile.conversations
      (${COLUMNS.columns}, name, session, agent, parent, forked_from, box_count, created_at, incarnation, root_agent)
    VALUES (${COLUMNS.values}, $21, $22, $23, $24, $25, $26, $27, $28, $29) ON CONFLICT DO NOTHING RETURNING ref, name
  ), ${PARTS}
  SELECT FROM c`;

const HOLD_PARENT = 'SELECT FROM meanwhile.conversations WHERE name = $1 AND incarnation = $2 FOR KEY SHARE';

const RENAME = `
  WITH c AS (
    UPDATE meanwhile.conversations SET name = $2, session = $3, updated_at = $4 WHERE name = $1 RETURNING ref
  ), labels AS (
    UPDATE meanwhile.labels SET name = $2, updated_at = $4 WHERE ref = (TABLE c)
  )
  SELECT FROM c`;

/** It takes one statement. With pictures, or a parent's incarnation to check, it takes several in one transaction. */
export async function create(db: Database, id: string, conversation: NewConversation): Promise<boolean> {
  const { session, agent, parent, forkedFrom, at, createdAt = at, boxes, files, keys = new Map() } = conversation;
  const { incarnation, parentIncarnation, rootAgent, exchanges = [] } = conversation;
  const values = [
    ...partValues(conversation, undefined, { ...conversation, keys, exchanges }),
    ...[id, session, agent, parent, forkedFrom && JSON.stringify(forkedFrom), boxes.length, createdAt],
    ...[incarnation, rootAgent],
  ];
  try {
    if (files.size === 0 && parentIncarnation === undefined) return (await db.query(CREATE, values)).length > 0;
    const made = await db.transaction(async (client) => {
      if (parentIncarnation !== undefined && !(await client.query(HOLD_PARENT, [parent, parentIncarnation])).rowCount)
        return undefined;
      if (!(await client.query(CREATE, values)).rowCount) return false;
      for (const file of files) await client.query(ADD_FILE, [...file, id, incarnation]);
      return true;
    });
    if (made === undefined) throw notFound(parent ?? id);
    return made;
  } catch (error) {
    throw parent !== undefined && codeOf(db, error) === FOREIGN_KEY_VIOLATION ? notFound(parent) : error;
  }
}

/** It is a transaction so that it is sent only once: a second time, it would not find the conversation. */
export async function rename(db: Database, id: string, to: Renaming): Promise<boolean> {
  try {
    const { rowCount } = await db.transaction((client) => client.query(RENAME, [id, to.id, to.session, to.at]));
    if (!rowCount) throw notFound(id);
    return true;
  } catch (error) {
    if (codeOf(db, error) === UNIQUE_VIOLATION) return false;
    throw error;
  }
}

function codeOf(db: Database, error: unknown): string | undefined {
  const { cause } = error as Error;
  return cause instanceof db.peers.pg.DatabaseError ? cause.code : undefined;
}
