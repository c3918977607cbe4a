import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, applyStatusChange, open, tool } from '../../src/index.js';
import { readAttachment, readCallEnd } from '../../src/state/index.js';
import { call, calls, pause, say, usage } from '../../src/testing/index.js';
import { eventOf, heldTool, openOn, resultsOf, setUp, startModel, stateOf } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';

const whoami = tool({
  name: 'whoami',
  description: 'Names the tenant.',
  input: z.object({}),
  run: (_input, { context }) => context.tenant,
});
const clerk = agent({
  name: 'clerk',
  instructions: ({ context }) => `You work for ${context.tenant}.`,
  tools: [whoami],
});
const poet = agent({ name: 'poet', instructions: 'Rhyme.', model: 'gpt-5.5', effort: 'low' });

/** Calls the tools that a message lists after "Call", and repeats results. */
function obedient({ message, results }) {
  if (message?.startsWith('Call '))
    return calls(
      message
        .split(' ')
        .slice(1)
        .map((name) => call(name)),
    );
  return results.map(({ text }) => text).join() || 'Yes.';
}

describe('agents', () => {
  test('each conversation has its own agent and context, which the model reads only where it is shown', async () => {
    const { model, runtime } = await setUp(obedient, { agents: [clerk, poet] });
    const acme = await runtime.conversation('a', { context: { tenant: 'acme', secret: 'hidden' }, title: 'PR 7' });
    expect(await acme.ask('Call whoami')).toBe('acme');
    expect(await (await runtime.conversation('b', { agent: 'poet' })).ask('Call whoami')).toContain('no tool named');
    expect(model.requests[0].instructions).toMatch(/You work for acme\.$/);
    expect(model.requests[2]).toMatchObject({ model: 'gpt-5.5', body: { reasoning: { effort: 'low' } } });
    expect(JSON.stringify(model.requests)).not.toContain('hidden');
    expect(await runtime.describe('a')).toMatchObject({ agent: 'clerk', title: 'PR 7', context: { tenant: 'acme' } });
    expect(await runtime.fork('a', 'copy')).toMatchObject({
      agent: 'clerk',
      context: { tenant: 'acme' },
      forkedFrom: { id: 'a' },
    });
  });

  test("open's own options are the agent default, which then comes first", async () => {
    const { runtime } = await setUp([], { agents: [clerk], instructions: 'Be brief.' });
    expect((await runtime.describe('chat')).agent).toBe('default');
  });

  test('a runtime reads, but neither opens nor resumes, a conversation whose agent it lacks', async () => {
    const job = heldTool('job', { rerun: true });
    const { model, runtime, chat } = await setUp(obedient, { agents: [agent({ name: 'builder', tools: [job.tool] })] });
    await chat.send('Call job');
    const { signal } = await job.started;
    signal.addEventListener('abort', () => job.finish(''));
    await runtime.close({ drainMs: 0 });
    const other = await openOn(model, { agents: [poet] });
    expect(await other.resumeAll()).toEqual([]);
    await expect(other.conversation('chat')).rejects.toMatchObject({
      code: 'unknown_agent',
      message: expect.stringContaining('poet'),
    });
    expect(await other.describe('chat')).toMatchObject({ paused: true });
    expect((await other.read('chat'))[0].contents).toBe('Call job');
  });

  test('update changes the next turn, and null returns to the agent', async () => {
    const { model, runtime, chat } = await setUp(obedient, { agents: [clerk] });
    await chat.ask('Hello.');
    await chat.update({ context: { tenant: 'zeta' }, model: 'gpt-5.5', title: 'Renamed' });
    expect(await chat.ask('Call whoami')).toBe('zeta');
    await chat.update({ model: null });
    await chat.ask('Hello.');
    expect(model.requests.map(({ model }) => model)).toEqual(['gpt-6.3-astra', 'gpt-5.5', 'gpt-5.5', 'gpt-6.3-astra']);
    const { title, status } = await runtime.describe('chat');
    expect(title).toBe('Renamed');
    const byModel = Object.values(status.usageByModel).map(({ inputTokens }) => inputTokens);
    expect(Object.keys(status.usageByModel)).toEqual(['gpt-6.3-astra', 'gpt-5.5']);
    expect(byModel[0] + byModel[1]).toBe(status.usage.inputTokens);
  });

  test('bad input gets a clear error and changes nothing', async () => {
    const { model, runtime, chat } = await setUp([], { agents: [clerk, poet] });
    const big = { text: 'x'.repeat(20_000) };
    const twice = open({ data: model.data, agents: [clerk, agent({ name: 'clerk' })] });
    await expect(twice).rejects.toThrow('two agents named "clerk"');
    await expect(runtime.conversation('new', { context: big })).rejects.toThrow('contextChars');
    await expect(runtime.conversation('new', { context: { at: new Date() } })).rejects.toMatchObject({
      code: 'invalid_argument',
    });
    await expect(runtime.conversation('new', { agent: 'nobody' })).rejects.toMatchObject({ code: 'unknown_agent' });
    await expect(runtime.conversation('chat', { agent: 'poet' })).rejects.toThrow('belongs to the agent "clerk"');
    await expect(chat.update({ title: 'New', context: big })).rejects.toMatchObject({ code: 'limit_exceeded' });
    await expect(runtime.list({ context: { tenant: undefined } })).rejects.toMatchObject({ code: 'invalid_argument' });
    expect(() => agent({ name: 'two words' })).toThrow('name');
    expect(await runtime.list()).toMatchObject([{ id: 'chat', title: '' }]);
  });

  test('list filters and searches', async () => {
    const gated = agent({ name: 'gated', tools: [heldTool('deploy', { approval: true }).tool] });
    const runtime = await openOn(await startModel(obedient), { agents: [clerk, gated] });
    await (await runtime.conversation('a', { context: { tenant: 'acme' } })).ask('About pelicans.');
    const b = await runtime.conversation('b', { agent: 'gated', context: { tenant: 'zeta' }, title: 'Launch' });
    await b.send('Call deploy');
    await eventOf(b, ({ type }) => type === 'approval');
    const ids = async (filter) => (await runtime.list(filter)).map(({ id }) => id).join();
    const filters = [
      { agent: 'clerk' },
      { state: 'needsApproval' },
      { context: { tenant: 'acme' } },
      { query: 'PELICANS' },
      { query: 'launch' },
    ];
    expect(await Promise.all(filters.map(ids))).toEqual(['a', 'b', 'a', 'a', 'b']);
  });
});

