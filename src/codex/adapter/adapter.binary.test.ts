// What our code assumes of the real binary and no test of a feature shows. A new version of Codex may change any of it.
import { expect, onTestFinished, test, vi } from 'vitest';
import { adapterOn, runTurn, THREAD } from '../../../test/support/adapter.js';
import { startModel } from '../../../test/support/harness.js';
import { call, rawCall } from '../../testing/index.js';
import { writeCatalogue } from '../process/catalogue.js';
import { Child } from '../process/child.js';
import { MAX_INPUT_CHARS } from './wire.js';

test('every bundled model is offered our two tools, and no other', async () => {
  const model = await startModel(() => 'Hi.');
  const adapter = adapterOn(model.codex);
  const names = (await writeCatalogue(model.codex)).models.map(({ slug }) => slug);
  expect(names).toContain('gpt-5.5');
  for (const name of names) await runTurn(adapter, 'Go.', { ...THREAD, model: name });
  expect(model.requests.map(({ body, tools, instructions }) => [body.model, tools, instructions])).toEqual(
    names.map((name) => [name, ['call_ktool', 'message_user'], THREAD.instructions]),
  );
});

test('the calls that we expect Codex to answer by itself are exactly those that it does', async () => {
  const nested = (depth) => `{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
  const cases = {
    deepest: [rawCall('call_ktool', nested(127)), true],
    deeper: [rawCall('call_ktool', nested(128)), false],
    pair: [rawCall('call_ktool', '{"a":"\\ud83d\\ude00"}'), true],
    lone: [rawCall('call_ktool', '{"a":"\\ud83d"}'), false],
    usual: [rawCall('call_ktool', '{}', { namespace: 'functions' }), true],
    foreign: [rawCall('call_ktool', '{}', { namespace: 'other' }), false],
  };
  const model = await startModel(Object.values(cases).flatMap(([step]) => [step, 'Done.']));
  const adapter = adapterOn(model.codex);
  for (const [name, [, reachesUs]] of Object.entries(cases)) {
    const { call: made } = (await runTurn(adapter)).find(({ type }) => type === 'call');
    const hasOurAnswer = JSON.stringify(model.requests.at(-1).body).includes('Accepted.');
    expect([!made.rejection, hasOurAnswer], name).toEqual([reachesUs, reachesUs]);
  }
});

test('a start of exactly the most characters is taken', async () => {
  const model = await startModel(['Hi.'], { config: 'model_context_window = 800000' });
  await runTurn(adapterOn(model.codex), 'x'.repeat(MAX_INPUT_CHARS));
  expect(model.requests.map(({ text }) => text.length)).toEqual([MAX_INPUT_CHARS]);
});

test('processes that first use a home at the same moment all start', async () => {
  const { codex } = await startModel([]);
  const accounts = await Promise.all([1, 2, 3].map(() => adapterOn(codex).account()));
  expect(accounts.map(({ ready }) => ready)).toEqual([true, true, true]);
});

test('Codex exits by itself when its stdin closes in mid-call, so a host that is killed leaves none behind', async () => {
  const model = await startModel([call('a')]);
  const writes = vi.spyOn(Child.prototype, 'write');
  const turn = await (await adapterOn(model.codex).startThread(THREAD)).startTurn('Go.');
  const { call: held } = await turn.until(({ type }) => type === 'call');
  expect(await turn.holds([held])).toBe(true);
  const child = writes.mock.contexts.at(-1);
  const kills = vi.spyOn(child, 'kill').mockImplementation(() => {});
  onTestFinished(() => {
    vi.restoreAllMocks();
    if (kills.mock.calls.length > 0) child.kill();
  });
  await child.close();
  expect(await turn.until(() => false)).toMatchObject({ error: { code: 'closed' } });
});
