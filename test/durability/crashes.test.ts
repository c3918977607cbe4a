import { setImmediate } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.js';
import { readCheckpoint } from '../../src/state/index.js';
import { call, calls, pause } from '../../src/testing/index.js';
import { codexOf, startHost, survivors } from '../soak/processes.js';
import { audit, worker, workTools } from '../soak/work.js';
import { scratchFile, startCommand } from '../support/command.js';
import { deferred, eventOf, heldTool, openOn, outline, resultsOf, startModel, stateOf } from '../support/harness.js';

const UNKNOWN = { status: 'error', text: expect.stringContaining('outcome is unknown') };

/** A host in a process of its own. By default it has one conversation, `chat`, and sends `text` there. */
function hostOn(model, text?: string, plan = {}) {
  const host = startHost(model, { conversations: ['chat'], messages: text ? [{ text }] : [], ...plan });
  onTestFinished(() => host.kill());
  return host;
}

const stepIs = (name: string) => (report) => report.step === name;

/** Opens the data folder here, finishes the work and closes it. */
async function recover(model, reports) {
  const runtime = await openOn(model, { tools: workTools((step, details) => reports.push({ step, ...details })) });
  const chat = await runtime.conversation('chat');
  await chat.settled();
  const boxes = await chat.boxes();
  await runtime.close({ drainMs: 0 });
  return boxes;
}

describe('a host that is killed, and recovered twice, keeps one result for each call', () => {
  test.each([
    ['message stored', 1, 'ok'],
    ['call ready', 1, 'ok'],
    ['call stored', 1, 'ok'],
    ['tool started', 1, 'error'],
    ['result ready', 1, 'error'],
    ['result stored', 1, 'ok'],
    ['flush stored', 1, 'ok'],
    ['steer accepted', 1, 'ok'],
    ['call acknowledged', 1, 'ok'],
    ['answer stored', 1, 'ok'],
  ])('killed at "%s", the tool runs %i times and its result is %s', async (dieAt, runs, status) => {
    const model = await startModel(worker);
    const host = hostOn(model, 'job once:0', { dieAt });
    expect(await host.ended).toBe('SIGKILL');

    const { reports } = host;
    const boxes = await recover(model, reports);
    expect(audit('chat', boxes, reports)).toEqual([]);
    expect(resultsOf(boxes)).toMatchObject([{ status }]);
    expect(reports.filter(stepIs('tool started'))).toHaveLength(runs);
    expect(model.requests.at(-1).boxes.filter(({ type }) => type === 'Tool Result')).toHaveLength(1);

    const requests = model.requests.length;
    expect(await recover(model, reports)).toEqual(boxes);
    expect(model.requests).toHaveLength(requests);
    expect(await survivors(host.children())).toEqual([]);
  });
});

test('a summary that was asked for is made by resumeAll after a SIGKILL, and no turn follows it', async () => {
  const asked = deferred();
  const neverAnswer = () => {
    asked.resolve();
    return pause(deferred().promise);
  };
  const model = await startModel(['Hello.', neverAnswer, 'SUMMARY']);
  const server = startCommand(model, ['serve', '--port', '0'], { env: { MEANWHILE_TOKEN: 'operator' } });
  const client = connect({ url: (await server.printed(/http:\S+/))[0], token: 'operator' });
  const remote = await client.conversation('chat');
  await remote.ask('Hi.');
  await remote.compact();
  await asked.promise;
  await client.close();
  server.child.kill('SIGKILL');
  await server.done;

  const runtime = await openOn(model);
  expect(await runtime.resumeAll()).toHaveLength(1);
  const chat = await runtime.conversation('chat');
  await chat.settled();
  expect((await chat.boxes()).flatMap((box) => readCheckpoint(box) ?? [])).toEqual([
    { summary: 'SUMMARY', through: 2 },
  ]);
  expect(model.requests.map(({ purpose }) => purpose)).toEqual(['turn', 'checkpoint', 'checkpoint']);
});

