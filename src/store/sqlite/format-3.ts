import { randomUUID } from 'node:crypto';
import type Database from 'better-sqlite3';
import { readFileReference } from '../../boxes/attachment.js';
import { type NewBox, numbered, USER_ATTACHMENT } from '../../boxes/box.js';
import { withFileContents } from '../../domain/files.js';
import { isUsersKey } from '../../domain/keys.js';
import { Format2Conversation, type Format2History } from '../formats/format-2.js';
import {
  boxOfJson,
  checksumOfOldOrigin,
  LONG_BOX_BYTES,
  pictureOfJson,
  SEALED,
  splitLongBox,
} from '../formats/unsealed.js';
import type { OriginRow } from '../rows.js';
import type { Statements } from './statements.js';
import { writeExchanges } from './writes.js';

// Every statement by which the release of format 2 reads, claims, writes or deletes a conversation names `owner`, or a
// column of the old table of calls. So a process of that release that still has the file open can change nothing.
export const FORMAT_3 = `
  ALTER TABLE chats RENAME COLUMN owner TO owner_id;
  ALTER TABLE chats ADD COLUMN incarnation TEXT NOT NULL DEFAULT '';
  ALTER TABLE chats ADD COLUMN needs_answer INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX chats_needing_answer ON chats (updated_at, id) WHERE needs_answer;
  ALTER TABLE chats ADD COLUMN root_agent TEXT;
  ALTER TABLE chats ADD COLUMN deleted_tokens REAL NOT NULL DEFAULT 0;
  ALTER TABLE chats ADD COLUMN origin_checksum INTEGER NOT NULL DEFAULT 0;
  WITH RECURSIVE tree (id, root_agent) AS (
    SELECT id, agent FROM chats WHERE parent IS NULL
    UNION ALL SELECT c.id, tree.root_agent FROM tree JOIN chats c ON c.parent = tree.id
  ) UPDATE chats SET root_agent = tree.root_agent FROM tree WHERE tree.id = chats.id AND parent IS NOT NULL;
  CREATE INDEX children_by_deadline ON chats (root_agent, due_at) WHERE due_at IS NOT NULL AND root_agent IS NOT NULL;
  ALTER TABLE message_keys RENAME COLUMN digest TO value;
  ALTER TABLE calls RENAME TO old_calls;
  CREATE TABLE calls (
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    call TEXT NOT NULL,
    PRIMARY KEY (ref, call_id)
  ) STRICT;
  CREATE TABLE exchanges (
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    through INTEGER NOT NULL,
    stopped INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (ref, through)
  ) STRICT, WITHOUT ROWID;
  -- A command that has been answered keeps its row for a while, with only its reply.
  CREATE TABLE commands (
    position INTEGER PRIMARY KEY,
    ticket TEXT NOT NULL UNIQUE,
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    command TEXT,
    message TEXT,
    reply TEXT,
    answered_at INTEGER
  ) STRICT;
  CREATE INDEX commands_by_conversation ON commands (ref);
  CREATE INDEX commands_waiting ON commands (ref, position) WHERE answered_at IS NULL;
  CREATE INDEX commands_answered ON commands (answered_at) WHERE answered_at IS NOT NULL;
  -- Tells this file from any other. Its page never changes, so it is always read from the file and not from the log.
  CREATE TABLE file_id (id TEXT NOT NULL) STRICT;
  INSERT INTO file_id VALUES (hex(randomblob(16)));`;

