import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { postgres, startWorker } from '../../src/postgres.js';
import { call, calls } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { eventOf, heldTool, openOn, outline, resultsOf, startModel, stateOf } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { inWorkspace } from '../support/tools.js';
import { expectSound, MORTAL, startCluster } from './support.js';

describe.skipIf(noPostgres)('remote tools', () => {
  const server = usePostgres();

  /** A server and a worker, with one call of `name` made. */
  async function running(name, workerOptions = {}) {
    const cluster = await startCluster(server);
    const [owner, worker] = await Promise.all([cluster.startServer(), cluster.startWorker(workerOptions)]);
    await owner.on('c', 'send', `run ${name}`);
    return { ...cluster, owner, worker, chat: await cluster.client.conversation('c') };
  }

  test('a call outlives every server, and its progress, file and result reach the next one', async () => {
    const { chat, gate, owner, worker, startServer } = await running('remote');
    const [run] = await Promise.all([gate.run(), stateOf(chat, 'waiting')]);
    expect(run.pid).toBe(worker.child.pid);
    await owner.end('SIGTERM');
    run.finish('built');
    await worker.logged('tool ended');
    await startServer();
    const lines = outline(await expectSound(chat, ['run remote']));
    expect(lines.filter((line) => line.startsWith('Tool')).map((line) => line.split('\n').at(-1))).toEqual([
      'Tool Call: remote {}',
      'Tool Message: started',
      'the log',
      'Tool Result: ok built',
    ]);
  });

  test("a killed worker's call gets the unknown outcome with no other worker, and never starts again", async () => {
    const { url, chat, gate, worker, startWorker } = await running('remote', MORTAL);
    await gate.run();
    await worker.end('SIGKILL');
    expect(resultsOf(await expectSound(chat, ['run remote']))[0].text).toContain('The outcome is unknown');
    // Its job is unlocked and delivered again, and finds nothing to do.
    await startWorker();
    await expect.poll(() => server.sql(url, 'TABLE meanwhile_queue.jobs')).toEqual([]);
    expect(gate.runs).toHaveLength(1);
  });

  test.each(['SIGKILL', 'SIGTERM'])('after %s of its worker, a rerun tool starts on another', async (signal) => {
    const { chat, gate, worker, startWorker } = await running('remote_rerun', signal === 'SIGKILL' ? MORTAL : {});
    await gate.run(0);
    const second = await startWorker();
    await worker.end(signal);
    const again = await gate.run(1);
    expect(again.pid).toBe(second.child.pid);
    again.finish('built');
    expect(resultsOf(await expectSound(chat, ['run remote_rerun']))).toMatchObject([{ status: 'ok', text: 'built' }]);
  });

  test('a job that the queue delivers a second time does not start its tool again', async () => {
    const { url, chat, gate } = await running('remote');
    const run = await gate.run();
    // What the queue does by itself to a job that has run for four hours.
    await server.sql(
      url,
      'SELECT meanwhile_queue.force_unlock_workers(array(SELECT locked_by FROM meanwhile_queue.jobs))',
    );
    await expect.poll(() => server.sql(url, 'TABLE meanwhile_queue.jobs')).toEqual([]);
    run.finish('built');
    expect(resultsOf(await expectSound(chat, ['run remote']))).toMatchObject([{ status: 'ok', text: 'built' }]);
    expect(gate.runs).toHaveLength(1);
  });

  test('a result that comes while PostgreSQL is down is kept', async () => {
    const { chat, gate, worker } = await running('remote');
    const run = await gate.run();
    await server.stop();
    run.finish('built');
    await server.start();
    await worker.logged('tool ended');
    expect(resultsOf(await expectSound(chat, ['run remote']))).toMatchObject([{ status: 'ok', text: 'built' }]);
  });

  test('a call is queued only once approved, shows its output, and is aborted by cancel', async () => {
    const { url, chat, gate } = await running('remote_guarded');
    const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
    expect(await server.sql(url, 'TABLE meanwhile.remote_calls')).toEqual([]);
    const output = eventOf(chat, ({ type }) => type === 'output');
    await chat.decide(callId, true);
    expect(await output).toEqual({ type: 'output', callId, text: 'warming up' });
    const run = await gate.run();
    await chat.cancel(callId);
    await run.aborted;
    expect(resultsOf(await expectSound(chat, ['run remote_guarded']))[0].text).toContain('Cancelled');
  });

  test('a timeout counts from the start on the worker, and bad arguments get their error', async () => {
    const { client, startServer, startWorker } = await startCluster(server, ({ message }) =>
      message ? calls([call('remote_timed'), call('remote', { n: 'x' })], { wait: 'any' }) : 'Noted.',
    );
    await startServer();
    const chat = await client.conversation('c');
    await chat.send('Go.');
    expect((await stateOf(chat, 'waiting')).status.calls).toMatchObject([{ name: 'remote_timed' }]);
    await startWorker();
    const texts = resultsOf(await expectSound(chat, ['Go.'])).map(({ text }) => text);
    expect(texts.sort()).toEqual([
      expect.stringContaining('n: must be number'),
      expect.stringContaining('after 50 ms'),
    ]);
  });

  test('a worker that drains finishes the call in hand', async () => {
    const { url, client, startServer } = await startCluster(server);
    const held = heldTool('remote', { remote: true });
    const [worker] = await Promise.all([startWorker({ store: postgres(url), tools: [held.tool] }), startServer()]);
    const chat = await client.conversation('c');
    await chat.send('run remote');
    await held.started;
    const closed = worker.close({ drainMs: 600_000 });
    held.finish('built');
    await closed;
    expect(resultsOf(await expectSound(chat, ['run remote']))).toMatchObject([{ status: 'ok', text: 'built' }]);
  });

  test('file tools on a worker know what the conversation has read', async () => {
    const write = call('write_file', { path: 'a', content: 'new' });
    const steps = [write, call('read_file', { path: 'a' }), write].map((step) => calls([step]));
    const model = await startModel([...steps, 'Done.']);
    const { workspace } = await inWorkspace();
    await writeFile(join(workspace, 'a'), 'old');
    const tools = standardTools({ workspace }).map((tool) => ({ ...tool, remote: true }));
    const url = await server.database();
    const runtime = await openOn(model, { store: postgres(url), tools });
    const worker = await startWorker({ store: postgres(url), tools });
    onTestFinished(() => worker.close());
    const chat = await runtime.conversation('c');
    await chat.ask('Go.');
    expect(resultsOf(await chat.boxes()).map(({ status }) => status)).toEqual(['error', 'ok', 'ok']);
  });

  test('a worker with no remote tool is refused', async () => {
    const options = { store: postgres(await server.database()), tools: [heldTool('local').tool] };
    await expect(startWorker(options)).rejects.toMatchObject({ code: 'invalid_tool' });
  });
});