test('a live host keeps its conversation and no other; once it is killed, resumeAll takes over by itself', async () => {
  const model = await startModel(worker);
  const host = hostOn(model, 'job once:600000 again:600000');
  await host.reported(stepIs('wait stored'));
  const [once, again] = [heldTool('once'), heldTool('again', { rerun: true })];
  const runtime = await openOn(model, { tools: [once.tool, again.tool] });
  const chat = await runtime.conversation('chat');
  expect(await runtime.resumeAll()).toEqual([]);
  expect(await runtime.describe('chat')).toMatchObject({ paused: false, status: { state: 'waiting' } });
  expect(await (await runtime.conversation('other')).ask('Hello.')).toBe('I have read through box 1.');

  await host.kill();
  await again.started;
  again.finish('second time');
  await chat.settled();
  expect(resultsOf(await chat.boxes())).toMatchObject([UNKNOWN, { status: 'ok', text: 'second time' }]);
  expect([once.runs.length, again.runs.length]).toEqual([0, 1]);
});

test('a rerun tool that kills its host runs again after three crashes, and the fourth stalls as a crash loop', async () => {
  const model = await startModel(({ results }) => (results.length > 0 ? 'It is fatal.' : calls([call('fatal')])));
  for (let crashes = 0; crashes < 4; crashes += 1) {
    const host = hostOn(model, 'Go.');
    expect(await host.ended).toBe('SIGKILL');
    expect(host.reports.at(-1)).toEqual({ step: 'fatal started' });
  }
  const fatal = heldTool('fatal', { rerun: true });
  const chat = await (await openOn(model, { tools: [fatal.tool] })).conversation('chat');
  await expect(chat.settled()).rejects.toMatchObject({ code: 'crash_loop' });
  await chat.close({ drainMs: 0 });
  await expect(chat.settled()).rejects.toMatchObject({ code: 'crash_loop' });
  expect(resultsOf(await chat.boxes())).toMatchObject([UNKNOWN]);

  await chat.retry();
  await chat.settled();
  expect(outline(await chat.boxes()).at(-1)).toBe('Agent Response: It is fatal.');
  expect(fatal.runs).toEqual([]);
});

test('a clean close is no crash, however often it comes, and leaves no Codex', async () => {
  const model = await startModel(worker);
  let running = deferred();
  const run = (_input, { signal }) => {
    running.resolve();
    return new Promise((resolve) => signal.addEventListener('abort', resolve));
  };
  const runtime = await openOn(model, { tools: [heldTool('again', { rerun: true, run }).tool] });
  const chat = await runtime.conversation('chat');
  await chat.send('job again:0');
  await stateOf(chat, 'waiting');
  for (let closes = 0; closes < 6; closes += 1) {
    await chat.close({ drainMs: 0 });
    running = deferred();
    await runtime.resumeAll();
    await running.promise;
  }
  expect(chat.status()).toMatchObject({ state: 'waiting', calls: [{ name: 'again' }] });
  expect(codexOf(process.pid)).toHaveLength(1);
  await runtime.close({ drainMs: 0 });
  expect(codexOf(process.pid)).toEqual([]);
});

test('a call that is denied just as its conversation closes does not run', async () => {
  const model = await startModel([calls([call('once')], { wait: 'none' }), pause(deferred().promise), 'Denied.']);
  const once = heldTool('once', { approval: true });
  const chat = await (await openOn(model, { tools: [once.tool] })).conversation('chat');
  await chat.send('job once:0');
  const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
  await model.request(({ boxes }) => boxes.length > 1);
  // The close comes while the denial is being written, and needs a write of its own to end the turn.
  const closing = setImmediate().then(() => chat.close({ drainMs: 0 }));
  await Promise.all([chat.decide(callId, false), closing]);
  await chat.settled();
  expect(resultsOf(await chat.boxes())).toMatchObject([{ text: expect.stringContaining('denied') }]);
  expect(once.runs).toEqual([]);
});

