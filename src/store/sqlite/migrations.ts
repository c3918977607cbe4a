import type Database from 'better-sqlite3';
import { type NewBox, numbered } from '../../boxes/box.js';
import { detachFile } from '../../domain/files.js';
import { splitFormat1 } from '../formats/format-1.js';
import { boxOfJson } from '../formats/unsealed.js';
import { type BoxRow, boxToJson } from '../rows.js';
import type { TimedBox } from '../store.js';
import { activityTables } from './activity.js';
import { CALL_KEY_TABLES } from './call-keys.js';
import { addChecksums, convertFormat2, FORMAT_3 } from './format-3.js';
import { SCHEDULE_TABLES } from './schedules.js';
import { Statements } from './statements.js';
import { USAGE_TABLES } from './usage.js';
import { dropAccents, indexBoxes } from './words.js';
import { indexSettings } from './writes.js';

const FORMAT_1 = `CREATE TABLE conversations (
     ref INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE,
     session TEXT NOT NULL,
     owner TEXT,
     control TEXT NOT NULL,
     unfinished INTEGER NOT NULL,
     box_count INTEGER NOT NULL,
     created_at INTEGER NOT NULL,
     updated_at INTEGER NOT NULL
   ) STRICT;
   CREATE TABLE boxes (
     ref INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
     id INTEGER NOT NULL,
     box TEXT NOT NULL,
     time_from INTEGER NOT NULL,
     time_to INTEGER NOT NULL,
     PRIMARY KEY (ref, id)
   ) STRICT;
   CREATE TABLE inbox (
     position INTEGER PRIMARY KEY,
     ref INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
     box TEXT NOT NULL,
     arrived_at INTEGER NOT NULL
   ) STRICT;
   CREATE INDEX inbox_by_conversation ON inbox (ref);
   CREATE TABLE message_keys (
     ref INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
     key TEXT NOT NULL,
     digest TEXT NOT NULL,
     PRIMARY KEY (ref, key)
   ) STRICT, WITHOUT ROWID;`;

// Every statement of format 1's release reaches a conversation through the table `conversations`. With that renamed, a
// process of that release that still has the file open can neither write it nor misread it.
const FORMAT_2 = `
  ALTER TABLE conversations RENAME TO chats;
  ALTER TABLE chats RENAME COLUMN control TO record;
  ALTER TABLE chats ADD COLUMN agent TEXT NOT NULL DEFAULT 'default';
  ALTER TABLE chats ADD COLUMN parent TEXT;
  ALTER TABLE chats ADD COLUMN forked_from TEXT;
  ALTER TABLE chats ADD COLUMN state TEXT NOT NULL DEFAULT 'quiet';
  ALTER TABLE chats ADD COLUMN needs_approval INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE chats ADD COLUMN due_at REAL;
  ALTER TABLE chats ADD COLUMN tokens INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX chats_by_time ON chats (updated_at, id);
  CREATE INDEX chats_by_agent ON chats (agent, updated_at, id);
  CREATE INDEX chats_by_state ON chats (state, updated_at, id);
  CREATE INDEX chats_by_parent ON chats (parent, updated_at, id) WHERE parent IS NOT NULL;
  CREATE INDEX chats_needing_approval ON chats (updated_at, id) WHERE needs_approval;
  CREATE INDEX chats_unfinished ON chats (agent) WHERE unfinished;
  CREATE INDEX chats_by_deadline ON chats (agent, due_at) WHERE due_at IS NOT NULL;
  CREATE TABLE settings (
    ref INTEGER PRIMARY KEY REFERENCES chats ON DELETE CASCADE,
    settings TEXT NOT NULL
  ) STRICT;
  CREATE TABLE calls (
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    box_id INTEGER NOT NULL,
    call TEXT NOT NULL,
    PRIMARY KEY (ref, box_id)
  ) STRICT;
  CREATE TABLE files (
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    digest TEXT NOT NULL,
    contents TEXT NOT NULL,
    PRIMARY KEY (ref, digest)
  ) STRICT;
  -- A tag repeats its conversation's place in the list, so that a page of one tag is read in order.
  CREATE TABLE tags (
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    tag TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (ref, tag)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX tags_in_order ON tags (tag, updated_at, id);
  CREATE TABLE terms (
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    term TEXT NOT NULL,
    in_title INTEGER NOT NULL,
    source INTEGER NOT NULL,
    PRIMARY KEY (ref, term, in_title)
  ) STRICT, WITHOUT ROWID;
  CREATE VIRTUAL TABLE term_index USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = ascii);
  INSERT INTO term_index (term_index, rank) VALUES ('secure-delete', 1);
  CREATE VIRTUAL TABLE term_documents USING fts5vocab (term_index, instance);`;

