import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { postgres, startWorker } from '../../src/postgres.js';
import { createHandler } from '../../src/server/index.js';
import { PostgresStore } from '../../src/store/postgres/store.js';
import { heldTool, openOn, startModel } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { noPooler, startPooler } from '../support/postgres-pooler.js';
import { obedient } from './support.js';

const openStore = (url) => PostgresStore.open(url, { capacity: 1, connections: 2, leaseMs: 3_600_000 });

describe.skipIf(noPostgres)('PostgreSQL as it is hosted', () => {
  const server = usePostgres();

  test.skipIf(noPooler)('a server, a worker and a schedule run through PgBouncer in session mode', async () => {
    const url = await startPooler(await server.database(), ['pool_mode = session']);
    const held = heldTool('remote', { remote: true });
    held.finish('built');
    const worker = await startWorker({ store: postgres(url), tools: [held.tool] });
    onTestFinished(() => worker.close());
    const runtime = await openOn(await startModel(obedient), { store: postgres(url), tools: [held.tool] });
    expect(await (await runtime.conversation('c')).ask('run remote')).toBe('ok: built');

    await runtime.schedule('once', { at: Date.now(), message: 'run remote', context: { tenant: 'a' } });
    await runtime.resumeAll();
    const answers = () => runtime.list({ context: { tenant: 'a' }, query: 'built' });
    await expect.poll(answers, { timeout: 15_000 }).toHaveLength(1);
  });

  test.skipIf(noPooler).each([
    ['pool_mode = transaction', 'server_round_robin = 0'],
    ['pool_mode = transaction', 'server_round_robin = 1'],
    ['pool_mode = statement', 'server_round_robin = 0'],
  ])('PgBouncer with %s and %s is refused before anything is written', async (...settings) => {
    const url = await server.database();
    await expect(openStore(await startPooler(url, settings))).rejects.toThrow(/transaction mode.*session mode/);
    expect(await server.sql(url, "SELECT FROM pg_namespace WHERE nspname LIKE 'meanwhile%'")).toEqual([]);
  });

  test('the health check fails while the server is frozen, and passes afterwards', { timeout: 25_000 }, async () => {
    const runtime = await openOn(await startModel([]), { store: postgres(await server.database()) });
    const handler = createHandler(runtime, { token: 'token' });
    const health = async () => (await handler(new Request('http://localhost/health'))).status;
    const list = vi.spyOn(runtime, 'list');
    server.freeze();
    onTestFinished(server.thaw);
    expect(await Promise.all([health(), health()])).toEqual([503, 503]);
    expect(list).toHaveBeenCalledOnce();
    server.thaw();
    expect(await health()).toBe(200);
  });

  describe('sslmode', () => {
    let url: string;
    const files = {};

    beforeEach(() => {
      for (const name of ['PGSSLMODE', 'PGSSLROOTCERT']) vi.stubEnv(name, undefined);
      return () => vi.unstubAllEnvs();
    });

    /** Opens a store, and tells how its connections are made, or why it failed. `$name` is a certificate's path. */
    async function outcome(query: string, variables = '') {
      const fill = (text) => text.replace(/\$(\w+)/g, (_all, name) => files[name]);
      for (const [name, value] of new URLSearchParams(fill(variables))) vi.stubEnv(name, value);
      const name = crypto.randomUUID();
      try {
        const store = await openStore(`${url}?application_name=${name}&${fill(query)}`);
        onTestFinished(() => store.close());
      } catch (error) {
        return error.message;
      }
      const kinds =
        'SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1';
      const rows = await server.sql(`${url}?sslmode=disable`, kinds, [name]);
      return rows.map(({ ssl }) => (ssl ? 'encrypted' : 'plain')).join();
    }

    beforeAll(async () => {
      url = await server.database();
    });

    test.each([
      ['', '', /^plain$/],
      ['sslmode=prefer', '', /^plain$/],
      ['', 'PGSSLMODE=prefer', /^plain$/],
      ['sslmode=require', '', /does not support SSL.*sslmode=disable/],
      ['sslmode=requir', '', /"requir".*verify-full/],
      ['', 'PGSSLMODE=on', /"on".*verify-full/],
    ])('with no TLS on the server: %j %j', async (query, variables, expected) => {
      expect(await outcome(query, variables)).toMatch(expected);
    });

    describe('with a self-signed certificate for db.test', () => {
      beforeAll(async () => {
        for (const [name, host] of [
          ['server', 'DNS:db.test,DNS:localhost'],
          ['other', 'IP:127.0.0.1'],
        ]) {
          files[name] = join(server.folder, `${name}.crt`);
          const key = join(server.folder, `${name}.pem`);
          const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`.split(' ');
          const rest = ['-addext', `subjectAltName=${host}`, '-keyout', key, '-out', files[name]];
          execFileSync('openssl', [...request, ...rest], { stdio: 'pipe' });
          server.write(`${name}.key`, readFileSync(key));
        }
        await server.sql(url, 'CREATE ROLE strict SUPERUSER LOGIN');
        await server.sql(url, 'ALTER SYSTEM SET ssl = on');
        server.write('pg_hba.conf', 'host all test 127.0.0.1/32 trust\nhostssl all strict 127.0.0.1/32 trust\n');
        await server.stop();
        await server.start();
      });

      const untrusted = /self.signed certificate.*sslrootcert=.*sslmode=require/;
      const misnamed = /does not match.*sslmode=verify-ca/;

      test.each([
        ['', '', /^encrypted$/],
        ['sslmode=disable', 'PGSSLMODE=require', /^plain$/],
        ['sslmode=allow', '', /^plain$/],
        ['sslmode=allow&user=strict', '', /^encrypted$/],
        ['sslmode=disable&user=strict', '', /no encryption.*sslmode=require/],
        ['sslmode=prefer', '', /^encrypted$/],
        ['sslmode=require', '', /^encrypted$/],
        ['', 'PGSSLMODE=require', /^encrypted$/],
        ['sslmode=verify-ca', '', untrusted],
        ['sslmode=verify-full', '', untrusted],
        ['sslrootcert=system', '', untrusted],
        ['ssl=true', 'PGSSLMODE=require', untrusted],
        ['sslmode=verify-full&sslrootcert=$server&host=localhost', '', /^encrypted$/],
        ['host=localhost', 'PGSSLMODE=verify-full&PGSSLROOTCERT=$server', /^encrypted$/],
        ['sslmode=verify-full&sslrootcert=$server.missing', '', /ENOENT.*sslrootcert/],
        ['sslmode=verify-full&sslrootcert=$server', '', misnamed],
        ['sslrootcert=$server', '', misnamed],
        ['sslmode=prefer&sslrootcert=$other', '', untrusted],
        ['sslmode=require&sslrootcert=$other', '', untrusted],
        ['sslmode=verify-ca&sslrootcert=$other', '', untrusted],
        ['sslmode=require&sslrootcert=system', '', untrusted],
        ['sslmode=require&sslrootcert=$server', '', /^encrypted$/],
        ['sslmode=verify-ca&sslrootcert=$server&password=two words', '', /^encrypted$/],
        ['sslmode=require&uselibpqcompat=true', '', /^encrypted$/],
        ['sslmode=no-verify&sslrootcert=$other', '', /^encrypted$/],
      ])('%j %j', async (query, variables, expected) => {
        expect(await outcome(query, variables)).toMatch(expected);
      });
    });
  });
});
