import { join } from 'node:path';
import { ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { isIdle } from '../../src/cli/detached/idleness.js';
import { postgres } from '../../src/postgres.js';
import { Actor } from '../../src/runtime/actor/actor.js';
import { call, calls, script } from '../../src/testing/index.js';
import { runTask, taskIn } from '../../src/tools/mcp/tasks.js';
import { ROOT } from '../support/command.js';
import { deferred, eventOf, openOn, outline, setUp, stateOf } from '../support/harness.js';
import { connect, everything, listen, listenWithSdk } from '../support/mcp.js';
import { askName, say } from '../support/mcp-sdk-server.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { caller, failure } from '../support/tools.js';

const relay = ({ message, results }) => (message ? calls([call('s__build')]) : `Got: ${results[0]?.text}`);
const progressOf = (chat, text) => eventOf(chat, (event) => JSON.stringify(event).includes(text));

const limits = { parkMs: 1 };
const POLL_MS = 1100;

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** A conversation that has parked while its call waits for a task. */
async function parkedInTask(options = () => ({}), agent = {}) {
  const server = await listenWithSdk(POLL_MS);
  const parks = spyOn(Actor.prototype, 'park');
  const optionsOfNode = async () => ({
    ...options(),
    limits,
    agents: [{ name: 'default', tools: [(await connect(server.entry)).source], ...agent }],
  });
  const { model, runtime, chat } = await setUp(relay, await optionsOfNode());
  await chat.send('Build it.');
  await expect.poll(() => parks).toHaveBeenCalled();
  await parks.mock.contexts[0].closing;
  const openNode = async () => openOn(model, await optionsOfNode());
  return { ...server, model, runtime, chat, openNode, task: server.state.tasks[0] };
}

function parksOn(storeOfTest) {
  test("of two processes, one polls a parked conversation at the server's interval, and neither loads it", async () => {
    const { runtime, model, network, task, openNode } = await parkedInTask(await storeOfTest());
    const before = await runtime.describe('chat');
    expect(before.status.calls).toMatchObject([{ deferred: { polled: true } }]);
    await runtime.close();
    const loads = spyOn(Actor, 'load');
    const nodes = [await openNode(), await openNode()];
    const [earlier, resumedAt] = [network.polls.length, Date.now()];
    expect(await Promise.all(nodes.map((node) => node.resumeAll()))).toEqual([[], []]);
    await expect.poll(() => network.polls.length, { timeout: 20_000 }).toBe(earlier + 3);
    // Two processes that each kept the interval would make the third poll before two had passed.
    expect(network.polls.at(-1) - resumedAt).toBeGreaterThanOrEqual(2 * POLL_MS);
    expect(loads).not.toHaveBeenCalled();
    expect(await nodes[0].describe('chat')).toEqual(before);

    await task.complete(say('Built.'));
    const chat = await nodes[0].conversation('chat');
    await chat.settled();
    expect(outline(await chat.boxes()).at(-1)).toMatch(/Got: Built\./);
    expect(model.requests).toHaveLength(2);
  });
}

describe('on SQLite', () => parksOn(() => undefined));

describe.skipIf(noPostgres)('on PostgreSQL', () => {
  const server = usePostgres();
  parksOn(async () => {
    const url = await server.database();
    return () => ({ store: postgres(url) });
  });

  test('a task is not started again on a worker if a deploy has made its tool remote', async () => {
    const url = await server.database();
    const { runtime, model, entry, task, state } = await parkedInTask(() => ({ store: postgres(url) }));
    await runtime.close();
    await task.complete(say('Built.'));
    const tools = (await connect(entry)).source.tools().map((tool) => ({ ...tool, remote: true }));
    const chat = await (await openOn(model, { store: postgres(url), tools })).conversation('chat');
    await chat.settled();
    expect(outline(await chat.boxes()).at(-1)).toMatch(/Got: Built\./);
    expect(state.tasks).toHaveLength(1);
  });
});

test.each(['cancel', 'stop', 'delete'])("a %s ends a parked call's task, and resolve is refused", async (how) => {
  const { runtime, chat, task } = await parkedInTask();
  const [{ callId }] = chat.status().calls;
  if (how === 'cancel') {
    await expect(chat.resolve(callId, { result: 'Done.' })).rejects.toMatchObject({ code: 'invalid_state' });
    await chat.cancel(callId);
  } else await (how === 'stop' ? chat.stop() : runtime.delete('chat'));
  await expect.poll(() => task.signal.aborted).toBe(true);
});

test.each([
  ['fails its call', () => Promise.reject(new Error('Over quota.'))],
  ["answers in the tool's place", () => 'Over quota.'],
])('a task is cancelled if a hook %s', async (_how, refuse) => {
  let runs = 0;
  const wrapCall = (_call, next) => (++runs === 1 ? next() : refuse());
  const { chat, task } = await parkedInTask(undefined, { wrapCall });
  await task.status('Compiling.');
  await chat.settled();
  expect(outline(await chat.boxes()).at(-1)).toMatch(/Got: .*Over quota/);
  await expect.poll(() => task.signal.aborted).toBe(true);
});

test("a task that starts at a hook's second try is waited for, and is not cancelled once it has ended", async () => {
  const { entry, network, state, handler } = await listenWithSdk();
  const wrapCall = (_call, next) =>
    next().catch(() => {
      network.isDown = false;
      return next();
    });
  const { source } = await connect(entry);
  const { runtime, chat } = await setUp(relay, { agents: [{ name: 'default', tools: [source], wrapCall }] });
  const requests = spyOn(handler, 'fetch');
  network.isDown = true;
  await chat.send('Build it.');
  await expect.poll(() => network.polls).not.toEqual([]);
  await state.tasks[0].complete(say('Built.'));
  await chat.settled();
  expect(outline(await chat.boxes()).at(-1)).toMatch(/Got: Built\./);
  await runtime.close();
  expect(requests.mock.calls.map(([{ headers }]) => headers.get('mcp-method'))).not.toContain('tasks/cancel');
});

test('a task that never stops asking is cancelled', async () => {
  const sent = [];
  const connection = {
    send: async (method) => ({ status: 'input_required', inputRequests: { [sent.push(method)]: {} } }),
    answer: async (requests) => requests,
  };
  const task = taskIn({ resultType: 'task', taskId: '1' }, false);
  await expect(runTask(connection, task, { signal: AbortSignal.timeout(5000) })).rejects.toThrow('more than 200 times');
  expect(sent.at(-1)).toBe('tasks/cancel');
});

test('a task that has ended before its question is answered still gives its result', async () => {
  const states = [
    { status: 'input_required', inputRequests: { who: {} } },
    { status: 'completed', result: say('Built.') },
  ];
  const refuse = () => Promise.reject(new ProtocolError(ProtocolErrorCode.InvalidParams, 'It has ended.'));
  const connection = {
    send: async (method) => (method === 'tasks/update' ? refuse() : states.shift()),
    answer: async (requests) => requests,
  };
  const task = taskIn({ resultType: 'task', taskId: '1' }, false);
  expect(await runTask(connection, task, { signal: new AbortController().signal })).toEqual(say('Built.'));
});

test('a task is cancelled if its call ends as unknown', async () => {
  const { chat, task, handler } = await parkedInTask();
  const { fetch } = handler;
  spyOn(handler, 'fetch').mockImplementation(async (request) => {
    if (request.headers.get('mcp-method') !== 'tasks/get') return fetch.call(handler, request);
    const error = { code: ProtocolErrorCode.InvalidParams, message: 'This node does not know it.' };
    return Response.json({ jsonrpc: '2.0', id: (await request.json()).id, error });
  });
  await chat.settled();
  expect(outline(await chat.boxes()).at(-1)).toMatch(/outcome is unknown/);
  await expect.poll(() => task.signal.aborted).toBe(true);
});

test('a gateway that refuses new requests does not end a call that is under way', async () => {
  const { entry, network, handler } = await listenWithSdk();
  const { use } = await connect(entry);
  const { fetch } = handler;
  const [arrived, answers] = [deferred(), deferred()];
  spyOn(handler, 'fetch').mockImplementationOnce(async (request) => {
    arrived.resolve();
    await answers.promise;
    return fetch.call(handler, request);
  });
  const first = use('s__build_briefly');
  await arrived.promise;
  network.isDown = true;
  expect(await use('s__build_briefly')).toMatchObject({ ending: 'unknown' });
  network.isDown = false;
  answers.resolve();
  expect((await first).text).toBe('Built.');
});

test('a task that is watched after a restart holds no slot', async () => {
  const connection = { send: async () => ({ status: 'completed', result: say('Built.') }) };
  const handle = taskIn({ resultType: 'task', taskId: '1' }, false);
  const deferPolled = vi.fn();
  expect(await runTask(connection, handle, { handle, deferPolled })).toEqual(say('Built.'));
  expect(deferPolled.mock.calls).toEqual([[handle, undefined]]);
});

test("a child process's task keeps its conversation here, as no other process can reach it", async () => {
  const args = [join(ROOT, 'test/support/mcp-sdk-server.js')];
  const { source } = await connect({ command: process.execPath, args, askBefore: 'none' });
  const reply = ({ message, results }) => (message ? calls([call('s__build_briefly')]) : `Got: ${results[0]?.text}`);
  const { chat } = await setUp(reply, { tools: [source], limits });
  const parks = spyOn(Actor.prototype, 'park');
  const parkedWithCalls = [];
  parks.mockImplementation(() => parkedWithCalls.push(...chat.status().calls));
  expect(await chat.ask('Build it.')).toBe('Got: Built.');
  expect(parkedWithCalls).toEqual([]);
});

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
  // A close before the model's response has ended would leave a request owed.
  await stateOf(chat, 'waiting');
  // The test would run out of time if closing waited for the task.
  await runtime.close({ drainMs: 600_000 });
  await first.source.close();
  const next = await openOn(model, { tools: [(await connect(server.entry)).source], limits });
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

test('a process that lacks the server leaves its task to a later one that has it', async () => {
  const { runtime, model, task, openNode } = await parkedInTask();
  const mayHostExit = (host) => isIdle(host, 'chat', { deadlines: true, hosting: host.hosting });
  expect(await mayHostExit(runtime)).toBe(false);
  await runtime.close();
  const warn = vi.fn();
  const without = await openOn(model, { logger: { info() {}, warn } });
  const chat = await without.conversation('chat');
  // A command loads the conversation, so that its owner makes the poll.
  await chat.update({ title: 'Build' });
  await expect.poll(() => warn).toHaveBeenCalledWith(expect.objectContaining({ code: 'tools_failed' }), 'not polled');
  expect(chat.status().calls).toMatchObject([{ deferred: { polled: true } }]);
  expect(await mayHostExit(without)).toBe(true);
  await without.close();

  await task.complete(say('Built.'));
  const resumed = await (await openNode()).conversation('chat');
  await resumed.settled();
  expect(outline(await resumed.boxes())).toContain('Tool Result: ok Built.');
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
  const wrapCall = async (wrapped, next) => {
    const value = await next();
    if (wrapped.name === 's__build') await wrapped.save({ mine: true });
    return value;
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

test("a pool keeps a task's session open between two polls", async () => {
  const { source } = await connect({ url: (await listen()).url, headers: () => ({}) }, { idleMs: 1 });
  const use = caller([await source.forConversation({ conversationId: 'chat', context: {} })]);
  expect((await use('s__simulate-research-query', { topic: 'plums' })).text).toContain('Research Report: plums');
});
