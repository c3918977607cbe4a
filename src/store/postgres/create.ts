import { type NewConversation, notFound } from '../store.js';
import type { Database } from './database.js';
import { ADD_FILE } from './files.js';
import { PARTS, type Parts, partValues, SUMMARY } from './parts.js';

const BOXES_PER_STATEMENT = 1000;
const FOREIGN_KEY_VIOLATION = '23503';

const CREATE = `
  WITH c AS (
    INSERT INTO meanwhile.conversations (${SUMMARY.columns}, name, session, agent, parent, forked_from, box_count, created_at)
    VALUES (${SUMMARY.values}, $19, $20, $21, $22, $23, $24, $25) ON CONFLICT DO NOTHING RETURNING ref, name
  ), ${PARTS}
  SELECT FROM c`;

const EXTEND = `
  WITH c AS (
    UPDATE meanwhile.conversations SET (${SUMMARY.columns}) = (${SUMMARY.values}) WHERE name = $19 RETURNING ref, name
  ), ${PARTS}
  SELECT FROM c`;

/** A short conversation takes one statement. A long one takes several, in one transaction. */
export async function create(db: Database, id: string, conversation: NewConversation): Promise<boolean> {
  const { session, agent, parent, forkedFrom, at, createdAt = at, control, boxes, files } = conversation;
  const nothing: Parts = { at, control, boxes: [], keys: new Map() };
  const first = { ...nothing, boxes: boxes.slice(0, BOXES_PER_STATEMENT), keys: conversation.keys ?? nothing.keys };
  const values = [
    ...partValues(conversation, undefined, first),
    ...[id, session, agent, parent, forkedFrom && JSON.stringify(forkedFrom), boxes.length, createdAt],
  ];
  const rest: Parts[] = [];
  for (let from = BOXES_PER_STATEMENT; from < boxes.length; from += BOXES_PER_STATEMENT) {
    rest.push({ ...nothing, boxes: boxes.slice(from, from + BOXES_PER_STATEMENT) });
  }
  try {
    if (rest.length + files.size === 0) return (await db.query(CREATE, values)).length > 0;
    return await db.transaction(async (client) => {
      if (!(await client.query(CREATE, values)).rowCount) return false;
      for (const parts of rest) await client.query(EXTEND, [...partValues(conversation, control, parts), id]);
      for (const file of files) await client.query(ADD_FILE, [...file, id]);
      return true;
    });
  } catch (error) {
    const { cause } = error as Error;
    const orphan = cause instanceof db.peers.pg.DatabaseError && cause.code === FOREIGN_KEY_VIOLATION;
    throw orphan && parent !== undefined ? notFound(parent) : error;
  }
}
