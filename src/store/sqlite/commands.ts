import { randomUUID } from 'node:crypto';
import { seal, unseal } from '../checksum.js';
import {
  COMMAND_BYTES_PER_READ,
  COMMANDS_PER_READ,
  type CommandToPost,
  type Posted,
  type PostedCommand,
  REPLY_KEPT_MS,
  sealMessage,
} from '../posted.js';
import { keyValueOf, sealKey } from '../rows.js';
import type { Ownership } from './reads.js';
import type { Statements } from './statements.js';
import { writeFiles } from './writes.js';

/** Within a write, so that the key and the command are stored together or not at all. */
export function post(db: Statements, { ref, id }: Ownership, owned: boolean, toPost: CommandToPost): Posted {
  const { command, key, files } = toPost;
  if (key) {
    const value = db.sql<string>('SELECT value FROM message_keys WHERE ref = ? AND key = ?').pluck().get(ref, key.name);
    if (value !== undefined) return { kind: 'known', value: keyValueOf(id, [key.name, value]) };
    db.sql('INSERT INTO message_keys (ref, key, value) VALUES (?, ?, ?)').run(
      ref,
      key.name,
      sealKey(key.name, key.value),
    );
  }
  if (files) writeFiles(db, ref, files);
  const ticket = randomUUID();
  db.sql('INSERT INTO commands (ticket, ref, command, message) VALUES (?, ?, ?, ?)').run(
    ticket,
    ref,
    seal(command),
    sealMessage(toPost),
  );
  db.sql('DELETE FROM commands WHERE answered_at < ?').run(Date.now() - REPLY_KEPT_MS);
  return { kind: 'posted', ticket, owned };
}

export function waitingCommands(db: Statements, ref: number): string[] {
  const sql = 'SELECT command FROM commands WHERE ref = ? AND answered_at IS NULL ORDER BY position';
  return db.sql<string>(sql).pluck().all(ref);
}

const HAS_COMMANDS = `SELECT EXISTS (SELECT 1 FROM commands WHERE ref = c.ref AND answered_at IS NULL)
  FROM chats c WHERE ref = ? AND owner_id = ?`;

/** Returns `undefined` if the conversation is not that owner's. It runs before every command, and seldom finds any. */
export function nextCommands(db: Statements, ref: number, owner: string): PostedCommand[] | undefined {
  const hasCommands = db.sql<number>(HAS_COMMANDS).pluck().get(ref, owner);
  if (hasCommands === undefined) return undefined;
  const sql = 'SELECT ticket, command FROM commands WHERE ref = ? AND answered_at IS NULL ORDER BY position LIMIT ?';
  const commands: PostedCommand[] = [];
  let bytes = 0;
  for (const row of hasCommands ? db.sql<PostedCommand>(sql).iterate(ref, COMMANDS_PER_READ) : []) {
    commands.push(row);
    bytes += Buffer.byteLength(row.command);
    if (bytes >= COMMAND_BYTES_PER_READ) break;
  }
  return commands;
}

/** A damaged reply counts as none. */
export function replyTo(db: Statements, ticket: string): string | undefined {
  const reply = db.sql<string | null>('SELECT reply FROM commands WHERE ticket = ?').pluck().get(ticket);
  return reply ? unseal(reply) : undefined;
}