test('when Codex is killed mid-turn, every conversation goes on and no tool notices', async () => {
  const killed = deferred();
  const model = await startModel(({ boxes, results }) => {
    if (results.length > 0) return `Got ${results[0].text}.`;
    return boxes.length === 1 ? calls([call('slow')], { wait: 'none' }) : [pause(killed.promise), 'Waiting.'];
  });
  const slow = heldTool('slow');
  const runtime = await openOn(model, { tools: [slow.tool] });
  const chats = await Promise.all(['a', 'b', 'c'].map((id) => runtime.conversation(id)));
  for (const chat of chats) {
    await chat.send(chat.id);
    await model.request(({ boxes }) => boxes[0].contents === chat.id && boxes.length > 1);
  }

  const [codex] = codexOf(process.pid);
  process.kill(codex, 'SIGKILL');
  killed.resolve();
  await Promise.all(chats.map((chat) => stateOf(chat, 'waiting')));
  expect(slow.runs.map(({ context }) => context.signal.aborted)).toEqual([false, false, false]);
  slow.finish('it');
  for (const chat of chats) {
    await chat.settled();
    expect(outline(await chat.boxes()).filter((line) => line !== 'Agent Response: ')).toEqual([
      `User Message: ${chat.id}`,
      'Tool Call: slow {}',
      'Agent Response: Waiting.',
      'Tool Result: ok it',
      'Agent Response: Got it.',
    ]);
  }
  expect(await survivors([codex])).toEqual([]);
});

test('a call that the disk refuses never runs, stops only its conversation, and loses nothing', async () => {
  let oversized = true;
  const model = await startModel((request) => {
    if (!oversized) return worker(request);
    oversized = false;
    return calls([call('once', { job: 'x'.repeat(5 * 2 ** 20), ms: 0 })]);
  });
  const host = hostOn(model, 'job once:0', { conversations: ['a', 'b'], fileBlocks: 16_384 });
  expect(await host.ended).toBe(0);
  const [refusal, ...others] = host.reports.filter(stepIs('refused'));
  expect(refusal).toMatchObject({ code: 'store_failed', message: expect.stringContaining('free space') });
  expect(others).toEqual([]);
  expect(host.reports.filter(stepIs('tool started'))).toHaveLength(1);

  const runtime = await openOn(model, { tools: workTools(() => {}) });
  expect(outline(await runtime.read(refusal.id))).toEqual(['User Message: job once:0']);
  for (const id of ['a', 'b']) {
    await (await runtime.conversation(id)).settled();
    expect(resultsOf(await runtime.read(id))).toMatchObject([{ status: 'ok' }]);
  }
});

test.each([
  ['Ctrl+C', ['SIGINT'], 130],
  ['a second signal', ['SIGHUP', 'SIGTERM'], 143],
] as const)('%s aborts the tools, ends Codex and leaves the work to be resumed', async (_name, signals, code) => {
  const model = await startModel(worker);
  const tools = await scratchFile(
    model,
    'tools.mjs',
    `const run = (input, { signal }) => new Promise(() => signal.onabort = () => console.error('cleaned up'));
     export default [{ name: 'again', description: '', input: { type: 'object' }, rerun: true, run }];`,
  );
  const command = startCommand(model, ['run', 'job again:0 wait:none', '--conversation', 'chat', '--tools', tools]);
  await command.printed(/read through box/);
  const codex = codexOf(command.child.pid);
  expect(codex).toHaveLength(1);
  for (const signal of signals) command.child.kill(signal);
  expect(await command.done).toMatchObject({ code, stderr: expect.stringMatching(/cleaned up.*To resume/s) });
  expect(await survivors(codex)).toEqual([]);

  const reports = [];
  const boxes = await recover(model, reports);
  expect(audit('chat', boxes, reports)).toEqual([]);
  expect(resultsOf(boxes)).toMatchObject([{ status: 'ok' }]);
});
