import { checksumOfOrigin, type OriginRow, sealFile } from '../rows.js';
import { type NewConversation, notFound, type Renaming } from '../store.js';
import { type Database, queriesOn } from './database.js';
import { ADD_FILE } from './files.js';
import { parentGroup } from './labels.js';
import { COLUMNS, PARTS, partValues } from './parts.js';

const FOREIGN_KEY_VIOLATION = '23503';
const UNIQUE_VIOLATION = '23505';

const CREATE = `
  WITH c AS (
    INSERT INTO meanwhile.conversations
      (${COLUMNS.columns}, name, session, agent, parent, forked_from, box_count, created_at, incarnation, root_agent, origin_checksum)
    VALUES (${COLUMNS.values}, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31) ON CONFLICT DO NOTHING RETURNING ref, name
  ), ${PARTS}
  SELECT FROM c`;

const FIND = 'SELECT FROM meanwhile.conversations WHERE name = $1 AND incarnation = $2';
const HOLD_PARENT = `${FIND} FOR KEY SHARE`;

const ORIGINS = `
  SELECT name AS id, session, agent, parent, root_agent, forked_from, created_at FROM meanwhile.conversations
  WHERE name = ANY($1) FOR UPDATE`;

// One statement renames them all, because the link from a child to its parent is checked at the end of each.
const RENAME = `
  WITH c AS (
    UPDATE meanwhile.conversations c
    SET (name, session, parent, origin_checksum, updated_at) = (r.id, r.session, r.parent, r.checksum, r.at)
    FROM json_to_recordset($2)
      r (old text, id text, session text, parent text, checksum int, at float8, "oldGroup" text, "newGroup" text)
    WHERE c.name = r.old AND c.name = ANY($1) RETURNING c.ref, r.*
  )
  UPDATE meanwhile.labels l SET name = c.id, updated_at = c.at, label = replace(label, c."oldGroup", c."newGroup")
  FROM c WHERE l.ref = c.ref`;

/** Stores all of a conversation but its pictures, in one statement. Returns false if the ID is taken. */
export async function insertConversation(
  db: Pick<Database, 'query'>,
  id: string,
  conversation: NewConversation,
): Promise<boolean> {
  const { session, agent, parent, forkedFrom, at, createdAt = at, boxes, keys = new Map() } = conversation;
  const { incarnation, rootAgent, exchanges = [] } = conversation;
  const forked_from = JSON.stringify(forkedFrom) ?? null;
  const origin = {
    id,
    session,
    agent,
    parent: parent ?? null,
    root_agent: rootAgent ?? null,
    forked_from,
    created_at: createdAt,
  };
  const values = [
    ...partValues(conversation, undefined, { ...conversation, keys, exchanges }),
    ...[id, session, agent, parent, forked_from, boxes.length, createdAt],
    ...[incarnation, rootAgent, checksumOfOrigin(origin)],
  ];
  return (await db.query(CREATE, values)).length > 0;
}

/** It takes one statement. With pictures, or a parent's incarnation to check, it takes several in one transaction. */
export async function create(db: Database, id: string, conversation: NewConversation): Promise<boolean> {
  const { incarnation, parent, parentIncarnation, files } = conversation;
  try {
    if (files.size === 0 && parentIncarnation === undefined) {
      // If its answer was lost, the statement has been sent again and has met its own row.
      return (await insertConversation(db, id, conversation)) || (await db.query(FIND, [id, incarnation])).length > 0;
    }
    const made = await db.transaction(async (client) => {
      if (parentIncarnation !== undefined && !(await client.query(HOLD_PARENT, [parent, parentIncarnation])).rowCount)
        return undefined;
      if (!(await insertConversation(queriesOn(client), id, conversation))) return false;
      for (const [digest, json] of files)
        await client.query(ADD_FILE, [digest, sealFile(digest, json), id, incarnation]);
      return true;
    });
    if (made === undefined) throw notFound(parent ?? id);
    return made;
  } catch (error) {
    throw parent !== undefined && db.refusalIn(error)?.code === FOREIGN_KEY_VIOLATION ? notFound(parent) : error;
  }
}

/** It is a transaction so that it is sent only once: a second time, it would not find the conversation. */
export async function rename(db: Database, renamings: ReadonlyMap<string, Renaming>): Promise<boolean> {
  const ids = [...renamings.keys()];
  try {
    await db.transaction(async (client) => {
      const rows = new Map((await client.query<OriginRow>(ORIGINS, [ids])).rows.map((row) => [row.id, row]));
      const renamed = [...renamings].map(([old, { id, session, at }]) => {
        const row = rows.get(old);
        if (!row) throw notFound(old);
        const parent = renamings.get(row.parent ?? '')?.id ?? row.parent;
        const checksum = checksumOfOrigin({ ...row, id, session, parent });
        const [oldGroup, newGroup] = [row.parent, parent].map((each) => parentGroup(each ?? ''));
        return { old, id, session, parent, checksum, at, oldGroup, newGroup };
      });
      await client.query(RENAME, [ids, JSON.stringify(renamed)]);
    });
    return true;
  } catch (error) {
    if (db.refusalIn(error)?.code === UNIQUE_VIOLATION) return false;
    throw error;
  }
}
