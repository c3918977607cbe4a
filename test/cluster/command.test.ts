import { describe, expect, test } from 'vitest';
import { runCommand, startCommand } from '../support/command.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { expectSound, startCluster } from './support.js';

const TOOLS = 'test/cluster/tools.js';
const TOKEN = 'a-token-for-the-cluster-test';

describe.skipIf(noPostgres)('the command on PostgreSQL', () => {
  const server = usePostgres();

  test('two servers and a worker finish a job across a deploy, and either server takes any request', async () => {
    const { url, model, gate, client } = await startCluster(server);
    const env = { GATE: gate.url, MEANWHILE_TOKEN: TOKEN, MEANWHILE_STORE: url };
    const serve = async () => {
      const command = startCommand(model, ['serve', '--port', '0', '--tools', TOOLS], { env });
      const [base] = await command.printed(/http:\/\/[\d.:]+/);
      const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
      const request = (method, path, body?) => fetch(`${base}/v1/conversations/c${path}`, { method, headers, body });
      return { ...command, request };
    };
    const worker = startCommand(model, ['worker', '--tools', TOOLS], { env });
    const [first, second] = await Promise.all([serve(), serve()]);

    expect((await first.request('PUT', '')).ok).toBe(true);
    expect((await second.request('POST', '/messages', '{"text":"run remote"}')).status).toBe(202);
    const run = await gate.run();
    expect(run.pid).toBe(worker.child.pid);
    first.child.kill('SIGTERM');
    expect((await first.done).code).toBe(0);
    run.finish('built');

    let stream = '';
    for await (const text of (await second.request('GET', '/events')).body.pipeThrough(new TextDecoderStream())) {
      stream += text;
      if (stream.includes('"contents":"ok: built"')) break;
    }
    const boxes = await expectSound(await client.conversation('c'), ['run remote']);
    expect(stream.match(/(?<=^id: )\d+/gm).map(Number)).toEqual(boxes.map(({ id }) => id));
    worker.child.kill('SIGTERM');
    expect((await worker.done).code).toBe(0);
  });

  test('run, export and doctor take --store, and export feeds import on SQLite', async () => {
    const { url, model } = await startCluster(server);
    expect(await runCommand(model, ['run', 'Hello.', '-c', 'c', '--store', url])).toMatchObject({
      code: 0,
      stdout: 'Hello.\n',
    });
    const exported = await runCommand(model, ['export', 'c', '--store', url]);
    await runCommand(model, ['import', 'c'], { input: exported.stdout });
    expect((await runCommand(model, ['export', 'c'])).stdout).toBe(exported.stdout);
    expect((await runCommand(model, ['doctor', '--store', url])).stdout).toContain(
      '✓ Store: PostgreSQL, conversations: 1',
    );
  });

  test.each([
    [['worker', '--tools', TOOLS], 'give --store'],
    [['list', '--store', 'mysql://user:secret@127.0.0.1/db'], 'starts with postgres://'],
    [['list', '--store', 'postgres://user:secret@127.0.0.1:port/db'], 'Invalid PostgreSQL URL'],
    [['list', '--store', 'postgres://127.0.0.1/db', '--data', 'data'], 'not both'],
  ])('%j is wrong usage', async (args, message) => {
    const { code, stderr } = await runCommand({ codex: { home: '' }, data: '' }, args);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(message) });
    expect(stderr).not.toContain('secret');
  });
});
