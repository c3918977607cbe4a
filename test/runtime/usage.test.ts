import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres } from '../../src/postgres.js';
import { inspect } from '../../src/runtime/transfer/inspect.js';
import { rescue } from '../../src/runtime/transfer/rescue.js';
import { openStore } from '../../src/store/setting.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { call, calls, fail, pause, say, usage } from '../../src/testing/index.js';
import { sumUsage } from '../../src/view/usage.js';
import { serveScopes } from '../clients/tenant-support.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { runCommand } from '../support/command.js';
import { deferred, eventOf, openOn, startModel } from '../support/harness.js';
import { onEachStore } from '../support/places.js';

const [ACME, RIVAL] = [{ tenant: 'acme' }, { tenant: 'rival' }];
const code = (expected) => ({ code: expected });

/** Answers a number by reporting that many input tokens. */
const priced = ({ message }) => [usage(Number(message)), 'Done.'];

async function spend(runtime, id, tokens, context = {}) {
  await (await runtime.conversation(id, { context })).ask(`${tokens}`);
}

onEachStore((newPlace, kind) => {
  test('the ledger has sub-agents, failed turns and checkpoints, outlives a delete, and ignores copies', async () => {
    const place = await newPlace(({ message, purpose }) => {
      if (message === 'Go.') return [usage(1000, { cached: 300 }), calls([call('helper', { task: 'Help.' })])];
      if (message?.includes('Help.')) return [usage(200, { output: 7, reasoning: 40, cacheWrite: 5 }), 'Helped.'];
      return purpose === 'checkpoint' ? [usage(30), 'A summary.'] : fail('invalidPrompt');
    });
    const helper = agent({ name: 'helper', description: 'Helps.', model: 'gpt-5.5' });
    const runtime = await place.open({ agents: [agent({ name: 'lead', tools: [subagent(helper)] })] });
    const chat = await runtime.conversation('a secret', { context: { ...ACME, note: 'a secret' } });
    await expect(chat.ask('Go.')).rejects.toMatchObject(code('provider_refused'));
    expect(await runtime.usage()).toMatchObject({ inputTokens: 1200, cachedInputTokens: 300, reasoningTokens: 40 });
    await chat.compact();
    await expect.poll(() => chat.status().usage.inputTokens, { timeout: 9000 }).toBe(1030);
    // The model is asked again after the summary. A delete that cut that response off would add its estimate.
    await expect(chat.settled()).rejects.toMatchObject(code('provider_refused'));

    const [own, child] = [chat.status(), (await runtime.list({ parent: chat.id }))[0].status];
    const expected = { ...sumUsage(own.usage, child.usage), byModel: { ...own.usageByModel, ...child.usageByModel } };
    expect(expected.inputTokens).toBe(1230);
    expect(child.usage.outputTokens).toBe(47);
    expect(Object.keys(expected.byModel)).toHaveLength(2);
    await runtime.fork(chat.id, 'fork');
    await runtime.import('import', runtime.export(chat.id));
    await runtime.delete(chat.id);
    expect(await runtime.usage({ context: ACME })).toEqual(expected);
    const rows = [await place.sql('SELECT * FROM usage_entries'), await place.sql('SELECT * FROM usage_tags')];
    expect(JSON.stringify(rows)).not.toMatch(/secret|acme|tenant/);
  });

  test('tokens stay with the context that they were used under, and a delete in mid-response is billed', async () => {
    const stuck = [say('So', { finished: false }), pause(new Promise(() => {}))];
    const runtime = await (await newPlace((request) => (request.message === 'Go.' ? stuck : priced(request)))).open();
    await spend(runtime, 'a', 100, ACME);
    const chat = await runtime.conversation('a');
    await chat.update({ context: RIVAL });
    await chat.send('Go.');
    await eventOf(chat, ({ type }) => type === 'delta');
    await runtime.delete('a');
    expect((await runtime.usage({ context: ACME })).inputTokens).toBe(100);
    expect((await runtime.usage({ context: RIVAL })).inputTokens).toBeGreaterThan(100);
  });

  test('a damaged entry is an error and not a wrong bill; doctor finds it, and a salvage keeps the others', async () => {
    const place = await newPlace(priced);
    const runtime = await place.open();
    await spend(runtime, 'a', 100, ACME);
    await spend(runtime, 'a', 20);
    await spend(runtime, 'b', 3, RIVAL);
    const from = await (kind === 'sqlite' ? SqliteStore.open(place.model.data) : openStore(postgres(place.url)));
    const to = await SqliteStore.open(join(place.model.data, 'salvaged'));
    onTestFinished(() => Promise.all([from.close(), to.close()]));
    expect((await inspect(from)).storeDamage).toBeUndefined();

    await place.sql('UPDATE usage_entries SET input = 21 WHERE input = 20');
    await expect(runtime.usage({ context: ACME })).rejects.toMatchObject(code('store_damaged'));
    expect((await runtime.usage({ context: RIVAL })).inputTokens).toBe(3);
    expect((await inspect(from)).storeDamage.message).toContain('usage ledger');
    expect(await rescue(from, to)).toMatchObject({ copied: 2, lostUsage: true });
    expect((await to.usage.sum({ context: ACME, from: 0, to: 8e15 })).inputTokens).toBe(100);
  });
});

