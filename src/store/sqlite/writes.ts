import type { ExchangeEnd, Settings } from '../../domain/control.js';
import type { Files } from '../../domain/files.js';
import { keyConflict } from '../../domain/keys.js';
import type { Overview } from '../../domain/overview.js';
import { seal } from '../checksum.js';
import { type Columns, type OverviewWrite, overviewWrite } from '../overview-rows.js';
import {
  checksumOfExchange,
  checksumOfOrigin,
  type OriginRow,
  sealBox,
  sealFile,
  sealInboxEntry,
  sealKey,
  sealRecord,
} from '../rows.js';
import { tagsOfContext } from '../search.js';
import type { Change, NewConversation, Renaming } from '../store.js';
import { appendActivity } from './activity.js';
import type { Statements } from './statements.js';
import { addUsage } from './usage.js';
import { indexBoxes, indexTitle, unindex } from './words.js';

// SQLite rewrites every index on a column that an UPDATE names, even if its value stays. So the indexed columns have
// statements of their own, which match no row unless something changes.
const SET_RECORD = 'UPDATE chats SET record = ?, tokens = ? WHERE ref = ?';
const STANDING = '(state, needs_approval, needs_answer, unfinished, due_at)';
const NEW_STANDING = '(@state, @needsApproval, @needsAnswer, @unfinished, @dueAt)';
const SET_STANDING = `UPDATE chats SET ${STANDING} = ${NEW_STANDING} WHERE ref = @ref AND ${STANDING} IS NOT ${NEW_STANDING}`;
const PUT_SETTINGS =
  'INSERT INTO settings (ref, settings) VALUES (?, ?) ON CONFLICT DO UPDATE SET settings = excluded.settings';

export function insertConversation(db: Statements, id: string, conversation: NewConversation): void {
  const { incarnation, session, agent, parent = null, rootAgent = null, at, createdAt = at } = conversation;
  const { forkedFrom, keys = new Map(), exchanges = [] } = conversation;
  const forked_from = JSON.stringify(forkedFrom) ?? null;
  const origin = { id, session, agent, parent, root_agent: rootAgent, forked_from, created_at: createdAt };
  const { lastInsertRowid } = db
    .sql(
      `INSERT INTO chats
         (id, incarnation, session, agent, parent, root_agent, forked_from, created_at, origin_checksum, updated_at,
          record, unfinished, box_count)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', 0, 0)`,
    )
    .run(id, incarnation, session, agent, parent, rootAgent, forked_from, createdAt, checksumOfOrigin(origin), at);
  applyChange(db, Number(lastInsertRowid), undefined, { ...conversation, keys, exchanges, drained: false, inbox: [] });
}

/** What the database has of a conversation now. */
export interface Stored {
  readonly overview: Overview;
  readonly boxCount: number;
}

export function applyChange(db: Statements, ref: number, stored: Stored | undefined, change: Change): void {
  const { at, boxes } = change;
  const write = overviewWrite(stored?.overview, change.overview);
  const boxCount = (stored?.boxCount ?? 0) + boxes.length;
  writeRecord(db, ref, sealRecord(write.record, boxCount), write);
  if (boxes.length > 0) db.sql('UPDATE chats SET box_count = ? WHERE ref = ?').run(boxCount, ref);
  db.sql('UPDATE chats SET updated_at = ? WHERE ref = ? AND updated_at != ?').run(at, ref, at);
  db.sql('UPDATE tags SET updated_at = ? WHERE ref = ? AND updated_at != ?').run(at, ref, at);
  if (write.settings) {
    db.sql(PUT_SETTINGS).run(ref, seal(JSON.stringify(write.settings)));
    indexSettings(db, ref, stored?.overview.control.settings, write.settings);
  }
  writeCalls(db, ref, write);
  writeFiles(db, ref, change.files);
  const insertBox = db.sql('INSERT INTO boxes (ref, id, box, time_from, time_to) VALUES (?, ?, ?, ?, ?)');
  for (const timed of boxes) insertBox.run(ref, timed.box.id, sealBox(timed), timed.time.from, timed.time.to);
  indexBoxes(db, ref, boxes);
  if (change.drained) db.sql('DELETE FROM inbox WHERE ref = ?').run(ref);
  for (const entry of change.inbox) {
    db.sql('INSERT INTO inbox (ref, box, arrived_at) VALUES (?, ?, ?)').run(ref, sealInboxEntry(entry), entry.at);
  }
  const insertKey = db.sql('INSERT INTO message_keys (ref, key, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING');
  for (const [key, value] of change.keys)
    if (insertKey.run(ref, key, sealKey(key, value)).changes === 0) throw keyConflict(key);
  writeExchanges(db, ref, change.exchanges);
  appendActivity(db, change.activity ?? []);
  addUsage(db, change.spent ?? []);
  for (const [ticket, reply] of change.replies ?? []) {
    const answer = 'UPDATE commands SET command = NULL, message = NULL, reply = ?, answered_at = ? WHERE ticket = ?';
    db.sql(answer).run(seal(reply), Date.now(), ticket);
  }
}

