import { describe, expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { readCallEnd } from '../../src/state/index.js';
import { call, calls } from '../../src/testing/index.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { scratchFile } from '../support/command.js';
import { heldTool, openOn, resultsOf, setUp, startModel, stateOf } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { callMessage, endingsIn, noted, scriptMessage, scriptWriter } from '../support/scripts.js';
import { startServer } from '../support/server.js';

const endings = (boxes) => resultsOf(boxes).map((result) => readCallEnd(result).ending);

onEachStore((newPlace, kind) => {
  test('a running call finishes and is stored, while nothing new starts', async () => {
    const [pay, later] = [heldTool('pay'), noted('later')];
    const { open, model } = await newPlace(({ message }) => (message ? calls([call('pay'), call('later')]) : 'Done.'));
    const options = { tools: [pay.tool, later.tool], limits: { concurrentTools: 1 } };
    const runtime = await open(options);
    const chat = await runtime.conversation('chat');
    await chat.send('Go.');
    const { signal } = await pay.started;
    await stateOf(chat, 'waiting');
    const closed = runtime.close();

    const next = await open(options);
    expect(await next.describe('chat')).toMatchObject({ paused: false });
    pay.finish('paid');
    await closed;
    expect([signal.aborted, later.runs, model.requests.length]).toEqual([false, [], 1]);
    await (await next.conversation('chat')).settled();
    expect(endings(await next.read('chat'))).toEqual(['done', 'done']);
    expect([pay.runs.length, later.runs.length]).toEqual([1, 1]);
  });

  test("a sub-agent's script goes on from the result that was stored while closing", async () => {
    const pay = heldTool('pay');
    const { open } = await newPlace(scriptWriter);
    const options = { tools: [subagent(agent({ name: 'helper', tools: [pay.tool] }))] };
    const runtime = await open(options);
    const task = scriptMessage('return [await tools.pay({ n: 1 }), await tools.pay({ n: 2 })]');
    await (await runtime.conversation('chat')).send(callMessage('helper', { task }));
    const { conversationId } = await pay.started;
    const closed = runtime.close();
    pay.finish('paid');
    await closed;
    expect(pay.runs).toHaveLength(1);

    const next = await open(options);
    await (await next.conversation('chat')).settled();
    expect(await endingsIn(await next.conversation(conversationId))).toEqual(['pay done', 'pay done']);
  });

  test('another process can stop a call that is being waited for, which ends the wait', async () => {
    const run = (_input, { signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve));
    const watch = noted('watch', run);
    const { open } = await newPlace(scriptWriter);
    const [runtime, other] = [await open({ tools: [watch.tool] }), await open({ tools: [watch.tool] })];
    await (await runtime.conversation('chat')).send(callMessage('watch'));
    await expect.poll(() => watch.runs).toHaveLength(1);
    const closed = runtime.close({ drainMs: 600_000 });
    await (await other.conversation('chat')).stop();
    await closed;
    expect(endings(await other.read('chat'))).toEqual(['stopped']);
  });

  test('closing one conversation waits for its call too, and a message sent meanwhile is answered', async () => {
    const pay = heldTool('pay');
    const runtime = await (await newPlace(scriptWriter)).open({ tools: [pay.tool] });
    const chat = await runtime.conversation('chat');
    await chat.send(callMessage('pay'));
    await pay.started;
    const closed = chat.close();
    await runtime.describe('chat');
    await chat.send('And?');
    pay.finish('paid');
    await closed;
    await expect.poll(async () => (await runtime.read('chat')).at(-1).contents).toBe('paid');
  });

  test.runIf(kind === 'postgres')('a worker finishes the call in hand', async () => {
    const pay = heldTool('pay', { remote: true });
    const { open, url } = await newPlace(scriptWriter);
    const worker = await startWorker({ store: postgres(url), tools: [pay.tool] });
    onTestFinished(() => worker.close({ drainMs: 0 }));
    const chat = await (await open({ tools: [pay.tool] })).conversation('chat');
    const answer = chat.ask(callMessage('pay'));
    const { signal } = await pay.started;
    const closed = worker.close();
    await chat.boxes();
    pay.finish('paid');
    await closed;
    expect([await answer, signal.aborted]).toEqual(['paid', false]);
  });
});

describe('a call that goes on', () => {
  async function closing() {
    const clock = manualClock();
    const stuck = heldTool('stuck');
    const { runtime } = await openWithClock(await startModel(scriptWriter), clock, { tools: [stuck.tool] });
    await (await runtime.conversation('chat')).send(callMessage('stuck'));
    const { signal } = await stuck.started;
    signal.addEventListener('abort', () => stuck.finish(''));
    return { clock, runtime, signal, closed: runtime.close() };
  }

  test('is aborted after 20 s', async () => {
    const { clock, signal, closed } = await closing();
    await clock.skip(20_000);
    await closed;
    expect(signal.reason).toMatchObject({ code: 'closed' });
  });

  test('is aborted at once by a second close with no time', async () => {
    const { runtime, signal, closed } = await closing();
    await Promise.all([closed, runtime.close({ drainMs: 0 })]);
    expect(signal.aborted).toBe(true);
  });
});

test('a bad drainMs is refused, and closes nothing', async () => {
  const { runtime, chat } = await setUp(['Here.']);
  for (const closable of [runtime, chat])
    await expect(closable.close({ drainMs: -1 })).rejects.toMatchObject({ code: 'invalid_argument' });
  expect(await chat.ask('There?')).toBe('Here.');
});

test('serve lets a call finish after SIGTERM, and aborts the rest at a second signal', async () => {
  const model = await startModel(({ message }) => (message ? calls([call('pay'), call('watch')]) : 'Done.'));
  const module = `import { once } from 'node:events';
    const runs = { pay: () => once(process, 'SIGTERM').then(() => 'paid'), watch: (_, { signal }) => once(signal, 'abort') };
    export default Object.entries(runs).map(([name, run]) => ({ name, description: '', input: {}, run }));`;
  const server = await startServer(model, ['--tools', await scratchFile(model, 'tools.mjs', module)]);
  await server.api('PUT', '/chat');
  await server.api('POST', '/chat/messages', { text: 'Go.' });
  await server.eventsUntil('/chat/events', ({ status }) => status?.state === 'waiting');
  const runtime = await openOn(model);
  server.child.kill('SIGTERM');
  await expect.poll(async () => (await runtime.describe('chat')).status.calls).toHaveLength(1);
  server.child.kill('SIGTERM');
  expect((await server.done).code).toBe(0);
  await (await runtime.conversation('chat')).settled();
  expect(endings(await runtime.read('chat'))).toEqual(['done', 'unknown']);
});
