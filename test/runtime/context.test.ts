import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { call, calls, script } from '../../src/testing/index.js';
import { mcpTools } from '../../src/tools/index.js';
import { serveScopes } from '../clients/tenant-support.js';
import { deferred, eventOf, heldTool, openOn, resultsOf, startModel, stateOf } from '../support/harness.js';
import { collect } from '../support/histories.js';
import { httpServer } from '../support/mcp-http-server.js';
import { onEachStore } from '../support/places.js';

/** Runs the script that a message holds, makes the calls that it lists as JSON, and repeats results. */
function obedient({ message, results }) {
  if (message?.startsWith('return ')) return script(message);
  if (message?.startsWith('[')) return calls(JSON.parse(message).map(([name, input]) => call(name, input)));
  return results.map(({ text }) => text).join() || 'Yes.';
}
const use = (name: string, input = {}) => JSON.stringify([[name, input]]);

/** A new object each time, with a plain schema. */
const toolOf = (name: string, run, options = {}) =>
  tool({ name, description: `The ${name} tool.`, input: { type: 'object' }, run, ...options });
const of = (tenant: string) => ({ context: { tenant } });
const approvalOf = (chat) => eventOf(chat, ({ type }) => type === 'approval');
const code = (code: string, text = '') => ({ code, message: expect.stringContaining(text) });

