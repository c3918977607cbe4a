import { expect, test } from 'vitest';
import {
  callAt,
  change,
  code,
  empty,
  named,
  ODD,
  onBothStores,
  overviewWith,
  POSTGRES_SETTINGS,
  SESSION,
  timed,
} from '../../test/support/stores.js';
import { readAttachment, writeAttachment } from '../boxes/attachment.js';
import { newBox } from '../boxes/box.js';
import { detachFile, restoreFile } from '../domain/files.js';
import { PostgresStore } from './postgres/store.js';

function contract({ place, setUp, owned }) {
  test('an unknown conversation is not found, and looking creates nothing', async () => {
    const { store } = await setUp();
    expect(await store.describe('c')).toBeUndefined();
    expect(await store.read(named('c'), 0, 10)).toEqual([]);
    await expect(store.claim('c')).rejects.toEqual(code('not_found'));
    await expect(store.delete(named('c'))).rejects.toEqual(code('not_found'));
    expect(await store.list({ limit: 10 })).toEqual([]);
    expect(await store.due(['default'], 10)).toEqual([]);
    expect((await store.tokensOfTree('c')).counted).toBe(0);
    expect(await store.readKeys(named('c'))).toEqual(new Map());
    expect(await store.readFile(named('c'), 'digest')).toBeUndefined();
  });

  test('create stores a whole history once, and leaves a taken ID alone', async () => {
    const { store } = await setUp();
    const boxes = Array.from({ length: 2500 }, (_, index) => timed(index + 1));
    const id = 'é/\'"; --';
    expect(await store.create(id, { ...empty(), boxes })).toBe(true);
    expect(await store.create(id, empty(1, { incarnation: 'second' }))).toBe(false);
    expect(await store.create(id, empty(1, { incarnation: 'third', boxes: [timed(1)] }))).toBe(false);
    expect(await store.describe(id)).toMatchObject({ id, session: SESSION, boxCount: 2500, owned: false });
    expect(await store.read(named(id), 0, 5000)).toEqual(boxes);
    expect(await store.read(named(id), 998, 3)).toEqual(boxes.slice(998, 1001));
  });

  test('a history that cannot be stored whole is not stored at all', async () => {
    const { store } = await setUp();
    const boxes = [...Array.from({ length: 1500 }, (_, index) => timed(index + 1)), timed(1)];
    await expect(store.create('c', { ...empty(), boxes })).rejects.toEqual(code('store_failed'));
    expect(await store.describe('c')).toBeUndefined();
  });

  test('any text comes back unchanged, from boxes, the inbox and the control record', async () => {
    const { lease, open } = await owned();
    const box = newBox(ODD, ODD, ODD, ODD);
    const overview = overviewWith({
      settings: { title: ODD, context: { [ODD]: ODD } },
      calls: [callAt(1, { kind: 'awaitingApproval', arguments: ODD })],
    });
    await lease.commit(change({ overview, boxes: [timed(1, box)], inbox: [{ box, at: 7 }] }));
    const reader = await open();
    expect(await reader.read(named('c'), 0, 1)).toEqual([timed(1, box)]);
    expect(await reader.describe('c')).toMatchObject({ ...overview, inbox: [{ box, at: 7 }], updatedAt: change().at });
  });

  test('a picture is stored apart, once, and only for its conversation', async () => {
    const { lease, store } = await owned();
    const base64 = Buffer.alloc(3 << 20, 'bytes\xff').toString('base64');
    const file = { kind: 'image', name: ODD, mediaType: 'image/png', base64 };
    const files = new Map();
    const reference = detachFile(writeAttachment(file), files);
    await lease.commit(change({ boxes: [timed(1, reference)], files }));
    await lease.commit(change({ inbox: [{ box: reference, at: 1 }], files }));
    await store.create('fork', empty(1, { boxes: [timed(1, reference)], files }));
    await store.create('other', empty());
    const restored = async (id) =>
      readAttachment(await restoreFile(reference, (digest) => store.readFile(named(id), digest)));
    expect(await store.read(named('c'), 0, 1)).toEqual([timed(1, reference)]);
    expect(await restored('c')).toEqual(file);
    expect(await restored('other')).toBeUndefined();
    await lease.release();
    await store.delete(named('c'));
    await store.create('c', empty());
    expect(await restored('c')).toBeUndefined();
    expect(await restored('fork')).toEqual(file);
  });

  test('a delete leaves a later conversation with the same ID', async () => {
    const { store } = await setUp();
    await store.create('c', empty(1, { incarnation: 'later' }));
    await expect(store.delete(named('c'))).rejects.toEqual(code('not_found'));
    expect(await store.exists(named('c', 'later'))).toBe(true);
  });

  test('a write whose key a posted command has just taken is a conflict, and the owner goes on', async () => {
    const { lease, store } = await owned();
    await store.post(named('c'), { command: 'send', key: { name: 'k', value: 'posted' } });
    const direct = change({ boxes: [timed(1)], keys: new Map([['k', 'direct']]) });
    await expect(lease.commit(direct)).rejects.toEqual(code('key_conflict'));
    await lease.commit(change({ boxes: [timed(1)] }));
    expect([await store.readKey(named('c'), 'k'), (await store.describe('c')).boxCount]).toEqual(['posted', 1]);
  });

  test('the inbox keeps its order, and moves into history in the write that refills it', async () => {
    const { lease, store } = await owned();
    const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((text, at) => ({ box: newBox('User Message', text), at }));
    await lease.commit(change({ inbox: [a, b] }));
    await lease.commit(change({ inbox: [c] }));
    expect((await store.describe('c')).inbox).toEqual([a, b, c]);
    await lease.commit(change({ drained: true, boxes: [timed(1), timed(2), timed(3)], inbox: [d] }));
    expect(await store.describe('c')).toMatchObject({ inbox: [d], boxCount: 3 });
  });

  test('a write that fails changes nothing, and spares the writes beside it', async () => {
    const { lease, store } = await owned();
    await store.create('other', empty());
    const other = await store.claim('other');
    const inbox = [{ box: newBox('User Message', 'a'), at: 1 }];
    const bad = lease.commit(change({ boxes: [timed(1), timed(1)], inbox, keys: new Map([['k', 'd']]) }));
    const good = other.commit(change({ boxes: [timed(1)] }));
    await expect(bad).rejects.toEqual(code('store_failed'));
    await good;
    expect(await store.describe('c')).toMatchObject({ boxCount: 0, inbox: [], updatedAt: 1 });
    expect(await store.readKey(named('c'), 'k')).toBeUndefined();
    expect(await store.read(named('other'), 0, 5)).toHaveLength(1);
  });

  test('keys belong to one conversation, and outlast its owner', async () => {
    const { lease, store } = await owned();
    await lease.commit(change({ keys: new Map([['é', 'digest']]) }));
    await lease.release();
    await store.create('other', empty());
    expect(await store.readKey(named('c'), 'é')).toBe('digest');
    expect(await store.readKey(named('other'), 'é')).toBeUndefined();
  });

  test('a conversation has one owner, and a lease that is over writes nothing', async () => {
    const { lease, store, open } = await owned();
    const second = await open();
    await expect(second.claim('c')).rejects.toEqual(code('busy'));
    await expect(store.claim('c')).rejects.toEqual(code('busy'));
    expect((await second.describe('c')).owned).toBe(true);
    await lease.release();
    await expect(lease.commit(change({ boxes: [timed(1)] }))).rejects.toEqual(code('busy'));
    expect((await second.claim('c')).crashed).toBe(false);
    await expect(lease.commit(change({ boxes: [timed(1)] }))).rejects.toEqual(code('busy'));
    await lease.release();
    expect(await store.describe('c')).toMatchObject({ boxCount: 0, owned: true });
  });

  test('of several that claim at once, one wins', async () => {
    const { store, open } = await setUp();
    const stores = [store, await open(), await open()];
    for (let round = 0; round < 10; round += 1) {
      await store.create(`c${round}`, empty());
      const claims = await Promise.allSettled(stores.map((each) => each.claim(`c${round}`)));
      expect(claims.map(({ reason }) => reason?.code ?? 'won').sort()).toEqual(['busy', 'busy', 'won']);
    }
  });

  test('an owner that goes without releasing has crashed, and its unfinished work is abandoned', async () => {
    const { store, openRaw } = await setUp();
    const doomed = await openRaw();
    const controls = {
      owed: { owed: true },
      quiet: {},
      stalled: { owed: true, stall: { code: 'runaway', message: '' } },
    };
    for (const [id, fields] of Object.entries(controls)) {
      await doomed.create(id, empty());
      await (await doomed.claim(id)).commit(change({ overview: overviewWith(fields) }));
    }
    expect(await store.abandoned(['default'])).toEqual([]);
    await doomed.close();
    const { incarnation } = await store.describe('owed');
    expect(await store.abandoned(['default'])).toEqual([{ id: 'owed', incarnation }]);
    expect((await store.claim('owed')).crashed).toBe(true);
  });

  test('the list is newest first, and pages with nothing missed or doubled', async () => {
    const { store } = await setUp();
    for (const [id, at] of Object.entries({ a: 5, B: 5, c: 5, d: 9, e: 1 })) await store.create(id, empty(at));
    const first = await store.list({ limit: 2 });
    const rest = await store.list({ limit: Number.MAX_SAFE_INTEGER, after: first[1] });
    expect([...first, ...rest].map(({ id }) => id)).toEqual(['d', 'c', 'a', 'B', 'e']);
  });

  test('delete takes everything, so the ID starts afresh', async () => {
    const { lease, store } = await owned();
    const inbox = [{ box: newBox('User Message', 'a'), at: 1 }];
    await lease.commit(change({ boxes: [timed(1)], inbox, keys: new Map([['k', 'd']]) }));
    await lease.release();
    await store.delete(named('c'));
    await store.create('c', empty());
    const fresh = await store.claim('c');
    expect(fresh.description).toMatchObject({ boxCount: 0, inbox: [] });
    expect(await store.read(named('c'), 0, 5)).toEqual([]);
    expect(await store.readKey(fresh.description, 'k')).toBeUndefined();
  });

  test('stores that start together on an empty database all work', async () => {
    const open = await place();
    const stores = await Promise.all([open(), open(), open(), open()]);
    const created = await Promise.all(stores.map((store, index) => store.create(`c${index}`, empty())));
    expect(created).toEqual([true, true, true, true]);
    await Promise.all(stores.map((store) => store.close()));
  });
}

function postgresOnly(server) {
  test('a database of a newer format is refused', async () => {
    const url = await server.database();
    await (await PostgresStore.open(url, POSTGRES_SETTINGS)).close();
    await server.sql(url, 'UPDATE meanwhile.format SET version = 99');
    await expect(PostgresStore.open(url, POSTGRES_SETTINGS)).rejects.toEqual(code('store_too_new'));
    expect(await server.sql(url, 'TABLE meanwhile.format')).toEqual([{ version: 99 }]);
  });

  test('an error names the database, and not its password', async () => {
    const url = (await server.database()).replace('test@', 'test:secret@').replace(/test_\d+$/, 'missing');
    const error = await PostgresStore.open(url, POSTGRES_SETTINGS).catch((thrown) => thrown);
    expect(error).toEqual(code('store_failed'));
    expect(error.message).toMatch(/127\.0\.0\.1:\d+\/missing/);
    expect(error.message).not.toContain('secret');
  });
}

onBothStores(contract, postgresOnly);
