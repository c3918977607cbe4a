import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { Connection } from '../../src/store/sqlite/connection.js';
import { openOn, startModel } from '../support/harness.js';

/** Counts the frames of SQLite's write-ahead log that end a transaction. Each of them costs one sync. */
function commitsIn(path: string): number {
  const log = readFileSync(`${path}-wal`);
  const frameBytes = 24 + log.readUInt32BE(8);
  let commits = 0;
  for (let at = 32; at < log.length; at += frameBytes) if (log.readUInt32BE(at + 4) > 0) commits += 1;
  return commits;
}

test('messages to fifty conversations share one commit, which comes before any of them is confirmed', async () => {
  const model = await startModel(() => 'Noted.');
  const runtime = await openOn(model);
  const chats = await Promise.all(Array.from({ length: 50 }, (_, index) => runtime.conversation(`chat-${index}`)));
  const path = join(model.data, 'meanwhile.db');
  const outsider = new Database(path, { readonly: true });
  onTestFinished(() => void outsider.close());

  const before = commitsIn(path);
  const sends = chats.map((chat) => chat.send('Hello.'));
  await Promise.race(sends);
  expect(outsider.prepare('SELECT count(*) FROM boxes').pluck().get()).toBe(50);
  await Promise.all(sends);
  expect(commitsIn(path) - before).toBe(1);
});

test('a write that fails leaves nothing behind, and the rest of its group is stored once', async () => {
  const model = await startModel(() => 'Noted.');
  const runtime = await openOn(model);
  const chats = await Promise.all(['a', 'b', 'c'].map((id) => runtime.conversation(id)));
  const outsider = new Database(join(model.data, 'meanwhile.db'));
  onTestFinished(() => void outsider.close());
  // A key is the last thing that a write stores, so its box is in the transaction by then.
  outsider.exec(`CREATE TRIGGER refuse BEFORE INSERT ON message_keys WHEN NEW.key = 'b'
                 BEGIN SELECT RAISE(ABORT, 'refused'); END`);

  const sends = await Promise.allSettled(chats.map((chat) => chat.send(chat.id, { key: chat.id })));
  expect(sends).toMatchObject([{ status: 'fulfilled' }, { reason: { code: 'store_failed' } }, { status: 'fulfilled' }]);
  const stored = await Promise.all(chats.map(({ id }) => runtime.read(id)));
  expect(stored.map((boxes) => boxes.map(({ contents }) => contents))).toEqual([['a'], [], ['c']]);
});

test('every commit is synced to disk, in a new file and in a reopened one', async () => {
  const model = await startModel([]);
  for (const _ of ['new', 'reopened']) {
    const connection = new Connection(join(model.data, 'meanwhile.db'));
    const FULL = 2;
    expect(connection.sql('PRAGMA synchronous').pluck().get()).toBe(FULL);
    connection.close();
  }
});
