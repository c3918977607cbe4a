import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { readCallEnd } from '../../src/state/index.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { deferred, eventOf, heldTool, resultsOf, setUp, startModel } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { callMessage, callsThat, noted, scriptMessage, scriptWriter } from '../support/scripts.js';

const AT_ONCE = { drainMs: 0 };

/** A tool whose first run defers, and is then aborted before it has started its job. */
function cutOffJob(options) {
  const tokens = [];
  const job = noted(
    'job',
    async (_input, { defer, signal }) => {
      tokens.push((await defer()).token);
      if (tokens.length === 1) await once(signal, 'abort');
    },
    options,
  );
  return { ...job, tokens };
}

/** A tool that defers, saves its job's ID, and notes each call of `onCancel`. */
function cancellable(deferOptions = {}, options = {}) {
  const [started, cancels] = [deferred(), []];
  const run = async (_input, context) => {
    await context.defer(deferOptions);
    await context.save('job-7');
    started.resolve(context);
  };
  const onCancel = (input, context) => void cancels.push({ input, ...context });
  return { ...noted('job', run, { onCancel, ...options }), started: started.promise, cancels };
}

onEachStore((newPlace, kind) => {
  describe.each(kind === 'postgres' ? ['owner', 'worker'] : ['owner'])('in the %s', (where) => {
    const remote = where === 'worker';

    /** `replace` closes the process that runs the tool, and starts another. */
    async function start(tools) {
      const { open, url } = await newPlace(scriptWriter);
      const newWorker = async () => {
        const worker = await startWorker({ store: postgres(url, { leaseMs: 3000 }), tools });
        onTestFinished(() => worker.close(AT_ONCE));
        return worker;
      };
      const [runtime, worker] = [await open({ tools }), remote && (await newWorker())];
      const replace = async () => {
        await (worker || runtime).close(AT_ONCE);
        return worker ? newWorker().then(() => runtime) : open({ tools });
      };
      return { runtime, chat: await runtime.conversation('chat'), replace };
    }

    test('a rerun tool that was cut off after defer runs again, and both tokens are good', async () => {
      const job = cutOffJob({ rerun: true, remote });
      const { chat, replace } = await start([job.tool]);
      await chat.send(scriptMessage('return await tools.job({})'));
      await expect.poll(() => job.tokens).toHaveLength(1);
      const runtime = await replace();
      const again = await runtime.conversation('chat');
      await expect.poll(() => job.tokens).toHaveLength(2);

      const { callId, idempotencyKey } = job.runs[0].context;
      expect(job.runs[1].context.idempotencyKey).toBe(idempotencyKey);
      for (const token of job.tokens) expect(await runtime.callOfToken('chat', 2, token)).toBe(callId);
      await again.resolve(callId, { result: 'green' });
      await again.settled();
      expect((await again.boxes()).at(-1).contents).toContain('green');
    });

    test('for any other tool the model is told that the job may not have started, and the call stays open', async () => {
      const job = cutOffJob({ remote });
      const { chat, replace } = await start([job.tool]);
      await chat.send(callMessage('job'));
      await expect.poll(() => job.tokens).toHaveLength(1);
      const again = await (await replace()).conversation('chat');
      await eventOf(again, ({ box }) => box?.type === 'Agent Response' && /may not have started/.test(box.contents));
      expect(await again.resolve(job.runs[0].context.callId, { result: 'green' })).toBe(true);
      expect(job.runs).toHaveLength(1);
    });

    test('onCancel comes after a run that a cancel has caught starting its job, with what it saved', async () => {
      const [starting, cancels] = [deferred(), []];
      async function run(_input, { defer, save, signal, callId }) {
        await defer();
        starting.resolve(callId);
        await once(signal, 'abort');
        await save('job-7');
      }
      const onCancel = (_input, { reason, saved }) => void cancels.push([reason, saved]);
      const { chat } = await start([noted('job', run, { remote, onCancel }).tool]);
      await chat.send(callMessage('job'));
      await chat.cancel(await starting.promise);
      await expect.poll(() => cancels.at(-1)).toEqual(['cancelled', 'job-7']);
    });
  });

  test.each([
    ['stopped', ({ chat }) => chat.stop()],
    ['deleted', ({ runtime }) => runtime.delete('chat')],
  ])("onCancel is called for a sub-agent's job when its parent is %s", async (reason, end) => {
    const job = cancellable();
    const tools = [subagent(agent({ name: 'helper', tools: [job.tool] }))];
    const runtime = await (await newPlace(scriptWriter)).open({ tools });
    const chat = await runtime.conversation('chat', { context: { tenant: 'acme' } });
    await chat.send(callMessage('helper', { task: callMessage('job', { n: 1 }) }));
    const { callId, idempotencyKey } = await job.started;
    await end({ chat, runtime });
    await expect
      .poll(() => job.cancels)
      .toMatchObject([
        { input: { n: 1 }, reason, callId, idempotencyKey, saved: 'job-7', context: { tenant: 'acme' } },
      ]);
  });

  test('a runtime that lacks the tool refuses to delete, and leaves a stop for one that has it', async () => {
    const job = cancellable();
    const { open } = await newPlace(scriptWriter);
    const first = await open({ tools: [job.tool] });
    await (await first.conversation('chat')).send(callMessage('job'));
    await job.started;
    await first.close();

    const bare = await open();
    await expect(bare.delete('chat')).rejects.toMatchObject({ code: 'invalid_state' });
    await (await bare.conversation('chat')).stop();
    await bare.close();
    await (await open({ tools: [job.tool] })).resumeAll();
    await expect.poll(() => job.cancels).toMatchObject([{ reason: 'stopped' }]);
  });
});

