import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { readCallEnd } from '../../src/state/index.js';
import { serveScopes } from '../clients/tenant-support.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { eventOf, openOn, resultsOf, setUp, startModel } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { callMessage, callsThat, noted, returnedIn, scriptMessage, scriptWriter } from '../support/scripts.js';

const Refund = z.object({ id: z.string(), usd: z.int().max(1000) });
const ASKED = { id: 'a', usd: 900 };
const PART = { id: 'a', usd: 600 };
const DAY = 24 * 3_600_000;

const refundTool = (options = {}, run = undefined) =>
  noted('refund', run, { input: Refund, approval: true, ...options });
const approvalIn = (chat) => eventOf(chat, ({ type }) => type === 'approval');
const lastWords = async (chat) => chat.settled().then(async () => (await chat.boxes()).at(-1).contents);
const inputsOf = ({ runs }) => runs.map(({ input }) => input);

onEachStore((newPlace, kind) => {
  test('an edit is checked, stored, run and told to the model, also on a worker', async () => {
    const refund = refundTool({ remote: true, approval: ({ usd }, { context }) => usd > context.limit });
    const { open, url, model } = await newPlace(scriptWriter);
    const worker = url && (await startWorker({ store: postgres(url), tools: [refund.tool] }));
    onTestFinished(() => worker?.close({ drainMs: 0 }));
    const chat = await (await open({ tools: [refund.tool] })).conversation('chat', { context: { limit: 100 } });
    await chat.ask(callMessage('refund', { id: 'small', usd: 5 }));
    await chat.send(callMessage('refund', ASKED));
    const { callId } = await approvalIn(chat);
    for (const [options, cause] of [
      [{ input: { id: 'a', usd: 5000 } }, /still awaits a decision: usd: .*1000/],
      [{ input: { usd: 600 } }, /id: /],
      [{ input: { ...ASKED, uds: 600 } }, /takes no field "uds"/],
      [{ input: '{"id":"a","usd":9007199254740993}' }, /9007199254740993 would be rounded/],
      [{ input: '{"id":' }, /not a JSON object/],
      [{ input: [] }, /not a JSON object/],
      [{ input: PART, all: true }, /for one call/],
    ] as const) {
      const refusal = { code: 'invalid_argument', message: expect.stringMatching(cause) };
      await expect(chat.decide(callId, true, undefined, options)).rejects.toMatchObject(refusal);
    }
    await expect(chat.decide(callId, false, undefined, { input: PART })).rejects.toThrow('a denial takes no input');
    expect(await chat.decide(callId, true, 'Only a part.', { by: 'ada', input: PART })).toBe(true);
    await chat.settled();
    expect(inputsOf(refund)).toEqual([{ id: 'small', usd: 5 }, PART]);
    expect(model.requests.at(-1).text).toContain('asked for: {"id":"a","usd":600}\nThe approver says: Only a part.');
    expect(readCallEnd(resultsOf(await chat.boxes()).at(-1))).toMatchObject({
      input: JSON.stringify(PART),
      decision: { approved: true, reason: 'Only a part.', by: 'ada' },
    });
  });

  test.runIf(kind === 'postgres')('a worker that reads the input differently runs nothing', async () => {
    const [old, newer] = ['USD', 'EUR'].map((currency) =>
      refundTool({ remote: true, input: Refund.extend({ currency: z.string().default(currency) }) }),
    );
    const { open, url } = await newPlace(scriptWriter);
    const worker = await startWorker({ store: postgres(url), tools: [newer.tool] });
    onTestFinished(() => worker.close({ drainMs: 0 }));
    const chat = await (await open({ tools: [old.tool] })).conversation('chat');
    await chat.send(callMessage('refund', ASKED));
    await chat.decide((await approvalIn(chat)).callId, true);
    expect([await lastWords(chat), newer.runs]).toEqual([expect.stringContaining('reads the input differently'), []]);
  });
});

