import { expect, onTestFinished, test, vi } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { readCallEnd } from '../../src/state/index.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { call, calls, fail, usage } from '../../src/testing/index.js';
import { eventOf, heldTool, openOn, resultsOf, startModel } from '../support/harness.js';

/** "Ask a,b" gives the tasks a and b to the helper. Any other message that names a tool calls it. Results are repeated. */
function script({ message, results, instructions, boxes }) {
  if (message?.startsWith('Ask '))
    return calls(
      message
        .slice(4)
        .split(',')
        .map((task) => call('helper', { task })),
    );
  if (message?.startsWith('Continue '))
    return calls([call('helper', { task: 'Count.', conversation: message.slice(9) })]);
  if (message === 'Count.') return `${boxes.filter(({ type }) => type === 'User Message').length} messages`;
  if (message === 'Fail.') return fail('badRequest');
  if (message && instructions.includes(`\n${message}(`)) return calls([call(message)]);
  return message
    ? `Re: ${message}`
    : results
        .map(({ text }) => text.split('\n').at(-1))
        .sort()
        .join();
}

async function setUp({ toolOptions = {}, lead = {}, limits = {} } = {}) {
  const work = heldTool('work', toolOptions);
  const helper = agent({ name: 'helper', description: 'Helps.', tools: [work.tool] });
  const model = await startModel((request) => [script(request), usage(1000)]);
  const reopen = () => openOn(model, { agents: [agent({ name: 'lead', tools: [subagent(helper)], ...lead })], limits });
  const runtime = await reopen();
  onTestFinished(() => work.finish(''));
  const chat = await runtime.conversation('chat', { context: { tenant: 'acme' } });
  const children = () => runtime.list({ parent: 'chat' });
  const running = (count) => expect.poll(() => work.runs.length, { interval: 5 }).toBe(count);
  return { model, runtime, chat, work, children, running, reopen };
}

test('children run at once while the parent talks, and each result names its child', async () => {
  const { chat, work, children, running } = await setUp();
  const asked = chat.ask('Ask work,work,work');
  await running(3);
  expect(work.runs[0].context.context).toEqual({ tenant: 'acme' });
  expect(await chat.ask('Hello?', { wait: 'reply' })).toBe('Re: Hello?');
  work.finish('fine');
  expect(await asked).toMatch(/fine$/);
  const ids = (await children()).map(({ id }) => id).sort();
  const results = resultsOf(await chat.boxes());
  expect(results.map(({ text }) => text).sort()).toEqual(ids.map((id) => `Conversation: ${id}\nfine`));
  expect(results.map((result) => readCallEnd(result).child).sort()).toEqual(ids);
});

test('the model can continue its own child, and no other conversation', async () => {
  const { chat, children } = await setUp();
  await chat.ask('Ask Hello.');
  const [{ id }] = await children();
  expect(await chat.ask(`Continue ${id}`)).toBe('2 messages');
  expect(await chat.ask('Continue chat')).toContain('not an earlier conversation of yours');
  expect(await children()).toHaveLength(1);
});

test("a child that is continued takes its parent's present context", async () => {
  const { chat, children } = await setUp();
  await chat.ask('Ask Hello.');
  await chat.update({ context: { tenant: 'globex' } });
  await chat.ask(`Continue ${(await children())[0].id}`);
  expect((await children()).map(({ context }) => context)).toEqual([{ tenant: 'globex' }]);
});

test("a child's stall is the result", async () => {
  const { chat } = await setUp();
  expect(await chat.ask('Ask Fail.')).toContain('stalled with provider_refused');
});

test('after a restart, opening the parent resumes its child, and does not repeat it', async () => {
  const { runtime, chat, work, running, reopen } = await setUp({ toolOptions: { rerun: true } });
  await chat.send('Ask work');
  await running(1);
  work.runs[0].context.signal.addEventListener('abort', () => work.finish('fine'));
  await runtime.close({ drainMs: 0 });
  const second = await reopen();
  const reopened = await second.conversation('chat');
  await reopened.settled();
  expect((await reopened.boxes()).at(-1).contents).toBe('fine');
  expect(await second.list({ parent: 'chat' })).toHaveLength(1);
});

