import { randomUUID } from 'node:crypto';
import { readFileReference } from '../../boxes/attachment.js';
import { type NewBox, numbered, USER_ATTACHMENT } from '../../boxes/box.js';
import { withFileContents } from '../../domain/files.js';
import { isUsersKey } from '../../domain/keys.js';
import { ifWhole, pictureOf } from '../damage.js';
import { Format2Conversation, type Format2History } from '../formats/format-2.js';
import { inboxEntryOf } from '../rows.js';
import type { Statements } from './statements.js';
import { writeExchanges } from './writes.js';

// Every statement by which the release of format 2 reads, claims, writes or deletes a conversation names `owner`, or a
// column of the old table of calls. So a process of that release that still has the file open can change nothing.
export const FORMAT_3 = `
  ALTER TABLE chats RENAME COLUMN owner TO owner_id;
  ALTER TABLE chats ADD COLUMN incarnation TEXT NOT NULL DEFAULT '';
  ALTER TABLE chats ADD COLUMN root_agent TEXT;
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
  CREATE INDEX commands_answered ON commands (answered_at) WHERE answered_at IS NOT NULL;`;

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
    const box = ifWhole(() => withPicture(db, ref, inboxEntryOf([json, 0]).box));
    if (box) history.add(numbered(id, box));
  }
  db.sql('DELETE FROM message_keys WHERE ref = ?').run(ref);
  for (const entry of history.keys(old))
    db.sql('INSERT INTO message_keys (ref, key, value) VALUES (?, ?, ?)').run(ref, ...entry);
}

function withPicture(db: Statements, ref: number, box: NewBox): NewBox {
  const reference = box.type === USER_ATTACHMENT && readFileReference(box);
  const find = db.sql<string>('SELECT contents FROM files WHERE ref = ? AND digest = ?').pluck();
  const json = reference && find.get(ref, reference.digest);
  return json ? withFileContents(box, pictureOf(json)) : box;
}