describe('onCancel', () => {
  test.each([{}, { otherwise: { result: 'late' } }])('is called at a deadline, given %j', async (options) => {
    const job = cancellable({ timeoutMs: 1, ...options });
    const { chat } = await setUp(scriptWriter, { tools: [job.tool] });
    await chat.ask(callMessage('job'));
    await expect.poll(() => job.cancels).toMatchObject([{ reason: 'timed_out' }]);
  });

  test('is tried again if it throws, and is not called for a call that is resolved', async () => {
    const tries = [];
    const onCancel = ({ n }) => (tries.push(n) < 3 ? Promise.reject(new Error('Down.')) : undefined);
    const { runtime, chat } = await setUp(scriptWriter, { tools: [cancellable({}, { onCancel }).tool] });
    await chat.send(scriptMessage('await Promise.race([tools.job({ n: 1 }), tools.job({ n: 2 })])'));
    const [first] = await callsThat(chat, ({ deferred }) => deferred, 2);
    await chat.resolve(first.callId, { result: 'green' });
    await expect.poll(() => tries).toEqual([2, 2, 2]);
    await runtime.close();
    expect(tries).toEqual([2, 2, 2]);
  });

  test('that keeps failing is tried for a day with no owner in between, and history then tells of the job', async () => {
    const clock = manualClock(Date.now());
    const tries = [];
    const job = cancellable(
      {},
      { onCancel: () => Promise.reject(new Error(`Down at try ${tries.push(clock.now())}.`)) },
    );
    const model = await startModel(scriptWriter);
    const { runtime } = await openWithClock(model, clock, { tools: [job.tool] });
    const chat = await runtime.conversation('a');
    await chat.send(callMessage('job'));
    await job.started;
    await chat.stop();
    await clock.waitsFor(250);
    await runtime.close();

    const next = (await openWithClock(model, clock, { tools: [job.tool] })).runtime;
    expect(await next.resumeAll()).toEqual([]);
    const store = await SqliteStore.open(model.data);
    onTestFinished(() => store.close());
    const owed = async () => (await store.describe('a')).control.cancellations?.[0];
    for (let failures = 1; failures <= 10; failures += 1) {
      await expect.poll(owed, { interval: 5 }).toMatchObject({ failures, retryAt: expect.any(Number) });
      clock.pass((await owed()).retryAt - clock.now());
    }
    await expect.poll(owed).toBeUndefined();
    expect([tries.length, Math.round((tries.at(-1) - tries[0]) / 3_600_000)]).toEqual([11, 24]);
    expect((await next.read('a')).at(-1).contents).toMatch(/^A call to job .* may still be running/);
    expect((await next.describe('a')).status.state).toBe('quiet');
  });
});

describe('a time limit', () => {
  test('is 30 days for a deferred call that sets none', async () => {
    const { chat } = await setUp(scriptWriter, { tools: [cancellable().tool] });
    await chat.send(callMessage('job'));
    const [{ deferred, calledAt }] = await callsThat(chat, (call) => call.deferred);
    expect((deferred.dueAt - calledAt) / 86_400_000).toBeCloseTo(30);
  });

  test('covers a run that hangs after defer', async () => {
    const { chat } = await setUp(scriptWriter, { tools: [cutOffJob({ timeoutMs: 50 }).tool] });
    expect(await chat.ask(callMessage('job'))).toMatch(/^Timed out after 50 ms/);
  });

  test("on a sub-agent's tool ends the child", async () => {
    const work = heldTool('work');
    const tools = [{ ...subagent(agent({ name: 'helper', tools: [work.tool] })), timeoutMs: 700 }];
    const { runtime, chat } = await setUp(scriptWriter, { tools });
    expect(await chat.ask(callMessage('helper', { task: callMessage('work') }))).toContain('Timed out');
    const { ending, child } = readCallEnd(resultsOf(await chat.boxes())[0]);
    expect(ending).toBe('timed_out');
    await expect.poll(async () => (await runtime.describe(child)).status.state).toBe('quiet');
    work.finish('');
  });
});