test('wrapCall runs around every tool, and what it returns or throws is the result', async () => {
  const double = tool({
    name: 'double',
    description: 'Doubles.',
    input: z.object({ n: z.number().default(1) }),
    run: ({ n }) => 2 * n,
  });
  const wrapCall = async ({ name, input, context }, next) => {
    if (name === 'whoami') throw new Error(`Not for ${context.tenant}.`);
    return `${await next({ n: input.n + 20 })}!`;
  };
  const runtime = await openOn(await startModel(obedient), {
    agents: [agent({ name: 'a', tools: [double, whoami], wrapCall })],
  });
  const chat = await runtime.conversation('chat', { context: { tenant: 'acme' } });
  expect((await chat.ask('Call double whoami')).split(',').sort()).toEqual(['42!', 'Not for acme.']);
});

test('past its budget a conversation stalls with no request, until the budget is raised', async () => {
  const script = (request) => [obedient(request), usage(600)];
  const { chat, model } = await setUp(script, { agents: [agent({ ...clerk, budget: { tokens: 1000 } })] });
  await chat.ask('Hello.');
  await expect(chat.ask('Call whoami')).rejects.toMatchObject({ code: 'budget_exceeded' });
  await chat.retry();
  await expect(chat.settled()).rejects.toMatchObject({ code: 'budget_exceeded' });
  expect(model.requests).toHaveLength(2);
  await chat.update({ budget: { tokens: 5000 } });
  await chat.settled();
  expect(model.requests).toHaveLength(3);
});

