import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Adapter } from '../../src/codex/index.js';
import { tool } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { systemClock } from '../../src/runtime/clock.js';
import { createRuntime } from '../../src/runtime/internals.js';
import { openStore } from '../../src/store/setting.js';
import { deferred, eventOf, heldTool, openOn, resultsOf, stateOf } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { expectSound, ownedIn, startCluster } from './support.js';

/** The tool `job`, which defers its call. `started` gives the first call's ID and token. */
function deferringTool(deferOptions = {}, options = {}) {
  const started = deferred();
  const runs = [];
  async function run(_input, { defer, callId, conversationId }) {
    runs.push(conversationId);
    started.resolve({ callId, ...(await defer(deferOptions)) });
  }
  const job = tool({ name: 'job', description: 'Starts a job.', input: z.object({}), run, ...options });
  return { job, runs, started: started.promise };
}

describe.skipIf(noPostgres)('deferred calls in a cluster', () => {
  const server = usePostgres();

  async function setUp(tools) {
    const cluster = await startCluster(server);
    const openNode = (options = {}) =>
      openOn(cluster.model, { store: postgres(cluster.url, options), tools, limits: { parkMs: 1 } });
    const allParked = () => expect.poll(() => ownedIn(server, cluster.url)).toEqual([]);
    return { ...cluster, openNode, allParked };
  }

  test('a call is resolved once, through nodes that did not make it', async () => {
    const { job, runs, started } = deferringTool();
    const { client, openNode, allParked } = await setUp([job]);
    const [first, second] = await Promise.all([openNode(), openNode()]);
    await (await first.conversation('c')).send('run job');
    const { callId } = await started;
    await allParked();
    await first.close();
    await second.resumeAll();

    const chats = await Promise.all([client.conversation('c'), second.conversation('c')]);
    const resolved = await Promise.all(chats.map((chat) => chat.resolve(callId, { result: 'passed' })));
    expect(resolved.sort()).toEqual([false, true]);
    expect(resultsOf(await expectSound(chats[0], ['run job']))).toMatchObject([{ status: 'ok', text: 'passed' }]);
    expect(runs).toEqual(['c']);
  });

  test('each deadline is met once, by nodes that never loaded its conversation', async () => {
    const { job, runs } = deferringTool({ timeoutMs: 2500, otherwise: { result: 'late' } });
    const { url, client, model, openNode } = await setUp([job]);
    const ids = ['a', 'b', 'c', 'd'];
    const store = await openStore(postgres(url));
    const startedAt = Date.now();
    // Its time stands still, so it meets no deadline itself, however long it takes to make the calls and close.
    const first = createRuntime({
      store,
      provider: new Adapter(model.codex),
      clock: { ...systemClock, now: () => startedAt },
      agents: [{ name: 'default', tools: [job] }],
      limits: { parkMs: 1 },
    });
    onTestFinished(() => first.close({ drainMs: 0 }));
    await Promise.all(ids.map(async (id) => (await first.conversation(id)).send('run job')));
    for (const id of ids) {
      await eventOf(
        await first.conversation(id),
        ({ status }) => status?.state === 'waiting' && status.calls[0].deferred,
      );
    }
    await first.close();
    expect(await client.list({ state: 'waiting' })).toHaveLength(ids.length);

    await Promise.all([1, 2, 3].map(async () => (await openNode()).resumeAll()));
    for (const id of ids) {
      const boxes = await expectSound(await client.conversation(id), ['run job']);
      expect(resultsOf(boxes)).toMatchObject([{ status: 'ok', text: 'late' }]);
    }
    expect(model.requests.filter(({ results }) => results.length > 0)).toHaveLength(ids.length);
    expect(runs.sort()).toEqual(ids);
  });

  test('a node with room for one conversation serves many that wait for a job or for approval', async () => {
    const { job } = deferringTool();
    const { client, openNode, allParked } = await setUp([job, heldTool('guarded', { approval: true }).tool]);
    await (await openNode({ capacity: 1 })).resumeAll();
    for (const [id, name] of Object.entries({ a: 'job', b: 'guarded', c: 'job' })) {
      const chat = await client.conversation(id);
      await chat.send(`run ${name}`);
      await stateOf(chat, 'waiting');
    }
    await allParked();
    expect(await client.list()).toMatchObject(Array(3).fill({ paused: false, status: { state: 'waiting' } }));
    expect(await (await client.conversation('d')).ask('Any room?')).toBe('Any room?');
  });

  test('a call that a worker defers outlives that worker, and does not run again', async () => {
    const { job, runs, started } = deferringTool({}, { remote: true, rerun: true });
    const { url, client, openNode, allParked } = await setUp([job]);
    const [worker, node] = await Promise.all([startWorker({ store: postgres(url), tools: [job] }), openNode()]);
    onTestFinished(() => worker.close());
    await node.resumeAll();
    const chat = await client.conversation('c');
    await chat.send('run job');
    const { callId, token } = await started;
    expect(await client.callOfToken('c', 1, token)).toBe(callId);
    await worker.close();
    await allParked();
    expect(await server.sql(url, 'TABLE meanwhile.remote_calls')).toEqual([]);

    expect(await chat.resolve(callId, { error: 'red' })).toBe(true);
    expect(resultsOf(await expectSound(chat, ['run job']))).toMatchObject([{ status: 'error', text: 'red' }]);
    expect(runs).toEqual(['c']);
  });

  test('a worker that has lost its call, and has not heard so, gets no token for it', async () => {
    const [started, lost, outcome] = [deferred(), deferred(), deferred()];
    async function run(_input, { defer }) {
      started.resolve();
      await lost.promise;
      outcome.resolve(await defer().catch(() => 'refused'));
    }
    const { job } = deferringTool({}, { remote: true, run });
    const { url, openNode } = await setUp([job]);
    const worker = await startWorker({ store: postgres(url, { leaseMs: 3_600_000 }), tools: [job] });
    onTestFinished(() => worker.close());
    await (await (await openNode()).conversation('c')).send('run job');
    await started.promise;
    await server.sql(url, "UPDATE meanwhile.remote_calls SET runner = 'dead'");
    await expect.poll(() => server.sql(url, 'SELECT FROM meanwhile.remote_calls WHERE NOT finished')).toEqual([]);
    lost.resolve();
    expect(await outcome.promise).toBe('refused');
  });
});
