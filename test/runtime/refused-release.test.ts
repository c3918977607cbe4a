import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { empty, temporaryFolder } from '../support/stores.js';

test('on SQLite, a lease whose release was refused passes to another process once writes work again', async () => {
  const folder = temporaryFolder();
  const [owner, other] = [await SqliteStore.open(folder), await SqliteStore.open(folder)];
  await owner.create('c', empty());
  const lease = await owner.claim('c');
  const db = new Database(join(folder, 'meanwhile.db'));
  onTestFinished(async () => void (await Promise.all([owner.close(), other.close(), db.close()])));

  db.exec("CREATE TRIGGER refuse BEFORE UPDATE ON chats BEGIN SELECT RAISE(ABORT, 'The disk is full.'); END");
  await expect(lease.release()).rejects.toMatchObject({ code: 'store_failed' });
  db.exec('DROP TRIGGER refuse');

  await expect.poll(async () => (await other.describe('c')).owned, { timeout: 5000 }).toBe(false);
  expect((await other.claim('c')).crashed).toBe(true);
});