test.each([
  ['cancel', ({ chat }) => chat.cancel(chat.status().calls[0].callId), ['quiet']],
  ['stop', ({ chat }) => chat.stop(), ['quiet']],
  ['delete', ({ runtime }) => runtime.delete('chat'), []],
])('%s reaches the child', async (_command, end, states) => {
  const context = await setUp();
  await context.chat.send('Ask work');
  const { signal } = await context.work.started;
  signal.addEventListener('abort', () => context.work.finish(''));
  await end(context);
  const childStates = async () => (await context.runtime.list({ agent: 'helper' })).map(({ status }) => status.state);
  await expect.poll(childStates).toEqual(states);
  expect(signal.aborted).toBe(true);
});

test.each([
  ['stopped', async (runtime, id) => (await runtime.conversation(id)).stop()],
  ['deleted', (runtime, id) => runtime.delete(id)],
])('a child that is %s ends its call', async (word, end) => {
  const { runtime, chat, work } = await setUp();
  const asked = chat.ask('Ask work');
  const { conversationId, signal } = await work.started;
  signal.addEventListener('abort', () => work.finish(''));
  await end(runtime, conversationId);
  expect(await asked).toContain(word);
});

test("a child's approval shows in the parent, and is decided there", async () => {
  const { runtime, chat, work, children } = await setUp({ toolOptions: { approval: true }, limits: { parkMs: 0 } });
  work.finish('fine');
  const asked = chat.ask('Ask work');
  const approval = await eventOf(chat, ({ type }) => type === 'approval');
  const [child] = await children();
  expect(approval).toMatchObject({ name: 'work', conversationId: child.id });
  expect(chat.status().calls).toMatchObject([
    { deferred: { child: child.id } },
    { callId: approval.callId, approval: { arguments: '{}' } },
  ]);
  expect(await runtime.list({ state: 'needsApproval' })).toHaveLength(2);
  expect(await chat.decide(approval.callId, true)).toBe(true);
  expect(await asked).toBe('fine');
  expect([await chat.decide(approval.callId, true), await chat.cancel(approval.callId)]).toEqual([false, false]);
});

test("a parent's budget stops its children too", async () => {
  const { chat, model, work } = await setUp({ lead: { budget: { tokens: 1500 } } });
  work.finish('fine');
  await expect(chat.ask('Ask work')).rejects.toMatchObject({ code: 'budget_exceeded' });
  expect(resultsOf(await chat.boxes())[0].text).toContain('budget_exceeded');
  expect(model.requests).toHaveLength(2);
});

test('an agent that calls itself is stopped at the depth limit', async () => {
  const loop = agent({ name: 'loop', tools: [{ tools: () => [again] }] });
  const again = subagent(loop);
  const model = await startModel(({ message, results }) =>
    message ? calls([call('loop', { task: 'Go.' })]) : results[0].text,
  );
  const runtime = await openOn(model, { agents: [loop], limits: { subagentDepth: 2 } });
  expect(await (await runtime.conversation('chat')).ask('Go.')).toContain('subagentDepth of 2');
  expect(await runtime.list()).toHaveLength(3);
  await runtime.delete('chat');
  expect(await runtime.list()).toEqual([]);
});

test('a parent can be deleted while its children are starting', async () => {
  const { runtime, chat } = await setUp();
  await chat.send('Ask a,b,c');
  await eventOf(chat, ({ status }) => status?.calls[0]?.deferred);
  await runtime.delete('chat');
  expect(await runtime.list()).toEqual([]);
});

test("a child's stall leaves none of its calls running", async () => {
  const work = heldTool('work', { graceMs: 0 });
  const model = await startModel([
    calls([call('helper', { task: 'Go.' })]),
    call('work'),
    fail('badRequest'),
    'It failed.',
  ]);
  const runtime = await openOn(model, { tools: [subagent(agent({ name: 'helper', tools: [work.tool] }))] });
  await (await runtime.conversation('chat')).ask('Go.');
  const { signal } = await work.started;
  await expect.poll(() => signal.reason?.code).toBe('cancelled');
  work.finish('');
});

test('a task that arrives after its call was cancelled is dropped', async () => {
  const { chat, runtime, children } = await setUp();
  const { create } = SqliteStore.prototype;
  const spy = vi.spyOn(SqliteStore.prototype, 'create').mockImplementationOnce(async function (...child) {
    await chat.cancel(chat.status().calls[0].callId);
    return create.apply(this, child);
  });
  onTestFinished(() => spy.mockRestore());
  expect(await chat.ask('Ask work')).toMatch(/^Cancelled/);
  await expect.poll(children).toHaveLength(1);
  const [{ id }] = await children();
  expect(await (await runtime.conversation(id)).ask('Count.')).toBe('1 messages');
});