test("an edit of a script's call outlives its runtime, and the replay goes on from it", async () => {
  const model = await startModel(scriptWriter);
  const cutOff = refundTool({ rerun: true }, (_input, { signal }) => once(signal, 'abort'));
  const first = await openOn(model, { tools: [cutOff.tool] });
  const chat = await first.conversation('chat');
  await chat.send(
    scriptMessage(`return [await tools.refund(${JSON.stringify(ASKED)}), await tools.refund({ id: 'b', usd: 1 })]`),
  );
  await chat.decide((await approvalIn(chat)).callId, true, 'Only a part.', { input: PART });
  await expect.poll(() => cutOff.runs).toHaveLength(1);
  expect(chat.status().calls[1].approved.input).toBe(JSON.stringify(PART));
  await first.fork('chat', 'fork');
  await first.import('copy', first.export('chat'));
  for (const id of ['fork', 'copy'])
    expect(resultsOf(await first.read(id)).at(-1).text).toContain('ran as {"id":"a","usd":600}');
  await first.close({ drainMs: 0 });

  const refund = refundTool({ rerun: true });
  const second = await openOn(model, { tools: [refund.tool], limits: { parkMs: 0 } });
  const { callId } = await approvalIn(await second.conversation('chat'));
  await second.close();
  const again = await (await openOn(model, { tools: [refund.tool] })).conversation('chat');
  await again.decide(callId, true, 'Tell them.');
  const account = await lastWords(again);
  expect([returnedIn(account), inputsOf(refund)]).toEqual(Array(2).fill([PART, { id: 'b', usd: 1 }]));
  expect(account).toContain('ran as {"id":"a","usd":600}, because Only a part.');
  expect(account).toContain('refund {"id":"b","usd":1}, because Tell them.');
});

test("over HTTP, a sub-agent's task and its own call are edited at the root, and no digit is lost", async () => {
  const refund = refundTool({ input: z.object({ id: z.union([z.string(), z.number()]), usd: z.int() }) });
  const helper = { ...subagent(agent({ name: 'helper', tools: [refund.tool] })), approval: true };
  const { runtime } = await setUp(scriptWriter, { agents: [agent({ name: 'lead', tools: [helper] })] });
  const { client } = serveScopes(runtime, { ada: { context: {}, user: 'ada' } });
  const chat = await client({ token: 'ada' }).conversation('chat');
  await chat.send(callMessage('helper', { task: 'Do nothing.' }));
  const input = { task: callMessage('refund', ASKED) };
  await chat.decide((await approvalIn(chat)).callId, true, undefined, { input });
  const [{ callId, conversationId }] = await callsThat(chat, (call) => call.approval && call.conversationId);
  const edit = (input) => chat.decide(callId, true, undefined, { input });
  await expect(edit('{"id":9007199254740993,"usd":1}')).rejects.toThrow('9007199254740993 would be rounded');
  await edit(PART);
  await chat.settled();
  const editsIn = async (id) =>
    resultsOf(await runtime.read(id)).map((result) => JSON.parse(readCallEnd(result).input));
  expect([inputsOf(refund), await editsIn('chat'), await editsIn(conversationId)]).toEqual([[PART], [input], [PART]]);
});

test.each([[undefined], [PART]])(
  'a deploy that changes the parsed input makes the call ask again: edit %j',
  async (input) => {
    const model = await startModel(scriptWriter);
    const leadWith = ({ tool }) => ({
      agents: [agent({ name: 'lead', tools: [subagent(agent({ name: 'helper', tools: [tool] }))] })],
    });
    const first = await openOn(model, leadWith(refundTool()));
    await (await first.conversation('chat')).send(callMessage('helper', { task: callMessage('refund', ASKED) }));
    const { callId } = await approvalIn(await first.conversation('chat'));
    await first.close();

    const inCents = refundTool({ input: Refund.extend({ usd: z.int().transform((usd) => usd * 100) }) });
    const second = await openOn(model, leadWith(inCents));
    const chat = await second.conversation('chat');
    await chat.decide(callId, true, undefined, { input });
    const { usd } = input ?? ASKED;
    const again = await eventOf(chat, ({ repeat }) => repeat === 1);
    expect([again, inCents.runs]).toMatchObject([
      { callId, arguments: `{"id":"a","usd":${usd}}`, parsed: `{"id":"a","usd":${usd}00}` },
      [],
    ]);
    const client = serveScopes(second, { ada: { context: {} } }).client({ token: 'ada' });
    const { items } = await client.activityPage({ types: ['approval'] });
    const remote = await client.conversation('chat');
    const decided = [];
    for (const { repeat, parsed } of items)
      decided.push(parsed, await remote.decide(callId, true, undefined, { repeat }));
    expect(decided).toEqual([undefined, false, again.parsed, true]);
    await chat.settled();
    expect(inputsOf(inCents)).toEqual([{ id: 'a', usd: usd * 100 }]);
  },
);

