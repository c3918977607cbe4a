import { describe, expect, onTestFinished, test } from 'vitest';
import { postgres, startWorker } from '../../src/postgres.js';
import { HEARTBEAT } from '../../src/store/postgres/liveness.js';
import { PostgresStore } from '../../src/store/postgres/store.js';
import { heldTool, openOn, resultsOf, startModel } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { empty } from '../support/stores.js';
import { expectSound, obedient, STILL } from './support.js';

describe.skipIf(noPostgres)('when no node has been heard for longer than a lease', () => {
  const server = usePostgres();

  /** A database whose server seems to have run for a week, so that its start keeps no lease alive. */
  async function setUp() {
    const url = await server.database();
    const sql = (text, values?) => server.sql(url, text, values);
    await sql(`
      CREATE TABLE public.server AS SELECT now() - interval '7 days' AS started_at;
      CREATE FUNCTION public.pg_postmaster_start_time() RETURNS timestamptz LANGUAGE sql AS $$ TABLE public.server $$;
      ALTER DATABASE ${url.split('/').at(-1)} SET search_path = public, pg_catalog`);
    async function open() {
      const store = await PostgresStore.open(url, { capacity: 1, connections: 2, ...STILL });
      onTestFinished(() => store.close());
      await store.cluster.join();
      return store;
    }
    return {
      url,
      sql,
      open,
      beat: (id) => sql(HEARTBEAT, [id, STILL.leaseMs, null]),
      /** Moves all that the database knows of the nodes into the past. They notice nothing. A lease is 60 minutes. */
      pass: (minutes) =>
        sql('UPDATE meanwhile.nodes SET seen_at = seen_at - $1::interval, back_at = back_at - $1::interval', [
          `${minutes} minutes`,
        ]),
      promoteStandby: () => sql("UPDATE public.server SET started_at = started_at + interval '1 day'"),
    };
  }

  /** The same, with a node that owns the conversation `c`. */
  async function withOwner() {
    const database = await setUp();
    const owner = await database.open();
    await owner.create('c', empty());
    await owner.claim('c');
    return database;
  }

  const BUSY = { code: 'busy' };

  test('a claim that arrives before any heartbeat takes nothing', async () => {
    const { open, pass } = await withOwner();
    const other = await open();
    await pass(90);
    await expect(other.claim('c')).rejects.toMatchObject(BUSY);
  });

  test('a search for dead workers that arrives before any heartbeat ends no call', async () => {
    const [{ url, pass }, model] = await Promise.all([setUp(), startModel(obedient)]);
    const [held, unused] = ['remote', 'unused'].map((name) => heldTool(name, { remote: true }));
    const [worker, other] = await Promise.all(
      [held, unused].map(({ tool }) => startWorker({ store: postgres(url, STILL), tools: [tool] })),
    );
    onTestFinished(() => Promise.all([worker.close({ drainMs: 0 }), other.close({ drainMs: 0 })]));
    const chat = await (await openOn(model, { store: postgres(url, STILL), tools: [held.tool] })).conversation('c');
    await chat.send('run remote');
    await held.started;
    await pass(90);
    // A worker makes that search as it closes.
    await other.close({ drainMs: 0 });
    held.finish('built');
    expect(resultsOf(await expectSound(chat, ['run remote']))).toMatchObject([{ status: 'ok', text: 'built' }]);
  });

  test('the first node back gives the others a whole lease and no more, even if it then leaves', async () => {
    const { beat, open, pass, sql } = await withOwner();
    await beat('first');
    await pass(90);
    await beat('first');
    const second = await open();
    await sql("DELETE FROM meanwhile.nodes WHERE id = 'first'");
    const passWhileHeard = async (minutes) => {
      await pass(minutes);
      await sql('UPDATE meanwhile.nodes SET seen_at = now() WHERE back_at IS NOT NULL');
    };
    await passWhileHeard(50);
    await expect(second.claim('c')).rejects.toMatchObject(BUSY);
    await passWhileHeard(11);
    expect((await second.claim('c')).crashed).toBe(true);
  });

  test('a new node that is the first to reach a promoted standby takes nothing', async () => {
    const { open, pass, promoteStandby } = await withOwner();
    await pass(90);
    await promoteStandby();
    await expect((await open()).claim('c')).rejects.toMatchObject(BUSY);
  });

  test('a new node on the same server takes over at once', async () => {
    const { open, pass } = await withOwner();
    await pass(90);
    expect((await (await open()).claim('c')).crashed).toBe(true);
  });

  test('a node that returns after another was heard keeps no dead node alive', async () => {
    const { beat, open, pass } = await withOwner();
    await beat('late');
    await pass(90);
    await beat('punctual');
    await beat('late');
    expect((await (await open()).claim('c')).crashed).toBe(true);
  });
});
