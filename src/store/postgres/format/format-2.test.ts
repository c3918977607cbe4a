import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { noPostgres, usePostgres } from '../../../../test/support/postgres.js';
import { code, POSTGRES_SETTINGS } from '../../../../test/support/stores.js';
import { readAttachment, readFileReference, writeAttachment } from '../../../boxes/attachment.js';
import { restoreFile } from '../../../domain/files.js';
import { boxOfJson } from '../../formats/unsealed.js';
import { boxToJson } from '../../rows.js';
import { PostgresStore } from '../store.js';

// The release of format 1 wrote this database. It was dumped while its one node was at work.
const fixture = (name) =>
  readFileSync(new URL(`../../../../test/fixtures/postgres-v1-waiting/${name}`, import.meta.url), 'utf8');

describe.skipIf(noPostgres)('the migration to format 2', () => {
  const server = usePostgres();

  async function format1() {
    const url = await server.database();
    await server.sql(url, `${fixture('dump.sql')} DELETE FROM meanwhile.nodes`);
    return url;
  }

  async function migrated(url) {
    const store = await PostgresStore.open(url, POSTGRES_SETTINGS);
    onTestFinished(() => store.close());
    const ids = async (filter) => (await store.list({ limit: 1000, ...filter })).map(({ id }) => id);
    const restored = (id, box) => restoreFile(box, async (digest) => store.readFile(await store.describe(id), digest));
    return { store, ids, restored };
  }

  test('keeps every box and queued message, and moves their pictures out', async () => {
    const url = await format1();
    const queued = await server.sql(url, 'SELECT box, arrived_at FROM meanwhile.inbox ORDER BY position');
    const { store, restored } = await migrated(url);
    for (const [id, boxes] of Object.entries(JSON.parse(fixture('boxes.json')))) {
      expect(
        await Promise.all((await store.read(await store.describe(id), 0, 10)).map(({ box }) => restored(id, box))),
      ).toEqual(boxes);
    }
    const { inbox } = await store.describe('queued');
    expect(await Promise.all(inbox.map(async ({ box, at }) => ({ box: await restored('queued', box), at })))).toEqual(
      queued.map(({ box, arrived_at }) => ({ box: boxOfJson(box), at: arrived_at })),
    );
    const [sent] = await store.read(await store.describe('picture'), 1, 1);
    expect([sent.box, inbox[1].box].map(readFileReference)).not.toContain(undefined);
    expect([...(await store.readKeys(await store.describe('picture'))).keys()]).toEqual(['\nposition first', 'first']);
  });

  test('gives each open call its phase, and each conversation its place in every list', async () => {
    const { store, ids } = await migrated(await format1());
    const phases = async (id) => (await store.describe(id)).calls.map(({ phase }) => phase);
    expect(await Promise.all(['timer', 'undecided', 'unstarted'].map(phases))).toEqual([
      [{ kind: 'running' }],
      [{ kind: 'awaitingApproval', arguments: '{"n":1}' }],
      [{ kind: 'remote' }],
    ]);
    expect(await ids({ agent: 'default' })).toEqual(['queued', 'unstarted', 'undecided', 'timer', 'picture']);
    expect(await ids({ state: 'waiting' })).toEqual(['unstarted', 'undecided', 'timer']);
    expect(await ids({ state: 'needsApproval' })).toEqual(['undecided']);
    expect(await ids({ query: 'green picture' })).toEqual(['picture']);
    expect((await store.abandoned(['default'])).map(({ id }) => id).sort()).toEqual(['queued', 'timer', 'unstarted']);
    expect((await store.describe('timer')).control.settings).toEqual({ title: 'Wait an hour.', context: {} });
    expect((await store.tokensOfTree('picture')).counted).toBe(1375 + 4);
  });

  test('reaches every row of tables that take several batches, by their count or by their size', async () => {
    const url = await format1();
    await server.sql(
      url,
      `INSERT INTO meanwhile.conversations (id, session, control, unfinished, box_count, created_at, updated_at)
       SELECT 'copy' || n, session, control, unfinished, box_count, created_at, updated_at
       FROM meanwhile.conversations, generate_series(1, 600) n WHERE id = 'undecided';
       INSERT INTO meanwhile.boxes SELECT c.ref, b.id, box, time_from, time_to
       FROM meanwhile.conversations c, meanwhile.boxes b WHERE c.id LIKE 'copy%' AND b.ref = 3`,
    );
    const [{ box: json }] = await server.sql(url, 'SELECT box FROM meanwhile.boxes WHERE (ref, id) = (1, 2)');
    const picture = boxOfJson(json);
    const large = writeAttachment({ ...readAttachment(picture), base64: 'A'.repeat(3_000_000) });
    const append = 'INSERT INTO meanwhile.boxes SELECT 1, generate_series(4, 6), $1, 0, 0';
    await server.sql(url, append, [boxToJson(large)]);

    const { store, ids, restored } = await migrated(url);
    expect(await ids({ state: 'needsApproval', query: 'deploy waiting' })).toHaveLength(601);
    const boxes = (await store.read(await store.describe('picture'), 3, 10)).map(({ box }) => box);
    expect(boxes.filter(readFileReference)).toHaveLength(3);
    expect((await restored('picture', boxes[2])).hiddenContents === large.hiddenContents).toBe(true);
  });

  test('goes past damaged rows, and lists their conversation', async () => {
    const url = await format1();
    await server.sql(
      url,
      "UPDATE meanwhile.conversations SET control = '{' WHERE id = 'picture'; UPDATE meanwhile.boxes SET box = 'oops' WHERE id = 1",
    );
    const { store } = await migrated(url);
    expect((await store.list({ limit: 100 })).flatMap(({ id, damage }) => (damage ? id : []))).toEqual(['picture']);
  });

  test('changes nothing if it fails', async () => {
    const url = await format1();
    await server.sql(url, "ALTER TABLE meanwhile.boxes ADD CHECK (box NOT LIKE '%attachment-reference%')");
    const all = () => server.sql(url, 'SELECT * FROM meanwhile.conversations, meanwhile.format ORDER BY ref');
    const before = await all();
    await expect(PostgresStore.open(url, POSTGRES_SETTINGS)).rejects.toEqual(code('store_failed'));
    expect(await all()).toEqual(before);
  });

  test('removes the columns by which a node of format 1 finds and writes a conversation', async () => {
    const url = await format1();
    await migrated(url);
    for (const column of ['id', 'control']) {
      const write = server.sql(url, `UPDATE meanwhile.conversations SET ${column} = ${column}`);
      await expect(write).rejects.toThrow(`column "${column}" does not exist`);
    }
  });
});