/** Holds one box at a time, and the keys of one conversation. */
export function convertFormat2(db: Statements): void {
  const next = db
    .sql<[ref: number, record: string, boxCount: number]>(
      'SELECT ref, record, box_count FROM chats WHERE ref > ? ORDER BY ref',
    )
    .raw();
  for (let row = next.get(0); row; row = next.get(row[0])) {
    const [ref, record, boxCount] = row;
    const calls = db.sql<string>('SELECT call FROM old_calls WHERE ref = ? ORDER BY box_id').pluck().all(ref);
    const conversation = new Format2Conversation({ record, calls, boxCount });
    convertKeys(db, ref, boxCount, conversation.history);
    const rows = conversation.rows();
    db.sql('UPDATE chats SET incarnation = ?, record = ?, due_at = ? WHERE ref = ?').run(
      ...[randomUUID(), rows.record, rows.dueAt ?? null, ref],
    );
    for (const call of rows.calls) db.sql('INSERT INTO calls (ref, call_id, call) VALUES (?, ?, ?)').run(ref, ...call);
    writeExchanges(db, ref, rows.exchanges);
  }
  db.sql('DROP TABLE old_calls').run();
  moveLongTexts(db, 'boxes', 'id');
  moveLongTexts(db, 'inbox', 'position');
}

function moveLongTexts(db: Statements, table: string, key: string): void {
  const long = db.sql<[number, number]>(`SELECT ref, ${key} FROM ${table} WHERE octet_length(box) > ${LONG_BOX_BYTES}`);
  const where = `ref = ? AND ${key} = ?`;
  for (const [ref, at] of long.raw().all()) {
    const split = splitLongBox(db.sql<string>(`SELECT box FROM ${table} WHERE ${where}`).pluck().get(ref, at) ?? '');
    if (!split) continue;
    const insert = 'INSERT INTO files (ref, digest, contents) VALUES (?, ?, CAST(? AS TEXT)) ON CONFLICT DO NOTHING';
    db.sql(insert).run(ref, split.digest, split.contents);
    db.sql(`UPDATE ${table} SET box = ? WHERE ${where}`).run(split.box, ref, at);
  }
}

function convertKeys(db: Statements, ref: number, boxCount: number, history: Format2History): void {
  const old = new Map(db.sql<[string, string]>('SELECT key, value FROM message_keys WHERE ref = ?').raw().all(ref));
  if (![...old.keys()].some(isUsersKey)) return;
  // The next owner appends the inbox to history as it is.
  const boxes = db.sql<[id: number, json: string]>(
    `SELECT id, box FROM boxes WHERE ref = @ref
     UNION ALL SELECT @boxCount + row_number() OVER (ORDER BY position), box FROM inbox WHERE ref = @ref ORDER BY 1`,
  );
  for (const [id, json] of boxes.raw().iterate({ ref, boxCount })) {
    const box = boxOfJson(json);
    if (box) history.add(numbered(id, withPicture(db, ref, box)));
  }
  db.sql('DELETE FROM message_keys WHERE ref = ?').run(ref);
  for (const entry of history.keys(old))
    db.sql('INSERT INTO message_keys (ref, key, value) VALUES (?, ?, ?)').run(ref, ...entry);
}

function withPicture(db: Statements, ref: number, box: NewBox): NewBox {
  const reference = box.type === USER_ATTACHMENT && readFileReference(box);
  const find = db.sql<string>('SELECT contents FROM files WHERE ref = ? AND digest = ?').pluck();
  const json = reference && find.get(ref, reference.digest);
  const picture = json && pictureOfJson(json);
  return picture ? withFileContents(box, picture) : box;
}

/** The last step to format 3. */
export function addChecksums(db: Database.Database): void {
  const { record, settings, call, box, queuedBox, file, key } = SEALED;
  const tables = { chats: record, settings, calls: call, boxes: box, inbox: queuedBox, files: file, message_keys: key };
  for (const [table, { column, others, sealFor }] of Object.entries(tables)) {
    db.function(`seal_${table}`, { varargs: true }, (text, ...values) => sealFor(String(text), values));
    db.exec(`UPDATE ${table} SET ${column} = seal_${table}(${[column, ...others]}) || ${column}`);
  }
  const origin = ['id', 'session', 'agent', 'parent', 'root_agent', 'forked_from', 'created_at'].map(
    (name) => `'${name}', ${name}`,
  );
  db.function('checksum_of_origin', (json) => checksumOfOldOrigin(JSON.parse(String(json)) as OriginRow));
  db.exec(`UPDATE chats SET origin_checksum = checksum_of_origin(json_object(${origin}))`);
}
