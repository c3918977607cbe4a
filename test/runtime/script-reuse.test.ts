import { expect, test } from 'vitest';
import { standardTools } from '../../src/tools/index.js';
import { deferred, heldTool, setUp, stateOf } from '../support/harness.js';
import { connect, own } from '../support/mcp.js';
import {
  callMessage,
  callsThat,
  noted,
  returnedIn,
  reuseIn,
  runScript,
  scriptMessage,
  scriptWriter,
} from '../support/scripts.js';
import { inWorkspace } from '../support/tools.js';

const inputsOf = ({ runs }) => runs.map(({ input }) => input);
const keysOf = ({ runs }) => runs.map(({ context }) => context.idempotencyKey);

test('a mended script repeats no call that succeeded, asks for no approval again, and keeps the seed and the clock', async () => {
  const refund = noted('refund', ({ id }) => `refunded ${id}`, { approval: ({ id }) => id === 1 });
  const { chat } = await setUp(scriptWriter, { tools: [refund.tool] });
  const first = `for (const id of [1, 2, 2]) await tools.refund({ id, ref: Math.random() * (id - 2), at: id === 1 && Date.now() });
    await tools.refund({ id: 9 }); await tools.refund({ id: 3, at: Date.now() }); oops()`;
  const failure = runScript(chat, first);
  await chat.decide((await callsThat(chat, ({ approval }) => approval))[0].callId, true);
  const reuse = reuseIn(await failure);

  const mended = `const all = [];
    for (const id of [1, 2, 2, 2]) all.push(await tools.refund({ at: id === 1 && Date.now(), ref: Math.random() * (id - 2), id }));
    return all`;
  const answer = await runScript(chat, mended, reuse);
  expect(returnedIn(answer)).toEqual(['refunded 1', 'refunded 2', 'refunded 2', 'refunded 2']);
  expect(answer).toMatch(
    /3 reused, 1 done.\nThese succeeded earlier, and no call here matched them:\n- refund {"id":9}\n- refund {"id":3,/,
  );
  expect(inputsOf(refund).map(({ id }) => id)).toEqual([1, 2, 2, 9, 3, 2]);
  expect(new Set(keysOf(refund)).size).toBe(6);
});

test('a success is kept through a mend that fails early, and when the model names the first script again', async () => {
  const pay = noted('pay');
  const { chat } = await setUp(scriptWriter, { tools: [pay.tool] });
  const upTo = (n) => `for (let id = 1; id <= ${n}; id++) await tools.pay({ id }); throw 0`;
  const first = reuseIn(await runScript(chat, upTo(2)));
  const second = reuseIn(await runScript(chat, 'a typo', first));
  await runScript(chat, upTo(3), second);
  expect(await runScript(chat, upTo(4), first)).toContain('3 reused, 1 done');
  expect(inputsOf(pay)).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }, { id: 4 }]);
});

test('a fresh call runs with a key of its own, and a call that had failed runs again with its old key', async () => {
  const [look, flaky] = [noted('look'), noted('flaky', () => Promise.reject(new Error('Down.')))];
  const { chat } = await setUp(scriptWriter, { tools: [look.tool, flaky.tool] });
  const reuse = reuseIn(
    await runScript(chat, 'await tools.look({}); await tools.flaky({}).catch(() => tools.flaky({}))'),
  );
  await runScript(chat, 'await tools.look({}, { fresh: true }); await tools.flaky({})', reuse);
  expect(new Set(keysOf(look)).size).toBe(2);
  const [one, two, three] = keysOf(flaky);
  expect([two === one, three === one]).toEqual([false, true]);
});

test('a mended script does not wait again for a timer that it had got past', async () => {
  const [step, hang] = [noted('step'), heldTool('hang')];
  const { chat } = await setUp(scriptWriter, { tools: [step.tool, hang.tool] });
  const code = 'await sleep(1e9); await tools.step({}); await sleep(2e9); throw 0';
  const failure = runScript(chat, code);
  const fire = async (ms) => {
    const [timer] = await callsThat(chat, ({ deferred, calledAt }) => Math.abs(deferred?.dueAt - calledAt - ms) < 1000);
    await chat.resolve(timer.callId, { result: undefined });
  };
  await fire(1e9);
  await fire(2e9);
  const second = runScript(chat, code, reuseIn(await failure));
  await fire(2e9);
  expect(await second).toContain('1 reused');
});

test('a call in doubt is not repeated by its script or by one that reuses it, but the model can repeat it', async () => {
  const charge = heldTool('charge', { timeoutMs: 1 });
  const { chat } = await setUp(scriptWriter, { tools: [charge.tool] });
  const retrying = `for (const input of [{ a: 1, b: 2 }, { b: 2, a: 1 }]) await tools.charge(input).catch((error) => text(error.message));
    await tools.charge({ a: 1, b: 2 }, { fresh: true })`;
  const failure = await runScript(chat, retrying);
  expect(failure).toMatch(/cannot repeat it.*2 failed, 1 in doubt.\nIn doubt.*\n- charge {"a":1,"b":2}/s);
  const third = reuseIn(await runScript(chat, 'throw 0', reuseIn(failure)));
  expect(await runScript(chat, 'await tools.charge({ a: 1, b: 2 })', third)).toContain('cannot repeat it');
  expect(charge.runs).toHaveLength(1);
  await chat.ask(callMessage('charge', { a: 1, b: 2 }));
  expect(charge.runs).toHaveLength(2);
});

