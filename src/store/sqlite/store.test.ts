import { copyFileSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import {
  callAt,
  change,
  code,
  empty,
  named,
  overviewWith,
  temporaryFolder,
  timed,
} from '../../../test/support/stores.js';
import { readFileReference } from '../../boxes/attachment.js';
import { newBox } from '../../boxes/box.js';
import { restoreFile } from '../../domain/files.js';
import { boxToJson } from '../rows.js';
import { SqliteStore } from './store.js';

async function openStore(folder = temporaryFolder()) {
  const store = await SqliteStore.open(folder);
  onTestFinished(() => store.close());
  return { store, path: join(folder, 'meanwhile.db') };
}

/** A copy of a store that the release of format 1 wrote, and a connection such as that release would have to it. */
function format1() {
  const folder = temporaryFolder();
  const fixture = new URL('../../../test/fixtures/store-v1-queued/meanwhile.db', import.meta.url);
  copyFileSync(fixture, join(folder, 'meanwhile.db'));
  const old = new Database(join(folder, 'meanwhile.db'));
  onTestFinished(() => void old.close());
  return { folder, old };
}

test('the migration moves pictures out of history and the inbox, and changes no box', async () => {
  const { folder, old } = format1();
  const before = ['boxes', 'inbox'].flatMap((table) => old.prepare(`SELECT box FROM ${table}`).pluck().all());
  const { store } = await openStore(folder);
  const work = await store.describe('work');
  const boxes = [...(await store.read(work, 0, 99)), ...work.inbox].map(({ box }) => box);
  expect(boxes.filter(readFileReference)).toHaveLength(2);
  const restored = await Promise.all(boxes.map((box) => restoreFile(box, (digest) => store.readFile(work, digest))));
  expect(restored.map(boxToJson)).toEqual(before);
});

test('a migrated conversation is found by its agent, its state and its words', async () => {
  const { store } = await openStore(format1().folder);
  const found = await store.list({ limit: 9, agent: 'default', state: 'running', query: 'begin started hold' });
  expect(found).toMatchObject([{ id: 'work', updatedAt: 1798318688613 }]);
  expect(await store.abandoned(['default'])).toMatchObject([{ id: 'work' }]);
  expect((await store.tokensOfTree('work')).counted).toBe(3570 + 56);
});

test('a process of the old release that has the file open can no longer write it', async () => {
  const { folder, old } = format1();
  const writes = [
    "UPDATE conversations SET control = '{}' WHERE ref = 1",
    'UPDATE conversations SET owner = NULL WHERE ref = 1',
    'DELETE FROM conversations WHERE ref = 1',
  ].map((sql) => old.prepare(sql));
  await openStore(folder);
  for (const write of writes) expect(() => write.run()).toThrow('no such table');
});

test('damaged rows do not stop the migration, and stay as they are', async () => {
  const { folder, old } = format1();
  old.exec(
    "UPDATE conversations SET control = '{'; UPDATE inbox SET box = 'oops'; UPDATE boxes SET box = 'oops' WHERE id = 1",
  );
  const ids = old.prepare('SELECT id FROM conversations').pluck().all();
  const { store } = await openStore(folder);
  expect(await store.list({ limit: 100 })).toMatchObject(ids.map(() => ({ damage: code('store_damaged') })));
  expect(old.prepare('SELECT DISTINCT record FROM chats').pluck().all()).toEqual(['{']);
});

test('a migration that fails leaves the store in format 1', async () => {
  const { folder, old } = format1();
  old.exec("CREATE TRIGGER refuse BEFORE UPDATE ON inbox BEGIN SELECT RAISE(ABORT, 'refused'); END");
  const dump = () =>
    ['sqlite_schema', 'conversations', 'boxes'].map((name) => old.prepare(`SELECT * FROM ${name}`).all());
  const before = dump();
  await expect(SqliteStore.open(folder)).rejects.toEqual(code('store_failed'));
  expect(dump()).toEqual(before);
  expect(old.pragma('user_version', { simple: true })).toBe(1);
});

test('no word or picture of a deleted conversation stays in the file', async () => {
  const { store, path } = await openStore();
  const titled = (title) => overviewWith({ settings: { title, context: {} } });
  await store.create('kept', empty(1, { overview: titled('lasting') }));
  await store.create('c', empty(1, { overview: titled('aardvark'), files: new Map([['d', Buffer.from('"pixels"')]]) }));
  const lease = await store.claim('c');
  for (let id = 1; id <= 40; id += 1) {
    const boxes = [timed(id, newBox('User Message', `lasting ${id}zebra`))];
    await lease.commit(change({ overview: titled('quokka'), boxes }));
  }
  await lease.release();
  await store.delete(named('c'));
  expect(await store.list({ limit: 9, query: 'lasting' })).toMatchObject([{ id: 'kept' }]);
  await store.close();
  expect(readFileSync(path, 'latin1').match(/aardvark|quokka|zebra|pixels/g)).toBeNull();
});

test('a commit writes no more beside many open calls and a large context than beside a few', async () => {
  async function bytesToEndOneOf(count) {
    const { store, path } = await openStore();
    const phase = { kind: 'awaitingApproval', arguments: 'x'.repeat(1000) };
    const calls = Array.from({ length: count }, (_, index) => callAt(index + 1, phase));
    const settings = { title: '', context: { note: 'x'.repeat(30 * count) } };
    await store.create('c', empty(1, { overview: overviewWith({ calls, settings }) }));
    const lease = await store.claim('c');
    const stored = lease.description;
    const before = statSync(`${path}-wal`).size;
    await lease.commit(change({ overview: { ...stored, calls: stored.calls.slice(1) } }));
    return statSync(`${path}-wal`).size - before;
  }
  expect(await bytesToEndOneOf(500)).toBeLessThan(1.5 * (await bytesToEndOneOf(5)));
});
