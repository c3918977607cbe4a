import { fork } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { Database } from '../../src/store/postgres/database.js';
import { call, calls } from '../../src/testing/index.js';
import { deferred, openOn, resultsOf, startModel } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { noPooler, startPooler } from '../support/postgres-pooler.js';
import { openHost } from './functions-host.js';

function delegating({ message, results }) {
  if (message === 'Book it.') return calls([call('clerk', { task: 'Call book.' })]);
  if (message === 'Call book.') return calls([call('book')]);
  return results.map(({ text }) => text).join() || undefined;
}

describe.skipIf(noPostgres)('functions of the context on PostgreSQL', () => {
  const server = usePostgres();

  test.skipIf(noPooler)(
    "behind PgBouncer, a tenant's sub-agent, key, usage and instructions outlive a SIGKILL",
    async () => {
      const model = await startModel(delegating);
      const place = { url: await startPooler(await server.database(), ['pool_mode = session']), codex: model.codex };
      const host = fork(new URL('functions-host.js', import.meta.url), [JSON.stringify(place)], { execArgv: [] });
      onTestFinished(() => void host.kill('SIGKILL'));
      expect(await once(host, 'exit')).toEqual([null, 'SIGKILL']);

      const ranAgain = deferred<string>();
      const runtime = await openHost(place, (tenant, { defer }) =>
        defer({ key: `${tenant}/7` }).then(() => ranAgain.resolve(tenant)),
      );
      onTestFinished(() => runtime.close({ drainMs: 0 }));
      await runtime.resumeAll();
      expect(await ranAgain.promise).toBe('acme');
      expect(await runtime.resolve('acme/7', { result: 'PIN 1234' })).toBe(true);
      const chat = await runtime.conversation('a');
      await chat.settled();
      expect(resultsOf(await chat.boxes())).toMatchObject([{ text: expect.stringContaining('PIN ****') }]);
      expect((await runtime.instructions('a')).text).toContain('You work for acme.');

      const child = await runtime.describe((await runtime.findCall('acme/7')).id);
      const inputTokens = chat.status().usage.inputTokens + child.status.usage.inputTokens;
      expect(await runtime.usage({ context: { tenant: 'acme' } })).toMatchObject({ inputTokens });
    },
  );

  test('new instructions are stored by the commit itself', async () => {
    const query = vi.spyOn(Database.prototype, 'query');
    onTestFinished(() => query.mockRestore());
    const instructions = 'Say "ä\\\\" {, }\0.';
    const runtime = await openOn(await startModel(['Yes.']), {
      store: postgres(await server.database()),
      instructions,
    });
    await (await runtime.conversation('a')).ask('Hello.');
    expect((await runtime.instructions('a')).text).toContain(instructions);
    expect(query.mock.calls.filter(([text]) => /^\s*INSERT INTO meanwhile.files/.test(text))).toEqual([]);
  });
});