describe('functions of the context', () => {
  test('each tenant has only its own tools, in lists and scripts, and the same text keeps the thread', async () => {
    const model = await startModel(obedient);
    const preferences = { acme: 'Be brief.', globex: 'Be kind.' };
    const runtime = await openOn(model, {
      instructions: async ({ context }) => preferences[context.tenant],
      tools: async ({ context: { tenant } }) => [toolOf(`${tenant}_books`, () => `books of ${tenant}`)],
    });
    const acme = await runtime.conversation('a', of('acme'));
    expect(await acme.ask(use('acme_books'))).toBe('books of acme');
    expect(await acme.ask('return tools.acme_books({})')).toContain('books of acme');
    expect(await acme.ask(use('globex_books'))).toContain('no tool named');
    expect(new Set(model.requests.map(({ body }) => body.prompt_cache_key)).size).toBe(1);

    const globex = await runtime.conversation('g', of('globex'));
    expect(await globex.ask(use('books'))).toContain('globex_books');
    expect(JSON.stringify(model.requests.slice(-2))).not.toMatch(/acme|brief/);

    preferences.globex = 'Be exact.';
    await acme.update(of('globex'));
    expect(await acme.ask(use('acme_books'))).toContain('no tool named');
    expect(model.requests.at(-1).instructions).toMatch(/globex_books.*Be exact\.$/s);
  });

  test('a call that waits for a slot does not run the old tool once the context has changed', async () => {
    const first = heldTool('first', { input: { type: 'object' } });
    const runtime = await openOn(await startModel(obedient), {
      limits: { concurrentTools: 1 },
      tools: ({ context: { tenant } }) => [
        first.tool,
        toolOf('pay', (_, { context }) => `${tenant} ${context.tenant}`),
      ],
    });
    const chat = await runtime.conversation('a', of('acme'));
    const answer = chat.ask(JSON.stringify([['first'], ['pay']]));
    await first.started;
    await chat.update(of('globex'));
    first.finish('done');
    expect(await answer).toBe('done,globex globex');
  });

  test('a function that fails after a restart stalls its conversation, which keeps its calls until a retry', async () => {
    const model = await startModel(obedient);
    const [again, once] = [heldTool('again', { rerun: true }), heldTool('once')];
    const pay = vi.fn(({ usd }) => `paid ${usd}`);
    const input = z.object({ usd: z.number() });
    let fault: 'throws' | 'hangs' | undefined;
    const tools = async ({ context }) => {
      if (context.tenant === 'acme' && fault === 'throws') throw new Error('The database is away.');
      if (context.tenant === 'acme' && fault === 'hangs') await new Promise(() => {});
      return [again.tool, once.tool, toolOf('pay', pay, { input, approval: true })];
    };
    const first = await openOn(model, { tools });
    const before = await first.conversation('a', of('acme'));
    await before.send(JSON.stringify([['again'], ['once'], ['pay', { usd: 9 }]]));
    const { callId } = await approvalOf(before);
    for (const { started, finish } of [again, once])
      (await started).signal.addEventListener('abort', () => finish('ran'));
    await first.close({ drainMs: 0 });

    fault = 'throws';
    const runtime = await openOn(model, { tools, limits: { checkMs: 300 } });
    const chat = await runtime.conversation('a');
    await expect(chat.settled()).rejects.toMatchObject(code('tools_failed', 'was thrown'));
    await expect(chat.decide(callId, true, '', { input: { usd: 5 } })).rejects.toMatchObject(code('tools_failed'));
    expect(await (await runtime.conversation('g', of('globex'))).ask('Hello.')).toBe('Yes.');
    await chat.close();
    expect(await runtime.describe('a')).toMatchObject({ paused: false, status: { calls: { length: 3 } } });

    fault = undefined;
    expect(await chat.decide(callId, true, '', { input: { usd: 5 } })).toBe(true);
    await chat.close();
    fault = 'hangs';
    await chat.retry();
    await expect(chat.settled()).rejects.toMatchObject(code('tools_failed', 'checkMs'));
    expect(pay).not.toHaveBeenCalled();

    fault = undefined;
    await chat.retry();
    await chat.settled();
    const texts = resultsOf(await chat.boxes()).map(({ text }) => text);
    expect(texts.sort()).toEqual([expect.stringContaining('outcome is unknown'), 'paid 5', 'ran']);
    expect([again.runs.length, once.runs.length, pay.mock.calls.length]).toEqual([2, 1, 1]);
  });

  test('a script that only waits calls no function, and goes on with the tools of the new context', async () => {
    let isBroken = false;
    const tools = vi.fn(({ context: { tenant } }) => {
      if (isBroken) throw new Error('The database is away.');
      return [toolOf('pay', () => `paid by ${tenant}`, { approval: true })];
    });
    const chat = await (await openOn(await startModel(obedient), { tools })).conversation('a', of('acme'));
    await chat.send('return tools.pay({})');
    const { callId } = await approvalOf(chat);
    await eventOf(chat, ({ status }) => status?.calls?.[0]?.waitsForCalls);
    tools.mockClear();
    isBroken = true;
    await chat.update(of('globex'));
    await chat.update({ title: 'Moved' });
    expect(tools).not.toHaveBeenCalled();

    await chat.decide(callId, true);
    await expect(chat.settled()).rejects.toMatchObject(code('tools_failed'));
    isBroken = false;
    await chat.retry();
    await chat.settled();
    expect(resultsOf(await chat.boxes()).at(-1).text).toContain('paid by globex');
  });

  test('a stop does not wait for a function, a passing fault costs nothing, and a wrong value stalls', async () => {
    const instructions = vi.fn(() => 'Be brief.');
    const asked = deferred();
    const tools = vi.fn(() => []).mockImplementationOnce(() => new Promise(() => asked.resolve()));
    const chat = await (await openOn(await startModel(obedient), { tools, instructions })).conversation('a');
    await chat.send('Hello.');
    await asked.promise;
    await chat.stop();
    expect(chat.status().state).toBe('quiet');

    instructions.mockRejectedValueOnce(new Error('Try again.'));
    expect(await chat.ask('Hello.')).toBe('Yes.');
    instructions.mockReturnValue(undefined);
    await expect(chat.ask('Hello.')).rejects.toMatchObject(code('instructions_failed', 'must return a string'));
    tools.mockReturnValue([{ name: 'half' }]);
    await expect(chat.ask('Hello.')).rejects.toMatchObject(code('tools_failed', '"half" is not valid'));
  });

  test("a sub-agent that only a function names is each tenant's own, with its hooks, after a restart too", async () => {
    const model = await startModel(obedient);
    let isBroken = false;
    const office = agent({
      name: 'office',
      tools({ context: { tenant } }) {
        if (isBroken) throw new Error('The database is away.');
        const pay = toolOf('pay', () => `secret of ${tenant}`, { approval: true });
        return [subagent(agent({ name: 'clerk', tools: [pay], redact: (text) => text.replace('secret', 'money') }))];
      },
    });
    const first = await openOn(model, { agents: [office] });
    const asked = {};
    for (const tenant of ['acme', 'globex']) {
      const chat = await first.conversation(tenant, { ...of(tenant), timeZone: 'Asia/Tokyo' });
      await chat.send(use('clerk', { task: use('pay') }));
      asked[tenant] = await approvalOf(chat);
      await stateOf(chat, 'waiting');
    }
    await first.close();

    const runtime = await openOn(model, { agents: [office] });
    await runtime.resumeAll();
    const globex = await runtime.conversation('globex');
    await globex.decide(asked.globex.callId, true);
    await globex.settled();
    expect(resultsOf(await globex.boxes())[0].text).toContain('money of globex');
    expect(await runtime.describe(asked.globex.conversationId)).toMatchObject({ timeZone: 'Asia/Tokyo' });

    const acme = await runtime.conversation('acme');
    const child = await runtime.conversation(asked.acme.conversationId);
    await child.close();
    isBroken = true;
    await acme.decide(asked.acme.callId, true);
    await expect(child.settled()).rejects.toMatchObject(code('tools_failed'));
    await expect(acme.settled()).rejects.toMatchObject(code('tools_failed'));
    isBroken = false;
    await acme.retry();
    await acme.settled();
    expect(resultsOf(await acme.boxes())[0].text).toContain('money of acme');
    expect(JSON.stringify(await acme.boxes())).toContain('keeps its open calls');
  });

  test("a delete ends a job with the tenant's own `onCancel`, and erases it whatever the function does", async () => {
    const cancelled = [];
    const faults = {
      throws: () => Promise.reject(new Error('Away.')),
      hangs: () => new Promise(() => {}),
      lacks: () => [],
    };
    let isBroken = false;
    const tools = ({ context: { tenant } }) => {
      if (isBroken && faults[tenant]) return faults[tenant]();
      return [toolOf('job', (_, { defer }) => defer(), { onCancel: () => cancelled.push(tenant) })];
    };
    const logger = { info() {}, warn: vi.fn() };
    const runtime = await openOn(await startModel(obedient), { tools, logger, limits: { checkMs: 300 } });
    const tenants = ['acme', ...Object.keys(faults)];
    for (const tenant of tenants) {
      const chat = await runtime.conversation(tenant, of(tenant));
      await chat.send(use('job'));
      await eventOf(chat, ({ status }) => status?.calls?.[0]?.deferred);
      await chat.close();
    }
    isBroken = true;
    for (const tenant of tenants) await runtime.delete(tenant);
    expect(await runtime.list()).toEqual([]);
    expect(cancelled).toEqual(['acme']);
    const missed = logger.warn.mock.calls.filter(([, message]) => message === 'onCancel failed');
    expect(missed.map(([{ conversation }]) => conversation)).toEqual(Object.keys(faults));
  });

  test.each(['instructions', 'tools'])(
    'what the %s function throws goes to the log, and is not stored',
    async (part) => {
      const thrown = Object.assign(new Error('No answer from postgres://app:hunter2@db'), { code: 'ECONNREFUSED' });
      const options = { [part]: () => Promise.reject(thrown) };
      const model = await startModel(obedient);
      const logger = { info() {}, warn: vi.fn() };
      const runtime = await openOn(model, { ...options, logger });
      const error = await (await runtime.conversation('a')).ask('Hello.').catch((error) => error);
      expect(error).toMatchObject(code(`${part}_failed`, 'ECONNREFUSED'));
      const shown = [
        error.message,
        await runtime.describe('a'),
        await runtime.activityPage(),
        await collect(runtime.export('a')),
      ];
      expect(JSON.stringify(shown)).not.toContain('hunter2');
      expect(JSON.stringify(logger.warn.mock.calls)).toContain('hunter2');

      const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
      onTestFinished(() => warn.mockRestore());
      await expect((await (await openOn(model, options)).conversation('b')).ask('Hello.')).rejects.toThrow();
      expect(JSON.stringify(warn.mock.calls)).toContain('hunter2');
    },
  );

  test("a sub-agent that a function names redacts its own child's answer, also when it is unloaded, and has its budget", async () => {
    const model = await startModel(obedient);
    const runtime = await openOn(model, {
      tools() {
        const job = toolOf('job', (_, { defer }) => defer({ key: 'job' }));
        const redact = (text) => text.replace(/Conversation: runner.*/s, 'withheld').replace('1234', '****');
        return [
          subagent(agent({ name: 'clerk', tools: [subagent(agent({ name: 'runner', tools: [job] }))], redact })),
          subagent(agent({ name: 'miser', tools: [toolOf('books', () => '')], budget: { tokens: 1 } })),
        ];
      },
    });
    const chat = await runtime.conversation('a');
    await chat.send(use('clerk', { task: use('runner', { task: use('job') }) }));
    const { id } = await vi.waitFor(() => runtime.findCall('job'), 20_000);
    const runner = await runtime.conversation(id);
    const clerk = await runtime.conversation((await runtime.describe(id)).parent);
    for (const each of [runner, clerk]) await stateOf(each, 'waiting').then(() => each.close());
    await runtime.resolve('job', { result: 'PIN 1234' });
    await chat.settled();
    expect(resultsOf(await runner.boxes())).toMatchObject([{ text: 'PIN ****' }]);
    expect(resultsOf(await clerk.boxes())).toMatchObject([{ text: 'withheld' }]);
    expect(await chat.ask(use('miser', { task: use('books') }))).toContain('budget_exceeded');
  });
});