test('ask can return the first reply, and stop can spare the calls', async () => {
  const job = heldTool('job');
  const endless = [say('Let me', { finished: false }), pause(new Promise(() => {}))];
  const script = (request) =>
    request.message === 'Ramble.' && request.results.length === 0 ? endless : obedient(request);
  const { chat } = await setUp(script, { tools: [job.tool] });
  const first = chat.ask('Call job');
  const { signal } = await job.started;
  expect(await chat.ask('Is it green?', { wait: 'reply' })).toBe('Yes.');
  await chat.send('Ramble.');
  await eventOf(chat, ({ text }) => text === 'Let me');
  await chat.stop({ calls: false });
  expect([chat.status().state, signal.aborted]).toEqual(['waiting', false]);
  job.finish('green');
  expect(await first).toBe('green');
});

test('history says how each call ended, and who decided what and why', async () => {
  const [ok, no, slow] = [heldTool('ok', { approval: true }), heldTool('no', { approval: true }), heldTool('slow')];
  const bad = tool({
    name: 'bad',
    description: 'Throws.',
    input: z.object({}),
    run: () => Promise.reject(new Error('No.')),
  });
  const late = heldTool('late', { timeoutMs: 1 });
  const { chat } = await setUp(obedient, { tools: [ok.tool, no.tool, slow.tool, bad, late.tool] });
  await chat.send('Call ok no slow slow bad late');
  const { status } = await eventOf(chat, ({ status }) => status?.calls.length === 4 && status.calls[1].approval);
  const ids = status.calls.map(({ callId }) => callId);
  ok.finish('');
  await chat.decide(ids[0], true, 'Fine.', { by: 'ops' });
  await chat.decide(ids[1], false, 'Friday.', { by: 'ops' });
  await chat.cancel(ids[2]);
  await eventOf(chat, ({ status }) => status?.calls.length === 1);
  await chat.stop();
  for (const held of [slow, late]) held.finish('');
  const ends = resultsOf(await chat.boxes())
    .sort((a, b) => a.callBoxId - b.callBoxId)
    .map(readCallEnd);
  const ran = { startedAt: expect.any(Number), endedAt: expect.any(Number) };
  expect(ends).toEqual([
    { ending: 'done', decision: { approved: true, reason: 'Fine.', by: 'ops' }, ...ran },
    { ending: 'denied', decision: { approved: false, reason: 'Friday.', by: 'ops' }, endedAt: expect.any(Number) },
    ...['cancelled', 'stopped', 'failed', 'timed_out'].map((ending) => ({ ending, ...ran })),
  ]);
});

test('a reader that asks for changes can rebuild every status, and pictures come whole in every event', async () => {
  const jobs = [heldTool('a'), heldTool('b', { approval: true })];
  const { chat } = await setUp(obedient, { tools: jobs.map((job) => job.tool) });
  const readers = [chat.events(), chat.events({ changes: true })];
  await chat.send('Call a b', { attachments: [{ name: 'dot.png', data: RED_DOT }] });
  await chat.decide((await eventOf(chat, ({ type }) => type === 'approval')).callId, true);
  await stateOf(chat, 'waiting');
  for (const job of jobs) job.finish('done');
  await chat.settled();
  const [whole, changes] = await Promise.all(
    readers.map(async (reader) => {
      const events = [];
      for await (const event of reader) if (events.push(event) > 1 && event.status?.state === 'quiet') return events;
    }),
  );
  let status = null;
  const rebuilt = changes.map((event) => {
    if (event.status) status = event.type === 'status' ? event.status : applyStatusChange(status, event);
    return event.status ? { type: 'status', status } : event;
  });
  expect(rebuilt).toEqual(whole);
  expect(changes.filter(({ type }) => type === 'status')).toHaveLength(1);
  const picture = whole.find(({ box }) => box?.type === 'User Attachment').box;
  expect(readAttachment(picture).base64).toBe(Buffer.from(RED_DOT).toString('base64'));
});
