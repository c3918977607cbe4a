import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { noPostgres, usePostgres } from '../../../test/support/postgres.js';
import { callAt, change, empty, overviewWith, POSTGRES_SETTINGS } from '../../../test/support/stores.js';
import { PostgresStore } from './store.js';

describe.skipIf(noPostgres)('what PostgreSQL has to do', () => {
  const server = usePostgres();

  async function setUp() {
    const url = await server.database();
    const store = await PostgresStore.open(url, POSTGRES_SETTINGS);
    onTestFinished(() => store.close());
    return { url, store };
  }

  /** The statements that `work` sends, with their parameters. */
  async function statementsOf(work) {
    const query = vi.spyOn(pg.Pool.prototype, 'query');
    onTestFinished(() => query.mockRestore());
    query.mockClear();
    await work();
    return query.mock.calls.map(([statement]) => statement);
  }

  test('ten times the calls send at most 15 times the bytes', async () => {
    const { store } = await setUp();
    async function bytesFor(count) {
      await store.create(`c${count}`, empty());
      const lease = await store.claim(`c${count}`);
      const phase = { kind: 'awaitingApproval', arguments: 'x'.repeat(1000) };
      const calls = Array.from({ length: count }, (_, index) => callAt(index + 1, phase));
      const statements = await statementsOf(async () => {
        for (let from = 0; from <= count; from += 1) {
          await lease.commit(change({ overview: { ...lease.description, calls: calls.slice(from) } }));
        }
      });
      return JSON.stringify(statements.map(({ values }) => values)).length;
    }
    expect((await bytesFor(100)) / (await bytesFor(10))).toBeLessThan(15);
  });

  /** One rare conversation, and `count` newer ones that are parked. */
  async function filled(count) {
    const { url, store } = await setUp();
    const settings = (word) => ({ title: word, context: { tenant: word } });
    const calls = [callAt(1, { kind: 'deferred', dueAt: 5 })];
    await store.create('common', empty(2, { overview: overviewWith({ calls, settings: settings('common') }) }));
    const overview = overviewWith({ owed: true, settings: settings('rare') });
    await store.create('rare', empty(1, { agent: 'other', parent: 'common', overview }));
    const copies = `generate_series(3, ${count}) n WHERE ref = 1`;
    await server.sql(
      url,
      `INSERT INTO meanwhile.conversations (ref, name, incarnation, session, record, unfinished, due_at, box_count, created_at, updated_at)
       OVERRIDING SYSTEM VALUE SELECT n, n, n, session, record, unfinished, due_at + n, 0, n, n FROM meanwhile.conversations, ${copies};
       INSERT INTO meanwhile.settings SELECT n, settings FROM meanwhile.settings, ${copies};
       INSERT INTO meanwhile.calls SELECT n, call_id, call FROM meanwhile.calls, ${copies};
       INSERT INTO meanwhile.labels SELECT n, label, n, n FROM meanwhile.labels, ${copies};
       INSERT INTO meanwhile.terms SELECT n, term, in_title FROM meanwhile.terms, ${copies};
       ANALYZE`,
    );
    return { url, store };
  }

  /** How many rows and index entries the statements read, when they are planned in the given way. */
  async function rowsRead(url, statements, planning) {
    const client = new pg.Client(url);
    await client.connect();
    try {
      await client.query(`BEGIN; SET plan_cache_mode = ${planning}`);
      for (const statement of statements) await client.query(statement);
      const read = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int FROM pg_class WHERE relnamespace = 'meanwhile'::regnamespace`;
      return (await client.query(read)).rows[0].sum;
    } finally {
      await client.end();
    }
  }

  test('a page, a sweep and a deadline read a few rows of 5,000 conversations, under either kind of plan', async () => {
    const { url, store } = await filled(5000);
    const filters = [
      {},
      { parent: 'common' },
      ...['default', 'other', 'absent'].map((agent) => ({ agent })),
      ...['common', 'rare', 'absent'].flatMap((word) => [
        { query: word },
        { context: { tenant: word } },
        { context: { tenant: 'common' }, query: word },
      ]),
      ...['waiting', 'running', 'needsApproval'].flatMap((state) => [
        { state },
        { state, context: { tenant: 'common' } },
      ]),
    ];
    const reads = {
      ...Object.fromEntries(
        filters.map((filter) => [JSON.stringify(filter), () => store.list({ limit: 10, ...filter })]),
      ),
      abandoned: () => store.abandoned(['default', 'other']),
      due: () => store.due(['default', 'other'], 10),
      tokensOfTree: () => store.tokensOfTree('common'),
    };
    for (const [name, read] of Object.entries(reads)) {
      const statements = await statementsOf(read);
      expect(statements, name).not.toEqual([]);
      for (const planning of ['force_generic_plan', 'force_custom_plan']) {
        expect(await rowsRead(url, statements, planning), `${name}, ${planning}`).toBeLessThan(300);
      }
    }
  });
});
