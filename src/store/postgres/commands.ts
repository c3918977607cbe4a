import { randomUUID } from 'node:crypto';
import { seal, unseal } from '../checksum.js';
import type { Hint } from '../cluster.js';
import { withCommands } from '../description.js';
import { type CommandToPost, type Posted, sealMessage } from '../posted.js';
import { keyValueOf, sealFile, sealKey } from '../rows.js';
import { type Identity, notFound } from '../store.js';
import type { Database } from './database.js';
import { type DescriptionRow, describe, descriptionOf, OWNED } from './descriptions.js';
import { ADD_FILE } from './files.js';

// The key and the command are stored together or not at all. The sender makes the ticket, so sending this twice stores one row.
const POST = `
  WITH c AS (
    SELECT ref, ${OWNED} AS owned FROM meanwhile.conversations c WHERE name = $1 AND incarnation = $7 FOR KEY SHARE
  ), key AS (
    INSERT INTO meanwhile.message_keys SELECT ref, $5, $6 FROM c WHERE $5::text IS NOT NULL
    ON CONFLICT DO NOTHING RETURNING ref
  ), added AS (
    INSERT INTO meanwhile.commands (ticket, ref, command, message)
    SELECT $2, ref, $3, $4 FROM c WHERE $5::text IS NULL OR EXISTS (TABLE key)
    ON CONFLICT DO NOTHING RETURNING ref
  )
  SELECT ref, owned, EXISTS (TABLE added) OR EXISTS (SELECT FROM meanwhile.commands WHERE ticket = $2) AS posted FROM c`;

export async function post(
  db: Pick<Database, 'query'>,
  tell: (hint: Hint) => void,
  { id, incarnation }: Identity,
  toPost: CommandToPost,
): Promise<Posted> {
  const { command, key, files = [] } = toPost;
  for (const [digest, json] of files) await db.query(ADD_FILE, [digest, sealFile(digest, json), id, incarnation]);
  const ticket = randomUUID();
  const values = [
    id,
    ticket,
    seal(command),
    sealMessage(toPost),
    key?.name,
    key && sealKey(key.name, key.value),
    incarnation,
  ];
  const [row] = await db.query<{ ref: string; owned: boolean; posted: boolean }>(POST, values);
  if (!row) throw notFound(id);
  if (key && !row.posted) {
    const find = 'SELECT value FROM meanwhile.message_keys WHERE ref = $1 AND key = $2';
    const [known] = await db.query<{ value: string }>(find, [row.ref, key.name]);
    if (!known) throw notFound(id);
    return { kind: 'known', value: keyValueOf(id, [key.name, known.value]) };
  }
  tell({ type: row.owned ? 'posted' : 'vacant', id });
  return { kind: 'posted', ticket, owned: row.owned };
}

const DESCRIBE_WITH_COMMANDS = `
  WITH own AS (SELECT ref FROM meanwhile.conversations WHERE name = $1)
  SELECT described.*,
    ARRAY(SELECT command FROM meanwhile.commands WHERE ref = (TABLE own) AND answered_at IS NULL ORDER BY position) AS commands
  FROM (${describe('own')}) described`;

export async function describeWithCommands(db: Database, id: string) {
  const [row] = await db.query<DescriptionRow & { commands: string[] }>(DESCRIBE_WITH_COMMANDS, [id]);
  return row && withCommands(descriptionOf(row), row.commands);
}

/** A damaged reply counts as none. */
export async function replyTo(db: Database, ticket: string): Promise<string | undefined> {
  const [row] = await db.query<{ reply: string | null }>('SELECT reply FROM meanwhile.commands WHERE ticket = $1', [
    ticket,
  ]);
  return row?.reply ? unseal(row.reply) : undefined;
}