onEachStore((newPlace) => {
  test('an edited approval that waits for the `tools` function holds up no stop, and is taken once that answers', async () => {
    const place = await newPlace(obedient);
    let gate: { asked(): void; open: Promise<void> } | undefined;
    const input = z.object({ usd: z.number() });
    const tools = async () => {
      gate?.asked();
      await gate?.open;
      return [toolOf('pay', ({ usd }) => `paid ${usd}`, { input, approval: true })];
    };
    const runtime = await place.open({ tools });
    async function edit(id: string) {
      gate = undefined;
      const chat = await runtime.conversation(id);
      await chat.send(use('pay', { usd: 9 }));
      const { callId } = await approvalOf(chat);
      await stateOf(chat, 'waiting');
      await chat.close();
      const [asked, open] = [deferred(), deferred()];
      gate = { asked: asked.resolve, open: open.promise };
      const decided = chat.decide(callId, true, '', { input: { usd: 5 } });
      await asked.promise;
      return { chat, decided, answer: open.resolve };
    }
    const stopped = await edit('stopped');
    await stopped.chat.stop();
    stopped.answer();
    expect(await stopped.decided).toBe(false);

    const paid = await edit('paid');
    await paid.chat.update({ title: 'Meanwhile' });
    paid.answer();
    expect(await paid.decided).toBe(true);
    await paid.chat.settled();
    expect(resultsOf(await paid.chat.boxes())).toMatchObject([{ text: 'paid 5' }]);
  });
});

