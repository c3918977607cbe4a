import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { postgres, startWorker } from '../../src/postgres.js';
import { seal } from '../../src/store/checksum.js';
import { heldTool, openOn, resultsOf, stateOf } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { expectSound, STILL, startCluster } from './support.js';

/** A way to the database that can go silent, or hang up on the next statement that holds some text. */
async function startLine(url: string) {
  const proxied = new URL(url);
  const { port } = proxied;
  const line = { url: '', silent: false, cuts: new Set<string>() };
  const proxy = createServer((client) => {
    const server = connect(Number(port), '127.0.0.1');
    client.on('error', () => {}).on('close', () => server.destroy());
    server.on('error', () => {}).on('close', () => client.destroy());
    server.pipe(client);
    client.on('data', (bytes) => {
      if ([...line.cuts].some((text) => bytes.includes(text) && line.cuts.delete(text))) client.destroy();
      else if (!line.silent) server.write(bytes);
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  proxied.port = proxy.address().port;
  return Object.assign(line, { url: proxied.href });
}

describe.skipIf(noPostgres)('a bad line to PostgreSQL', () => {
  const server = usePostgres();

  test("a worker goes on when the queue's own statements fail, at its start and after a job", async () => {
    const { url, model } = await startCluster(server);
    const line = await startLine(url);
    line.cuts.add('_private_tasks as tasks (identifier) select').add('complete_job');
    const held = heldTool('remote', { remote: true });
    held.finish('built');
    const worker = await startWorker({ store: postgres(line.url), tools: [held.tool] });
    onTestFinished(() => worker.close({ drainMs: 0 }));
    const runtime = await openOn(model, { store: postgres(url), tools: [held.tool] });
    expect(await (await runtime.conversation('c')).ask('run remote')).toBe('ok: built');
    await expect.poll(() => server.sql(url, 'TABLE meanwhile_queue.jobs')).toEqual([]);
    expect(line.cuts.size).toBe(0);
  });

  test.each([
    [
      'was locked for a live worker and never reached it',
      `INSERT INTO meanwhile.nodes VALUES ('unaware', now(), '1 hour', 'its-pool');
       UPDATE meanwhile_queue._private_jobs SET locked_by = 'its-pool', locked_at = now() - interval '1 minute'`,
    ],
    ['was closed by a worker that had been given up for dead', 'DELETE FROM meanwhile_queue._private_jobs'],
  ])('a call runs although its job %s', async (_what, mishap) => {
    const { url, model } = await startCluster(server);
    const held = heldTool('remote', { remote: true });
    held.finish('built');
    const chat = await (await openOn(model, { store: postgres(url), tools: [held.tool] })).conversation('c');
    await chat.send('run remote');
    await stateOf(chat, 'waiting');
    await server.sql(url, mishap);
    const worker = await startWorker({ store: postgres(url), tools: [held.tool] });
    onTestFinished(() => worker.close({ drainMs: 0 }));
    expect(resultsOf(await expectSound(chat, ['run remote']))).toMatchObject([{ text: 'built' }]);
  });

  test('a runtime and a worker close although the database has gone silent', { timeout: 30_000 }, async () => {
    const { url, model } = await startCluster(server);
    const line = await startLine(url);
    const held = heldTool('remote', { remote: true });
    const worker = await startWorker({ store: postgres(line.url), tools: [held.tool] });
    const runtime = await openOn(model, { store: postgres(line.url), tools: [held.tool] });
    const chat = await runtime.conversation('c');
    await chat.send('run remote');
    const { signal } = await held.started;
    line.silent = true;
    const sent = chat.send('Unheard.').catch((error) => error.code);
    await Promise.all([runtime.close({ drainMs: 0 }), worker.close({ drainMs: 0 })]);
    expect([signal.aborted, await sent]).toEqual([true, 'store_failed']);
  });

  test('an owner that has not heard of its replacement does not report its old state', async () => {
    const { url, model } = await startCluster(server);
    const [old, next] = [
      await openOn(model, { store: postgres(url, STILL) }),
      await openOn(model, { store: postgres(url) }),
    ];
    const stale = await old.conversation('c');
    await server.sql(url, 'DELETE FROM meanwhile.nodes');
    const fresh = await next.conversation('c');
    await fresh.ask('Hello.');
    await stale.settled();
    expect(await stale.boxes()).toEqual(await fresh.boxes());
  });

  test('a message behind a long backlog of commands is still waited for', async () => {
    const { url, model } = await startCluster(server);
    const chat = await (await openOn(model, { store: postgres(url, STILL) })).conversation('c');
    await server.sql(
      url,
      `INSERT INTO meanwhile.commands (ticket, ref, command)
       SELECT gen_random_uuid(), ref, '${seal('{"type":"retry"}')}' FROM meanwhile.conversations, generate_series(1, 1000)`,
    );
    expect(await chat.ask('Hello.')).toBe('Hello.');
  });

  test('an owner that has not heard of an accepted message does not show the conversation as quiet', async () => {
    const { url, model } = await startCluster(server);
    const owner = await openOn(model, { store: postgres(url, STILL) });
    await Promise.all([owner.conversation('opened'), owner.conversation('viewed')]);
    const line = await startLine(url);
    const other = await openOn(model, { store: postgres(line.url, { ...STILL, capacity: 0 }) });
    const post = async (id) => {
      line.cuts.add('pg_notify');
      await (await other.conversation(id)).send('Hello.');
      await expect.poll(() => line.cuts.size).toBe(0);
    };
    await post('opened');
    expect((await owner.conversation('opened')).status().state).toBe('running');
    await post('viewed');
    for await (const event of await owner.events('viewed')) {
      if (event.type !== 'status') continue;
      expect(event.status.state).toBe('running');
      break;
    }
  });
});
