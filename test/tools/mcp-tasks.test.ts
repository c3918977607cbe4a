import { expect, test } from 'vitest';
import { call, calls, script } from '../../src/testing/index.js';
import { eventOf, openOn, outline, setUp } from '../support/harness.js';
import { connect, everything, listenWithSdk } from '../support/mcp.js';
import { askName, say } from '../support/mcp-sdk-server.js';
import { failure } from '../support/tools.js';

const relay = ({ message, results }) => (message ? calls([call('s__build')]) : `Got: ${results[0]?.text}`);
const progressOf = (chat, text) => eventOf(chat, (event) => JSON.stringify(event).includes(text));

/** A conversation whose call has become a task, and which has then been closed and opened with a new connection. */
async function restartedInTask() {
  const server = await listenWithSdk();
  const first = await connect(server.entry);
  const { model, runtime, chat } = await setUp(relay, { tools: [first.source] });
  await chat.send('Build it.');
  await expect.poll(() => server.state.tasks).toHaveLength(1);
  const [task] = server.state.tasks;
  await task.status('Compiling.');
  await progressOf(chat, 'Compiling.');
  // The test would run out of time if closing waited for the task.
  await runtime.close({ drainMs: 600_000 });
  await first.source.close();
  const next = await openOn(model, { tools: [(await connect(server.entry)).source] });
  return { ...server, model, task, runtime: next };
}

test('a task outlives a restart and an outage, asks the user, and costs no request while it runs', async () => {
  const { runtime, model, task, state, network } = await restartedInTask();
  const chat = await runtime.conversation('chat');
  network.isDown = true;
  await runtime.resumeAll();
  await progressOf(chat, 'is asked again');
  network.isDown = false;

  const asked = task.requireInput({ who: askName });
  await progressOf(chat, 'Who?');
  await chat.resolve((await chat.status()).calls[0].callId, { result: 'Ada' });
  expect(await asked).toEqual({ who: { action: 'accept', content: { name: 'Ada' } } });
  expect(model.requests).toHaveLength(1);

  await task.complete(say('Built.'));
  await chat.settled();
  expect(outline(await chat.boxes())).toContain('Tool Result: ok Built.');
  expect([state.tasks.length, model.requests.length]).toEqual([1, 2]);
});

test.each(['cancel', 'delete'])('after a restart, a %s still cancels the task', async (how) => {
  const { runtime, task } = await restartedInTask();
  const chat = await runtime.conversation('chat');
  expect(task.signal.aborted).toBe(false);
  await (how === 'cancel' ? chat.cancel((await chat.status()).calls[0].callId) : runtime.delete('chat'));
  await expect.poll(() => task.signal.aborted).toBe(true);
});

test("a script's approved call is not made again after a restart, whatever a hook has saved", async () => {
  const { entry, state } = await listenWithSdk();
  const asking = { ...entry, askBefore: 'all' };
  const code = 'return await tools.s__build({});';
  const reply = ({ message, results }) => (message ? script(code) : `Got: ${results[0]?.text}`);
  let save: (value: unknown) => Promise<void>;
  const wrapCall = (wrapped, next) => {
    if (wrapped.name === 's__build') save = wrapped.save;
    return next();
  };
  const first = await connect(asking);
  const { model, runtime, chat } = await setUp(reply, {
    agents: [{ name: 'default', tools: [first.source], wrapCall }],
  });
  await chat.send('Build it.');
  const awaiting = () => chat.status().calls.find(({ name }) => name === 's__build');
  await expect.poll(() => JSON.stringify(awaiting())).toMatch(/approval/i);
  await chat.decide(awaiting().callId, true);
  await expect.poll(() => state.tasks).toHaveLength(1);
  await state.tasks[0].status('Compiling.');
  await progressOf(chat, 'Compiling.');
  await save({ mine: true });
  await runtime.close();

  await state.tasks[0].complete(say('Built.'));
  const next = await openOn(model, { tools: [(await connect(asking)).source] });
  const resumed = await next.conversation('chat');
  await next.resumeAll();
  await resumed.settled();
  expect(outline(await resumed.boxes()).at(-1)).toMatch(/Got: .*Built\./s);
  expect(state.tasks).toHaveLength(1);
});

test('a task that fails gives its error, one that is lost has an unknown outcome, and one that is not stored is cancelled', async () => {
  const { entry, state, store } = await listenWithSdk();
  const { use } = await connect(entry);
  const start = async () => {
    const [count, outcome] = [state.tasks.length, use('s__build')];
    await expect.poll(() => state.tasks[count]).toBeDefined();
    await state.tasks[count].status('Begun.');
    await expect.poll(() => outcome.said.progress).toEqual(['Begun.']);
    return { outcome, task: state.tasks[count] };
  };
  const [failing, cancelled, lost] = [await start(), await start(), await start()];
  await failing.task.fail({ code: -32603, message: 'No disk.' });
  expect(await failing.outcome).toEqual(failure(/^No disk.$/));
  cancelled.outcome.cancel();
  await cancelled.outcome;
  expect(cancelled.task.signal.aborted).toBe(true);
  store.close();
  expect(await lost.outcome).toEqual({ ...failure(/outcome is unknown.*not found/), ending: 'unknown' });
});

test('a 2025-11-25 tool that runs only as a task gives its progress and its result', async () => {
  const outcome = (await connect(everything)).use('s__simulate-research-query', { topic: 'plums' });
  expect(await outcome).toMatchObject({ status: 'ok', text: expect.stringContaining('Research Report: plums') });
  expect(outcome.said.progress).not.toEqual([]);
});