test('a rerun tool may be repeated while in doubt, with the same key, unless it had deferred', async () => {
  const safe = heldTool('safe', { timeoutMs: 1, rerun: true });
  const job = noted('job', (_input, { defer }) => defer({ timeoutMs: 0 }), { rerun: true });
  const { chat } = await setUp(scriptWriter, { tools: [safe.tool, job.tool] });
  await runScript(
    chat,
    'for (const name of ["safe", "job"]) for (let i = 0; i < 3; i++) await tools[name]({}).catch(() => {})',
  );
  expect([safe.runs.length, new Set(keysOf(safe)).size, job.runs.length]).toEqual([3, 1, 1]);
});

test('a deferred call that outlived its script is not made again, and is reused once it has succeeded', async () => {
  const [job, gate] = [noted('job', (_input, { defer }) => defer()), heldTool('gate')];
  const { chat, model } = await setUp(scriptWriter, { tools: [job.tool, gate.tool] });
  await chat.send(scriptMessage('tools.job({}); await tools.gate({}); throw 0'));
  const [open] = await callsThat(chat, ({ deferred }) => deferred);
  gate.finish('');
  await model.request(({ results }) => results.length > 0);
  await stateOf(chat, 'waiting');
  await chat.send(scriptMessage('return tools.job({})', 3));
  await model.request(({ results }) => results[0]?.text.includes('that is still open'));
  await chat.resolve(open.callId, { result: { paid: true } });
  await chat.settled();
  expect(returnedIn(await runScript(chat, 'return tools.job({})', 3))).toEqual({ paid: true });
  expect(job.runs).toHaveLength(1);
});

test('a reuse of the wrong box, or of a script that is still running, says what to change', async () => {
  const slow = heldTool('slow');
  const { chat, model } = await setUp(scriptWriter, { tools: [slow.tool] });
  await chat.send(scriptMessage('await tools.slow({})'));
  await slow.started;
  for (const [reuse, problem] of [
    [1, 'box 1 is not the Tool Call of a script'],
    [5, 'box 5 is not the Tool Call of a script'],
    [999, 'box 999 is not the Tool Call of a script'],
    [3, 'the script of box 3 is still running'],
  ]) {
    await chat.send(scriptMessage('await tools.slow({})', reuse));
    await model.request(({ results }) => results[0]?.text.includes(problem));
  }
  expect(slow.runs).toHaveLength(1);
});

test('a mended script gets its results in the old order, so it wins the same races and draws the same numbers', async () => {
  const second = deferred();
  const get = noted('get', ({ id }) => (id === 1 ? second.promise : undefined));
  const pay = noted('pay', ({ id }) => id === 2 && second.resolve());
  const [flaky, backup] = [noted('flaky', () => Promise.reject(new Error('Down.'))), noted('backup')];
  const slow = heldTool('slow');
  const { chat } = await setUp(scriptWriter, { tools: [get, pay, flaky, backup, slow].map(({ tool }) => tool) });
  const code = `if (await Promise.race([tools.get({ id: 0 }), sleep(1e9).then(() => 'late')])) await tools.backup({});
    await tools.slow({});
    await Promise.all([1, 2].map(async (id) => {
      await tools.get({ id });
      await tools.pay({ id, ref: Math.random(), at: Date.now() });
    }));
    await tools.flaky({}).catch(() => {});
    await tools.pay({ id: 3, at: Date.now() });`;
  const failure = runScript(chat, `${code} oops()`);
  await slow.started;
  // The timeout fires after it has lost its race.
  await chat.resolve((await callsThat(chat, ({ timer }) => timer))[0].callId, { result: undefined });
  slow.finish('');
  expect(await runScript(chat, code, reuseIn(await failure))).toMatch(/: 7 reused, 1 failed\.$/);
  expect([inputsOf(pay).map(({ id }) => id), backup.runs.length, flaky.runs.length]).toEqual([[2, 1, 3], 0, 2]);
});

test('a timer is not skipped while it races a call that really runs', async () => {
  const step = noted('step');
  const { chat } = await setUp(scriptWriter, { tools: [step.tool] });
  const failure = runScript(chat, 'await sleep(1e9); await tools.step({ n: 1 }); oops()');
  await chat.resolve((await callsThat(chat, ({ timer }) => timer))[0].callId, { result: undefined });
  const mended = 'return Promise.race([sleep(1e9), tools.step({ n: 2 })])';
  expect(returnedIn(await runScript(chat, mended, reuseIn(await failure)))).toEqual({ n: 2 });
});

test('a lost MCP server, a command that timed out and a result that was dropped leave their calls in doubt', async () => {
  const { workspace, home } = await inWorkspace();
  const huge = noted('huge', () => 'x'.repeat(5000));
  const tools = [huge.tool, (await connect(own)).source, ...standardTools({ workspace, codex: { home } })];
  const { chat } = await setUp(scriptWriter, { tools, limits: { resultChars: 4000 } });
  const code = `const twice = async (make) => [await make().catch((e) => e.ending), await make().catch((e) => e.message.includes('cannot repeat'))];
    return Promise.all([() => tools.s__die({}), () => tools.shell({ command: 'sleep 60', timeout_seconds: 0.1 }), () => tools.huge({})].map(twice))`;
  const answer = await runScript(chat, code);
  expect(returnedIn(answer)).toEqual([
    ['unknown', true],
    ['timed_out', true],
    ['failed', true],
  ]);
  expect(answer).toContain('3 in doubt');
});
