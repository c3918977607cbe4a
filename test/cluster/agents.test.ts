import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { agent, tool } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { call, calls } from '../../src/testing/index.js';
import { deferred, eventOf, openOn, resultsOf, stateOf } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { expectSound, obedient, startCluster } from './support.js';

const remoteTool = (run, options = {}) =>
  tool({ name: 'job', description: 'Runs a job.', input: z.object({}), remote: true, run, ...options });

describe.skipIf(noPostgres)('agents in a cluster', () => {
  const server = usePostgres();

  async function workerOn(url, options) {
    const worker = await startWorker({ store: postgres(url), ...options });
    onTestFinished(() => worker.close({ drainMs: 0 }));
    return worker;
  }

  test('a node takes over only the conversations of its own agents', async () => {
    const { url, model } = await startCluster(server);
    const [red, blue] = ['red', 'blue'].map((name) => agent({ name, instructions: `You are ${name}.` }));
    const client = await openOn(model, { store: postgres(url, { capacity: 0 }), agents: [red, blue] });
    for (const id of ['red', 'blue']) await (await client.conversation(id, { agent: id })).send(`To ${id}.`);

    const redNode = await openOn(model, { store: postgres(url), agents: [red] });
    expect(await redNode.resumeAll()).toEqual(['red']);
    await expectSound(await client.conversation('red'), ['To red.']);
    await expect(redNode.conversation('blue')).rejects.toMatchObject({ code: 'unknown_agent' });
    expect(await redNode.describe('blue')).toMatchObject({ agent: 'blue', paused: true });

    expect(await (await openOn(model, { store: postgres(url), agents: [blue] })).resumeAll()).toEqual(['blue']);
    await expectSound(await client.conversation('blue'), ['To blue.']);
    expect(
      model.requests.map(({ message, instructions }) => [message, /You are (red|blue)\./.exec(instructions)[1]]),
    ).toEqual([
      ['To red.', 'red'],
      ['To blue.', 'blue'],
    ]);
  });

  test('a worker finds a tool through the `tools` function, and gives the call back if that fails', async () => {
    const { url, model } = await startCluster(server);
    let isBroken = true;
    const tools = ({ context: { tenant } }) => [remoteTool(() => `job of ${tenant}`)];
    const runtime = await openOn(model, { store: postgres(url), tools });
    await workerOn(url, {
      limits: { retryMs: 1 },
      tools: (conversation) => (isBroken ? Promise.reject(new Error('The database is away.')) : tools(conversation)),
    });
    const chat = await runtime.conversation('a', { context: { tenant: 'acme' } });
    await expect(chat.ask('run job')).rejects.toMatchObject({
      code: 'tools_failed',
      message: expect.stringContaining('was thrown'),
    });
    isBroken = false;
    await chat.retry();
    await chat.settled();
    expect(resultsOf(await chat.boxes())).toMatchObject([{ status: 'ok', text: 'job of acme' }]);
    expect(await (await runtime.conversation('g', { context: { tenant: 'globex' } })).ask('run job')).toBe(
      'ok: job of globex',
    );
    expect(await runtime.instructions('g')).toEqual({ text: model.requests.at(-1).instructions, fromBox: 2 });
  });

  test("a worker runs its own agent's tool, inside `wrapCall` and with the conversation's context", async () => {
    const { url, model } = await startCluster(server);
    const [red, blue] = ['red', 'blue'].map((name) =>
      agent({
        name,
        tools: [remoteTool((_input, { context }) => `${name} for ${context.tenant}`)],
        wrapCall: async ({ name, context }, next) => `${name} of ${context.tenant}: ${await next()}`,
      }),
    );
    const runtime = await openOn(model, { store: postgres(url), agents: [red, blue] });
    await workerOn(url, { agents: [red] });
    const waiting = await runtime.conversation('b', { agent: 'blue', context: { tenant: 'beta' } });
    await waiting.send('run job');
    await stateOf(waiting, 'waiting');
    const served = await runtime.conversation('r', { agent: 'red', context: { tenant: 'acme' } });
    expect(await served.ask('run job')).toBe('ok: job of acme: red for acme');
    expect(waiting.status().state).toBe('waiting');

    await workerOn(url, { agents: [blue] });
    expect(resultsOf(await expectSound(waiting, ['run job']))).toMatchObject([{ text: 'job of beta: blue for beta' }]);
  });

  test('what a tool saved on one worker is there when it runs again on another', async () => {
    const { url, model } = await startCluster(server);
    const stored = deferred();
    const keys = [];
    async function run(_input, { save, saved, signal, idempotencyKey }) {
      keys.push(idempotencyKey);
      if (saved) return `from step ${saved.step}`;
      await save({ step: 2 });
      stored.resolve();
      await once(signal, 'abort');
      throw signal.reason;
    }
    const tools = [remoteTool(run, { rerun: true })];
    const first = await workerOn(url, { tools });
    const asked = (await (await openOn(model, { store: postgres(url), tools })).conversation('c')).ask('run job');
    await stored.promise;
    await first.close({ drainMs: 0 });
    await workerOn(url, { tools });
    expect(await asked).toBe('ok: from step 2');
    expect(keys).toEqual([expect.any(String), keys[0]]);
  });

  test('a sub-agent outlives its node, and its approval is decided at the parent through another node', async () => {
    const { url, client, gate, startServer } = await startCluster(server, (request) =>
      request.message === 'Delegate.' ? calls([call('reviewer', { task: 'run guarded' })]) : obedient(request),
    );
    const first = await startServer();
    await first.on('c', 'send', 'Delegate.');
    const chat = await client.conversation('c');
    const { callId, conversationId } = await eventOf(chat, ({ type }) => type === 'approval');
    await first.end('SIGKILL');
    await server.sql(url, 'DELETE FROM meanwhile.nodes');

    const second = await startServer();
    expect(await chat.decide(callId, true)).toBe(true);
    const run = await gate.run();
    expect(run.pid).toBe(second.child.pid);
    run.finish('checked');
    expect(resultsOf(await expectSound(chat, ['Delegate.']))).toMatchObject([
      { status: 'ok', text: expect.stringContaining('ok: checked') },
    ]);
    expect(await client.list({ parent: 'c' })).toMatchObject([{ id: conversationId, agent: 'reviewer' }]);
    expect(gate.runs).toHaveLength(1);
  });

  test("deleting a parent ends its child's work on another node", async () => {
    const { client, gate, startServer } = await startCluster(server, (request) =>
      request.message === 'Delegate.' ? calls([call('reviewer', { task: 'run local' })]) : obedient(request),
    );
    await (await startServer()).on('c', 'send', 'Delegate.');
    const run = await gate.run();
    await client.delete('c');
    await run.aborted;
    expect(await client.list()).toEqual([]);
  });
});