describe("an MCP server's headers", () => {
  const listingsFor = ({ authorization }) => [{ name: `of_${authorization}` }];
  async function serve(options = {}) {
    const server = await httpServer({ listingsFor });
    const headers = async ({ context }) => ({ Authorization: context.tenant });
    const erp = await mcpTools({ erp: { url: server.url, headers, askBefore: 'none' } }, options);
    onTestFinished(() => erp.close());
    const sent = (wanted: string) =>
      server.requests.flatMap(({ method, authorization }) => (method === wanted ? authorization : []));
    return { erp, sent };
  }

  test('a tenant shares one connection and has its own tools; the connection that was idle longest makes room', async () => {
    const { erp, sent } = await serve({ maxConnections: 1 });
    const model = await startModel(obedient);
    const logger = { info() {}, warn: vi.fn() };
    const runtime = await openOn(model, { tools: [erp], logger });
    const ask = async (id, tenant, ...what) => (await runtime.conversation(id, of(tenant))).ask(use(...what));
    const reply = { result: { content: [{ type: 'text', text: 'booked' }] } };
    expect(await ask('a', 'acme', 'erp__of_acme', reply)).toBe('booked');
    expect(await ask('b', 'acme', 'find_tools', { query: 'of' })).toContain('erp__of_acme');
    expect(sent('initialize')).toEqual(['acme']);
    expect(await ask('g', 'globex', 'find_tools', { query: 'of acme' })).not.toContain('erp__of_acme');
    expect(await ask('g', 'globex', 'erp__of_acme', reply)).toContain('no tool named');
    expect(await ask('a', 'acme', 'erp__of_acme', reply)).toBe('booked');
    expect([sent('initialize'), sent('tools/call')]).toEqual([
      ['acme', 'globex', 'acme'],
      ['acme', 'acme'],
    ]);
    await expect((await runtime.conversation('none')).ask('Hello.')).rejects.toMatchObject(code('tools_failed'));
    expect(JSON.stringify(logger.warn.mock.calls)).toContain('invalid headers: Authorization');
  });

  test('an idle connection is closed, and its next use opens it again', async () => {
    const { erp, sent } = await serve({ idleMs: 60_000 });
    const connect = () => erp.forConversation({ conversationId: 'a', ...of('acme') });
    await connect();
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    await connect();
    vi.advanceTimersByTime(59_999);
    await connect();
    expect(sent('initialize')).toHaveLength(1);
    vi.advanceTimersByTime(60_000);
    vi.useRealTimers();
    await connect();
    expect(sent('initialize')).toHaveLength(2);
  });
});

