import type { ExchangeEnd, Settings } from '../../domain/control.js';
import type { Files } from '../../domain/files.js';
import { keyConflict } from '../../domain/keys.js';
import type { Overview } from '../../domain/overview.js';
import { type Columns, type OverviewWrite, overviewWrite } from '../overview-rows.js';
import { boxToJson } from '../rows.js';
import { tagsOfContext } from '../search.js';
import type { Change, NewConversation, Renaming } from '../store.js';
import type { Statements } from './statements.js';
import { indexBoxes, indexTitle, unindex } from './words.js';

const SET_RECORD = 'record = ?, state = ?, needs_approval = ?, unfinished = ?, due_at = ?, tokens = ?';
const UPDATE_CHAT = `UPDATE chats SET ${SET_RECORD}, box_count = box_count + ?, updated_at = ? WHERE ref = ?`;

export function insertConversation(db: Statements, id: string, conversation: NewConversation): void {
  const { incarnation, session, agent, parent = null, rootAgent = null, at, createdAt = at } = conversation;
  const { forkedFrom, keys = new Map(), exchanges = [] } = conversation;
  const { lastInsertRowid } = db
    .sql(
      `INSERT INTO chats
         (id, incarnation, session, agent, parent, root_agent, forked_from, record, unfinished, box_count, created_at, updated_at)
       VALUES (?, ?, ?, ?, ?, ?, ?, '', 0, 0, ?, ?)`,
    )
    .run(id, incarnation, session, agent, parent, rootAgent, JSON.stringify(forkedFrom) ?? null, createdAt, at);
  applyChange(db, Number(lastInsertRowid), undefined, { ...conversation, keys, exchanges, drained: false, inbox: [] });
}

/** `stored` is the overview that the database has now. */
export function applyChange(db: Statements, ref: number, stored: Overview | undefined, change: Change): void {
  const { at, boxes } = change;
  const write = overviewWrite(stored, change.overview);
  db.sql(UPDATE_CHAT).run(...recordValues(write.record, write), boxes.length, at, ref);
  db.sql('UPDATE tags SET updated_at = ? WHERE ref = ? AND updated_at != ?').run(at, ref, at);
  if (write.settings) writeSettings(db, ref, stored?.control.settings, write.settings);
  writeCalls(db, ref, write);
  writeFiles(db, ref, change.files);
  const insertBox = db.sql('INSERT INTO boxes (ref, id, box, time_from, time_to) VALUES (?, ?, ?, ?, ?)');
  for (const { box, time } of boxes) insertBox.run(ref, box.id, boxToJson(box), time.from, time.to);
  indexBoxes(db, ref, boxes);
  if (change.drained) db.sql('DELETE FROM inbox WHERE ref = ?').run(ref);
  for (const entry of change.inbox) {
    db.sql('INSERT INTO inbox (ref, box, arrived_at) VALUES (?, ?, ?)').run(ref, boxToJson(entry.box), entry.at);
  }
  const insertKey = db.sql('INSERT INTO message_keys (ref, key, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING');
  for (const [key, value] of change.keys) if (insertKey.run(ref, key, value).changes === 0) throw keyConflict(key);
  writeExchanges(db, ref, change.exchanges);
  for (const [ticket, reply] of change.replies ?? []) {
    const answer = 'UPDATE commands SET command = NULL, message = NULL, reply = ?, answered_at = ? WHERE ticket = ?';
    db.sql(answer).run(reply, Date.now(), ticket);
  }
}

function writeCalls(db: Statements, ref: number, write: OverviewWrite): void {
  for (const callId of write.ended) db.sql('DELETE FROM calls WHERE ref = ? AND call_id = ?').run(ref, callId);
  const putCall = db.sql(
    'INSERT INTO calls (ref, call_id, call) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET call = excluded.call',
  );
  for (const call of write.calls) putCall.run(ref, call.callId, JSON.stringify(call));
}

export function writeRecord(db: Statements, ref: number, record: string, columns: Columns): void {
  db.sql(`UPDATE chats SET ${SET_RECORD} WHERE ref = ?`).run(...recordValues(record, columns), ref);
}

function recordValues(record: string, { state, needsApproval, unfinished, dueAt, tokens }: Columns): unknown[] {
  return [record, state, Number(needsApproval), Number(unfinished), dueAt ?? null, tokens];
}

export function writeExchanges(db: Statements, ref: number, ends: readonly ExchangeEnd[]): void {
  for (const { through, stopped } of ends)
    db.sql('INSERT INTO exchanges (ref, through, stopped) VALUES (?, ?, ?)').run(ref, through, Number(stopped));
}

export function writeFiles(db: Statements, ref: number, files: Files): void {
  const insert = db.sql(
    'INSERT INTO files (ref, digest, contents) VALUES (?, ?, CAST(? AS TEXT)) ON CONFLICT DO NOTHING',
  );
  for (const [digest, contents] of files) insert.run(ref, digest, contents);
}

export function renameConversation(db: Statements, ref: number, { id, session, at }: Renaming): void {
  db.sql('UPDATE chats SET id = ?, session = ?, updated_at = ? WHERE ref = ?').run(id, session, at, ref);
  db.sql('UPDATE tags SET id = ?, updated_at = ? WHERE ref = ?').run(id, at, ref);
}

export function deleteConversation(db: Statements, ref: number): void {
  unindex(db, ref);
  db.sql('DELETE FROM chats WHERE ref = ?').run(ref);
}

export function writeSettings(db: Statements, ref: number, stored: Settings | undefined, settings: Settings): void {
  db.sql(
    'INSERT INTO settings (ref, settings) VALUES (?, ?) ON CONFLICT DO UPDATE SET settings = excluded.settings',
  ).run(ref, JSON.stringify(settings));
  if (settings.title !== stored?.title) indexTitle(db, ref, settings.title);
  if (settings.context === stored?.context) return;
  db.sql('DELETE FROM tags WHERE ref = ?').run(ref);
  const insert = db.sql(
    'INSERT INTO tags (ref, tag, updated_at, id) SELECT ref, ?, updated_at, id FROM chats WHERE ref = ?',
  );
  for (const tag of tagsOfContext(settings.context)) insert.run(tag, ref);
}
