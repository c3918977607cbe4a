import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { serveScopes } from '../clients/tenant-support.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { runCommand } from '../support/command.js';
import { deferred, openOn, resultsOf, startModel } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { callMessage, callsThat, noted, returnedIn, runScript, scriptWriter } from '../support/scripts.js';

const code = (expected) => ({ code: expected });
const failureOf = (promise) => promise.then(undefined, ({ code, message }) => ({ code, message }));

/** The tool `pay`, which defers under the key in its input, and then calls `started`. */
function paying(started = (_job): unknown => undefined, options = {}) {
  return noted('pay', async ({ key }, { defer }) => started({ key, ...(await defer({ key })) }), options);
}

async function pay(runtime, id, key, context = {}) {
  const chat = await runtime.conversation(id, { context });
  await chat.send(callMessage('pay', { key }));
  await callsThat(chat, (call) => call.deferred);
  return chat;
}

async function resultsIn(chat) {
  await chat.settled();
  return resultsOf(await chat.boxes()).map(({ text }) => text);
}

onEachStore((newPlace, kind) => {
  test('a key names one open call in the store, ends it once from any process, and is not copied', async () => {
    const place = await newPlace(scriptWriter);
    const tools = [paying().tool];
    const [first, second] = [await place.open({ tools }), await place.open({ tools })];
    const chat = await pay(first, 'a', 'order 7');
    await first.fork('a', 'fork');
    await first.import('import', first.export('a'));
    const other = await first.conversation('b');
    expect(await other.ask(callMessage('pay', { key: 'order 7' }))).toContain(
      'Another open call has the key "order 7"',
    );
    expect(await other.ask(callMessage('pay', { key: '' }))).toContain('expected 1 to 255 characters');

    const deliveries = await Promise.all([first, second].map((each) => each.resolve('order 7', { result: 'paid' })));
    expect(deliveries.sort()).toEqual([false, true]);
    expect(await resultsIn(chat)).toEqual(['paid']);
    expect(await second.resolve('order 7', { error: 'late' })).toBe(false);

    await pay(first, 'fork', 'order 7');
    await first.delete('fork');
    await expect(first.resolve('order 7', { result: 1 })).rejects.toMatchObject(code('not_found'));
    await expect(first.resolve(undefined, { result: 1 })).rejects.toMatchObject(code('invalid_argument'));
  });

  test("a key or a token ends a sub-agent's script's call before its tool has returned, also on a worker", async () => {
    const place = await newPlace((request) =>
      scriptWriter({ ...request, message: request.message?.slice(Math.max(0, request.message.indexOf('{'))) }),
    );
    const resolved = [];
    const webhook = async ({ key, token }) => resolved.push(await runtime.resolve(key ?? token, { result: { key } }));
    const helper = agent({ name: 'helper', description: 'Pays.', tools: [paying(webhook, { remote: true }).tool] });
    const agents = [agent({ name: 'lead', tools: [subagent(helper)] })];
    const runtime = await place.open({ agents });
    if (kind === 'postgres') {
      const worker = await startWorker({ store: postgres(place.url), agents });
      onTestFinished(() => worker.close());
    }
    const task = JSON.stringify({ code: "return [await tools.pay({ key: 'k' }), await tools.pay({})];" });
    const answer = await (await runtime.conversation('a')).ask(callMessage('helper', { task }));
    expect(returnedIn(answer)).toEqual([{ key: 'k' }, {}]);
    await expect.poll(() => resolved).toEqual([true, true]);
  });

  test('a rerun keeps its key, and a second call of the same script cannot take it', async () => {
    const place = await newPlace(scriptWriter);
    const [cutOff, rerun] = [deferred(), deferred()];
    const hanging = paying((job) => new Promise(() => cutOff.resolve(job)), { rerun: true });
    const first = await place.open({ tools: [hanging.tool] });
    await pay(first, 'a', 'k');
    const { token } = await cutOff.promise;
    await first.close({ drainMs: 0 });

    const second = await place.open({ tools: [paying(rerun.resolve, { rerun: true }).tool] });
    const chat = await second.conversation('a');
    await rerun.promise;
    expect([await second.resolve(token, { result: 'paid' }), await second.resolve('k', { result: 1 })]).toEqual([
      true,
      false,
    ]);
    expect(await resultsIn(chat)).toEqual(['paid']);

    const race = "return Promise.race([1, 2].map(() => tools.pay({ key: 'k' }))).catch((error) => error.message);";
    expect(await runScript(chat, race)).toContain('Another open call has the key "k"');
  });

  test("over HTTP, another tenant's key is like one that nobody has, and a scope needs its right", async () => {
    const runtime = await (await newPlace(scriptWriter)).open({ tools: [paying().tool] });
    const [acme, rival] = [{ tenant: 'acme' }, { tenant: 'rival' }];
    const { client, request } = serveScopes(runtime, {
      acme: { context: acme, can: ['resolve'] },
      clerk: { context: acme },
      rival: { context: rival, can: ['resolve'] },
      visitor: { context: rival },
      operator: { context: {} },
    });
    const chat = await pay(runtime, 'a', 'k', acme);
    const resolve = (token, key) => client({ token }).resolve(key, { result: 'paid' });
    for (const token of ['rival', 'visitor']) {
      const unknown = await failureOf(resolve(token, 'none'));
      expect(unknown).toMatchObject(code('not_found'));
      expect(await failureOf(resolve(token, 'k'))).toEqual(unknown);
    }
    expect(await failureOf(resolve('clerk', 'k'))).toMatchObject(code('forbidden'));
    // A key is no secret, so it does not work as the call's token.
    expect((await request('k', 'POST', 'a/calls/1/result', { result: 1 })).status).toBe(401);
    const noTenant = { context: { tenant: undefined } };
    const operator = client({ token: 'operator' });
    await expect(operator.resolve('k', { result: 1 }, noTenant)).rejects.toMatchObject(code('invalid_argument'));
    const aimed = { cron: '0 7 * * *', message: 'Hi.', conversation: 'a', ...noTenant };
    await expect(operator.schedule('aimed', aimed)).rejects.toMatchObject(code('invalid_argument'));
    expect([await resolve('acme', 'k'), await resolve('acme', 'k')]).toEqual([true, false]);
    expect(await resultsIn(chat)).toEqual(['paid']);

    // Each tenant has keys of its own, and a result never goes to a call that may be another tenant's.
    const rivals = await pay(runtime, 'r', 'k', rival);
    expect(await resolve('acme', 'k')).toBe(false);
    await expect(runtime.resolve('k', { result: 'late' })).rejects.toMatchObject(code('key_conflict'));
    await expect(client({ token: 'acme' }).resolve('k', { result: 1 }, { context: rival })).rejects.toMatchObject(
      code('invalid_argument'),
    );
    await chat.update({ context: { ...acme, plan: 'large' } });
    await pay(runtime, 'a', 'k');
    expect([
      await client({ token: 'operator' }).resolve('k', { result: 'theirs' }, { context: rival }),
      await resolve('acme', 'k'),
    ]).toEqual([true, true]);
    expect([await resultsIn(rivals), await resultsIn(chat)]).toEqual([['theirs'], ['paid', 'paid']]);

    // Two conversations that have used one key can come to have one context, which then cannot tell their calls apart.
    await chat.update({ context: { ...acme, plan: 'small' } });
    const later = await pay(runtime, 'b', 'k', { ...acme, plan: 'small' });
    expect([await resolve('acme', 'k'), await resolve('acme', 'k'), await resultsIn(later)]).toEqual([
      true,
      false,
      ['paid'],
    ]);
    await expect(resolve('acme', 'key k')).rejects.toMatchObject(code('not_found'));
  });
});