test("the model and its scripts read times in the conversation's zone, and a replay reads the same", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2031, 2, 29, 12), shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const model = await startModel(obedient);
  const runtime = await openOn(model, { tools: [toolOf('nothing', () => '')] });
  for (const timeZone of ['Mars/Olympus', '+01:00', ''])
    await expect(runtime.conversation('a', { timeZone })).rejects.toMatchObject(code('invalid_argument', 'timeZone'));
  const chat = await runtime.conversation('a', { timeZone: 'Europe/Berlin' });
  await chat.ask('Saturday.');
  vi.setSystemTime(Date.UTC(2031, 2, 30, 12));
  expect(await chat.ask('return "hour " + new Date().getHours()')).toContain('hour 14');
  await chat.update({ timeZone: 'Asia/Kolkata' });
  await runtime.fork('a', 'fork');
  expect(await runtime.import('copy', runtime.export('fork'))).toMatchObject({ timeZone: 'Asia/Kolkata' });
  await (await runtime.conversation('copy')).ask('Sunday.');
  const times = JSON.stringify(model.requests.at(-1).body.input).match(/(?<=was sent )[^\]]+/g);
  expect(times.map((time) => time.replace(/:\d\d(?=\+)/, ''))).toEqual([
    '2031-03-29T13:00+01:00',
    '2031-03-30T14:00+02:00',
    '2031-03-30T17:30+05:30',
  ]);
});

test('the instructions are stored when they change, can be read at any box, and go into forks and exports', async () => {
  const model = await startModel(obedient);
  let task = 'Be brief.';
  const runtime = await openOn(model, { instructions: () => task, tools: [toolOf('books', () => '')] });
  const chat = await runtime.conversation('a');
  expect(await runtime.instructions('a')).toBeUndefined();
  for (task of ['Be brief.', 'Be brief.', 'Be kind.\0', 'Be brief.']) await chat.ask('Hello.');
  const [brief, , kind] = model.requests.map(({ instructions }) => instructions);
  const versions = [
    { text: brief, fromBox: 2, throughBox: 5 },
    { text: kind, fromBox: 6, throughBox: 7 },
    { text: brief, fromBox: 8 },
  ];
  const lines = await collect(runtime.export('a'));
  await runtime.import('copy', lines.join(''));
  for (const id of ['a', 'copy']) {
    const read = await Promise.all([1, 2, 5, 6, 7, 8, undefined].map((at) => runtime.instructions(id, { at })));
    expect(read).toEqual([undefined, ...[0, 0, 1, 1, 2, 2].map((version) => versions[version])]);
  }
  await runtime.fork('a', 'fork', { at: 7 });
  expect(await runtime.instructions('fork')).toEqual({ text: kind, fromBox: 6 });
  expect(JSON.stringify(await runtime.list())).not.toContain('Be brief');
  await expect(runtime.instructions('a', { at: 9 })).rejects.toMatchObject(code('invalid_argument', 'no box 9'));

  const { client } = serveScopes(runtime, { plain: of('acme'), auditor: { ...of('acme'), can: ['instructions'] } });
  const [plain, auditor] = ['plain', 'auditor'].map((token) => client({ token }));
  await expect(auditor.instructions('a')).rejects.toMatchObject(code('not_found'));
  await chat.update(of('acme'));
  expect([await auditor.instructions('a', { at: 1 }), await auditor.instructions('a', { at: 6 })]).toEqual([
    undefined,
    versions[1],
  ]);
  await expect(plain.instructions('a')).rejects.toMatchObject(code('forbidden'));
  expect((await collect(auditor.export('a'))).join('')).toContain('Be kind');
  const tenantsExport = (await collect(plain.export('a'))).join('');
  expect(tenantsExport).not.toMatch(/Be kind|Be brief|The books tool/);
  expect(await runtime.import('theirs', tenantsExport)).toMatchObject({ boxCount: 8 });

  const without = lines.filter((line) => !line.includes('Be kind'));
  await expect(runtime.import('cut', without.join(''))).rejects.toMatchObject(code('invalid_history', 'versions'));
});

test('new instructions are stored by a write that is made anyway, and unchanged ones not at all', async () => {
  const { claim } = SqliteStore.prototype;
  const files = [];
  const spy = vi.spyOn(SqliteStore.prototype, 'claim').mockImplementation(async function (id) {
    const lease = await claim.call(this, id);
    return { ...lease, commit: (change) => lease.commit(change).then(() => void files.push(change.files.size)) };
  });
  onTestFinished(() => spy.mockRestore());
  let task: string;
  const chat = await (await openOn(await startModel(obedient), { instructions: () => task })).conversation('a');
  const writes = [];
  for (task of ['Be brief.', 'Be brief.', 'Be kind.'])
    writes.push(await chat.ask('Hello.').then(() => files.splice(0)));
  expect(writes).toEqual([
    [0, 1],
    [0, 0],
    [0, 1],
  ]);
});