test('a default that is new each time does not make the call ask again', async () => {
  const fresh = { key: z.string().default(randomUUID), at: z.number().default(Date.now) };
  const refund = refundTool({ input: Refund.extend(fresh) });
  const { chat } = await setUp(scriptWriter, { tools: [refund.tool] });
  await chat.send(callMessage('refund', ASKED));
  await chat.decide((await approvalIn(chat)).callId, true);
  await chat.settled();
  expect(inputsOf(refund)).toMatchObject([ASKED]);
});

test.each([
  ['its own deadline, while parked', 2 * DAY, true],
  ['30 days, if no process was running', undefined, false],
])('an undecided call is denied after %s', async (_when, approvalTimeoutMs, staysOpen) => {
  const refund = refundTool({ approvalTimeoutMs });
  const [model, clock] = [await startModel(scriptWriter), manualClock(Date.now())];
  const start = async () => (await openWithClock(model, clock, { tools: [refund.tool] })).runtime;
  let runtime = await start();
  await (await runtime.conversation('chat')).send(callMessage('refund', ASKED));
  const { callId, dueAt } = await approvalIn(await runtime.conversation('chat'));
  expect(dueAt).toBe(approvalTimeoutMs && clock.now() + approvalTimeoutMs);
  clock.pass((approvalTimeoutMs ?? 30 * DAY) - 60_000);
  expect(await runtime.list({ state: 'needsApproval' })).toHaveLength(1);
  if (staysOpen) await clock.skip(60_000);
  else {
    await runtime.close();
    clock.pass(60_000);
    runtime = await start();
    expect(await (await runtime.conversation('chat', { resume: false })).decide(callId, true)).toBe(false);
  }
  await expect
    .poll(async () => (await runtime.read('chat')).at(-1).contents)
    .toBe('Approval was denied, so nothing ran. Nobody decided before the deadline.');
  expect(refund.runs).toEqual([]);
});

test("history keeps a hook's edit of a sub-agent's task, and of a call that a crash interrupts", async () => {
  const model = await startModel(scriptWriter);
  const pay = noted('pay', (_input, { signal }) => once(signal, 'abort'));
  const wrapCall = ({ name, input }, next) =>
    next(name === 'pay' ? { ...input, usd: 5 } : { task: callMessage('pay', ASKED) });
  const helper = subagent(agent({ name: 'helper', tools: [pay.tool] }));
  const options = { agents: [agent({ name: 'lead', tools: [helper], wrapCall })] };
  const first = await openOn(model, options);
  await (await first.conversation('chat')).send(callMessage('helper', { task: 'Do nothing.' }));
  await expect.poll(() => pay.runs).toHaveLength(1);
  await first.close({ drainMs: 0 });
  const second = await openOn(model, options);
  await (await second.conversation('chat')).settled();
  const endIn = async (id) => readCallEnd(resultsOf(await second.read(id))[0]);
  expect([await endIn('chat'), await endIn(pay.runs[0].context.conversationId)]).toMatchObject([
    { ending: 'done', input: JSON.stringify({ task: callMessage('pay', ASKED) }) },
    { ending: 'unknown', input: '{"id":"a","usd":5}' },
  ]);
});

test('a call that was cut off does not run again with an input that a deploy has changed', async () => {
  const model = await startModel(scriptWriter);
  const cutOff = refundTool({ rerun: true }, (_input, { signal }) => once(signal, 'abort'));
  const first = await openOn(model, { tools: [cutOff.tool] });
  const chat = await first.conversation('chat');
  await chat.send(callMessage('refund', ASKED));
  await chat.decide((await approvalIn(chat)).callId, true);
  await expect.poll(() => cutOff.runs).toHaveLength(1);
  await first.close({ drainMs: 0 });

  const inCents = refundTool({ rerun: true, input: Refund.extend({ usd: z.int().transform((usd) => usd * 100) }) });
  const second = await openOn(model, { tools: [inCents.tool] });
  await (await second.conversation('chat')).settled();
  expect([readCallEnd(resultsOf(await second.read('chat'))[0]).ending, inCents.runs]).toEqual(['unknown', []]);
});