test('the command ends a call by its key, once', async () => {
  const model = await startModel(scriptWriter);
  const runtime = await openOn(model, { tools: [paying().tool] });
  await pay(runtime, 'a', 'order 7');
  await runtime.close();
  const resolve = (...words) => runCommand(model, ['resolve', '--key', 'order 7', ...words]);
  const [paid, misused] = await Promise.all([resolve('paid'), resolve('a', '1', 'paid')]);
  expect(paid).toMatchObject({ code: 0, stdout: 'paid\n' });
  expect(misused).toMatchObject({ code: 2, stderr: expect.stringContaining('or by --key') });
  expect(await resolve('again')).toMatchObject({ code: 1, stderr: expect.stringContaining('has already ended') });
});

test('a key that the store refuses to write holds its call up, and does not fail it', async () => {
  const model = await startModel(scriptWriter);
  const clock = manualClock(Date.now());
  const { runtime } = await openWithClock(model, clock, { tools: [paying().tool] });
  const chat = await runtime.conversation('a');
  const db = new Database(join(model.data, 'meanwhile.db'));
  onTestFinished(() => void db.close());
  db.exec("CREATE TRIGGER refuse BEFORE INSERT ON call_keys BEGIN SELECT RAISE(ABORT, 'disk full'); END");
  await chat.send(callMessage('pay', { key: 'k' }));
  await clock.waitsFor(500);
  expect(chat.status().calls[0].deferred).toBeUndefined();
  db.exec('DROP TRIGGER refuse');
  clock.pass(500);
  await callsThat(chat, (call) => call.deferred);
  expect(await runtime.resolve('k', { result: 'paid' })).toBe(true);
});