test("a month's edge falls on the millisecond in any time zone, in the library, the client and the command", async () => {
  const model = await startModel(priced);
  const june = Date.parse('2031-06-01T00:00:00+05:45');
  const clock = manualClock(june - 1);
  const { runtime } = await openWithClock(model, clock);
  await spend(runtime, 'a', 1000, ACME);
  clock.pass(1);
  await spend(runtime, 'a', 200);
  await spend(runtime, 'b', 30, RIVAL);
  const { client } = serveScopes(runtime, { operator: { context: {} } });
  for (const api of [runtime, client({ token: 'operator' })]) {
    const tokens = async (options) => (await api.usage({ context: ACME, ...options })).inputTokens;
    const timeZone = 'Asia/Kathmandu';
    expect(await tokens({ from: '2031-05-01', to: '2031-06-01', timeZone })).toBe(1000);
    expect(await tokens({ from: '2031-06-01', to: '2031-07-01', timeZone })).toBe(200);
    expect(await tokens({ from: '2031-05-01', to: '2031-06-01' })).toBe(1200);
    for (const from of [june, new Date(june), '2031-06-01T00:00:00+05:45']) expect(await tokens({ from })).toBe(200);
    const bad = [
      { from: '2031-02-30' },
      { from: '2031-06-01T00:00:00' },
      { to: new Date(Number.NaN) },
      { from: 2, to: 1 },
      { timeZone: 'Mars/Olympus' },
      { context: { tenant: undefined } },
      { tenant: 'acme' },
    ];
    for (const options of bad) await expect(api.usage(options)).rejects.toMatchObject(code('invalid_argument'));
  }

  const flags = ['--month', '2031-06', '--time-zone', 'Asia/Kathmandu'];
  const [json, table] = await Promise.all([
    runCommand(model, ['usage', ...flags, '--context', JSON.stringify(ACME), '--json']),
    runCommand(model, ['usage', ...flags]),
  ]);
  expect(JSON.parse(json.stdout)).toEqual(await runtime.usage({ context: ACME, from: june }));
  expect(table.stdout).toMatch(/^Total +230 /m);
});

test('a summary that is stopped counts as an estimate, like any other response', async () => {
  const asked = deferred();
  const hang = () => pause(new Promise(() => asked.resolve()));
  const model = await startModel((request) => (request.message === '100' ? priced(request) : hang()));
  const runtime = await openOn(model);
  await spend(runtime, 'a', 100);
  const chat = await runtime.conversation('a');
  await chat.compact();
  await asked.promise;
  await chat.stop();
  expect(chat.status().usage.inputTokens).toBeGreaterThan(100);
  expect(await runtime.usage()).toMatchObject(chat.status().usage);
});

test("a scope gets its own usage, and none of another's", async () => {
  const runtime = await openOn(await startModel(priced));
  await spend(runtime, 'a', 100, { ...ACME, user: 'ann' });
  await spend(runtime, 'b', 20, ACME);
  await spend(runtime, 'c', 3, { ...RIVAL, user: 'ann' });
  const { client, request } = serveScopes(runtime, { acme: { context: ACME } });
  const tokens = async (context) => (await client({ token: 'acme' }).usage({ context })).inputTokens;
  expect(await Promise.all([undefined, {}, { user: 'ann' }, RIVAL].map(tokens))).toEqual([120, 120, 100, 0]);
  expect((await request('acme', 'GET', '/v1/usage?tenant=acme')).status).toBe(400);
});