function writeCalls(db: Statements, ref: number, write: OverviewWrite): void {
  for (const callId of write.ended) db.sql('DELETE FROM calls WHERE ref = ? AND call_id = ?').run(ref, callId);
  const putCall = db.sql(
    'INSERT INTO calls (ref, call_id, call) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET call = excluded.call',
  );
  for (const call of write.calls) putCall.run(ref, call.callId, seal(JSON.stringify(call)));
}

function writeRecord(db: Statements, ref: number, record: string, columns: Columns): void {
  const { state, needsApproval, needsAnswer, unfinished, dueAt = null, tokens } = columns;
  db.sql(SET_RECORD).run(record, tokens, ref);
  db.sql(SET_STANDING).run({
    ref,
    state,
    needsApproval: Number(needsApproval),
    needsAnswer: Number(needsAnswer),
    unfinished: Number(unfinished),
    dueAt,
  });
}

export function writeExchanges(db: Statements, ref: number, ends: readonly ExchangeEnd[]): void {
  const insert = 'INSERT INTO exchanges (ref, through, stopped, checksum) VALUES (?, ?, ?, ?)';
  for (const end of ends) db.sql(insert).run(ref, end.through, Number(end.stopped), checksumOfExchange(end));
}

export function writeFiles(db: Statements, ref: number, files: Files): void {
  const insert = db.sql(
    'INSERT INTO files (ref, digest, contents) VALUES (?, ?, CAST(? AS TEXT)) ON CONFLICT DO NOTHING',
  );
  for (const [digest, contents] of files) insert.run(ref, digest, sealFile(digest, contents));
}

export function renameConversation(
  db: Statements,
  row: OriginRow & { ref: number },
  { id, session, at }: Renaming,
  parent: string | null,
): void {
  const { ref } = row;
  const checksum = checksumOfOrigin({ ...row, id, session, parent });
  const rename = 'UPDATE chats SET id = ?, session = ?, parent = ?, origin_checksum = ?, updated_at = ? WHERE ref = ?';
  db.sql(rename).run(id, session, parent, checksum, at, ref);
  db.sql('UPDATE tags SET id = ?, updated_at = ? WHERE ref = ?').run(id, at, ref);
}

export function deleteConversation(db: Statements, ref: number): void {
  unindex(db, ref);
  db.sql('DELETE FROM chats WHERE ref = ?').run(ref);
}

export function indexSettings(db: Statements, ref: number, stored: Settings | undefined, settings: Settings): void {
  if (settings.title !== stored?.title) indexTitle(db, ref, settings.title);
  if (settings.context === stored?.context) return;
  db.sql('DELETE FROM tags WHERE ref = ?').run(ref);
  const insert = db.sql(
    'INSERT INTO tags (ref, tag, updated_at, id) SELECT ref, ?, updated_at, id FROM chats WHERE ref = ?',
  );
  for (const tag of tagsOfContext(settings.context)) insert.run(tag, ref);
}