const SET_FORMAT_2_RECORD =
  'UPDATE chats SET (record, tokens, state, needs_approval, unfinished, due_at) = (?, ?, ?, ?, ?, ?) WHERE ref = ?';

/** Indexing boxes together is quicker than one by one. */
const BATCH_CHARS = 1_000_000;

/** Entry n takes a file from format n to format n + 1. Released entries never change. */
export const MIGRATIONS: readonly ((db: Database.Database) => void)[] = [
  (db) => db.exec(FORMAT_1),
  (db) => {
    db.exec(FORMAT_2);
    convertFormat1(new Statements(db));
  },
  (db) => {
    db.exec(FORMAT_3);
    db.exec(activityTables());
    convertFormat2(new Statements(db));
    dropAccents(new Statements(db));
    addChecksums(db);
    db.exec(CALL_KEY_TABLES + USAGE_TABLES + SCHEDULE_TABLES);
  },
];

/**
 * Holds few boxes at a time, so its memory does not grow with the store. It writes through the functions of the current
 * format: a later format that changes what they write must leave a copy of them here. A damaged row is left as it is.
 */
function convertFormat1(db: Statements): void {
  const next = db.sql<[ref: number, record: string]>('SELECT ref, record FROM chats WHERE ref > ? ORDER BY ref').raw();
  for (let row = next.get(0); row; row = next.get(row[0])) {
    const [ref, record] = row;
    const parts = splitFormat1(record);
    if (parts) {
      const { tokens, state, needsApproval, unfinished, dueAt = null } = parts;
      const values = [JSON.stringify(parts.record), tokens, state, Number(needsApproval), Number(unfinished), dueAt];
      db.sql(SET_FORMAT_2_RECORD).run(...values, ref);
      db.sql('INSERT INTO settings (ref, settings) VALUES (?, ?)').run(ref, JSON.stringify(parts.settings));
      indexSettings(db, ref, undefined, parts.settings);
      const insert = db.sql('INSERT INTO calls (ref, box_id, call) VALUES (?, ?, ?)');
      for (const call of parts.calls) insert.run(ref, call.boxId, JSON.stringify(call));
    }
    convertBoxes(db, ref);
    convertInbox(db, ref);
  }
}

function convertBoxes(db: Statements, ref: number): void {
  const next = db
    .sql<BoxRow>('SELECT id, box, time_from, time_to FROM boxes WHERE ref = ? AND id > ? ORDER BY id')
    .raw();
  const batch: TimedBox[] = [];
  let chars = 0;
  for (let row = next.get(ref, 0); row; row = next.get(ref, row[0])) {
    const [id, stored, from, to] = row;
    const box = boxOfJson(stored);
    if (!box) continue;
    const timed = { box: numbered(id, box), time: { from, to } };
    const json = movePicture(db, ref, timed.box);
    if (json) db.sql('UPDATE boxes SET box = ? WHERE ref = ? AND id = ?').run(json, ref, timed.box.id);
    batch.push(timed);
    chars += row[1].length;
    if (chars < BATCH_CHARS) continue;
    indexBoxes(db, ref, batch.splice(0));
    chars = 0;
  }
  indexBoxes(db, ref, batch);
}

function convertInbox(db: Statements, ref: number): void {
  const next = db
    .sql<[position: number, json: string]>(
      'SELECT position, box FROM inbox WHERE ref = ? AND position > ? ORDER BY position',
    )
    .raw();
  for (let row = next.get(ref, 0); row; row = next.get(ref, row[0])) {
    const [position, stored] = row;
    const queued = boxOfJson(stored);
    const json = queued && movePicture(db, ref, queued);
    if (json) db.sql('UPDATE inbox SET box = ? WHERE position = ?').run(json, position);
  }
}

/** If the box holds a picture, stores that apart and returns the JSON to keep in the box's place. */
function movePicture(db: Statements, ref: number, box: NewBox): string | undefined {
  const files = new Map<string, Buffer>();
  const detached = detachFile(box, files);
  const insert = 'INSERT INTO files (ref, digest, contents) VALUES (?, ?, CAST(? AS TEXT)) ON CONFLICT DO NOTHING';
  for (const file of files) db.sql(insert).run(ref, ...file);
  return files.size > 0 ? boxToJson(detached) : undefined;
}
