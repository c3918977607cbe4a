import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { readCallEnd } from '../../src/boxes/call-end.js';
import { tool } from '../../src/index.js';
import { call, calls } from '../../src/testing/index.js';
import { runCommand, scratchFile, startCommand } from '../support/command.js';
import { eventOf, heldTool, openOn, resultsOf, setUp, startModel, stateOf } from '../support/harness.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const approvalOf = (chat) => eventOf(chat, ({ type }) => type === 'approval');
const report = ({ results }) => results.map(({ status, text }) => `${status}: ${text}`).join('\n');
const deployOnce = (request) => (request.message === 'Go.' ? call('deploy', { to: 'prod' }) : report(request));

/** A tools module whose `deploy` leaves a line in a file for each run. */
async function deployModule(model) {
  const runs = await scratchFile(model, 'runs', '');
  const source = `import { appendFileSync } from 'node:fs';
    export default [{ name: 'deploy', description: 'Deploys.', input: { type: 'object' }, approval: true,
      run({ to }) { appendFileSync(${JSON.stringify(runs)}, to + '\\n'); return 'live'; } }];`;
  return { tools: await scratchFile(model, 'tools.mjs', source), runs: () => readFile(runs, 'utf8') };
}

test('an undecided call holds up only itself, and neither its timeout nor its grace runs meanwhile', async () => {
  const deploy = heldTool('deploy', { approval: true, timeoutMs: 1, graceMs: 600_000 });
  const other = heldTool('other');
  const { chat } = await setUp(
    (request) => (request.message === 'Go.' ? [call('deploy'), call('other')] : (request.message ?? report(request))),
    { tools: [deploy.tool, other.tool], limits: { concurrentTools: 1 } },
  );
  let settled = false;
  const answer = chat.ask('Go.').finally(() => {
    settled = true;
  });
  const { callId } = await approvalOf(chat);
  other.finish('done');
  await eventOf(chat, ({ box }) => box?.contents === 'ok: done');
  await chat.send('Still there?');
  await eventOf(chat, ({ box }) => box?.type === 'Agent Response' && box.contents === 'Still there?');
  expect({ settled, runs: deploy.runs, calls: chat.status().calls }).toMatchObject({
    settled: false,
    runs: [],
    calls: [{ callId, approval: { arguments: '{}' } }],
  });
  expect(await chat.decide(callId, true)).toBe(true);
  expect(await answer).toMatch(/^error: Timed out/);
  expect(deploy.runs).toHaveLength(1);
});

test('the first decision stands, and the model is told why it was a denial', async () => {
  const deploy = heldTool('deploy', { approval: true });
  const { chat } = await setUp(deployOnce, { tools: [deploy.tool] });
  const answer = chat.ask('Go.');
  const { callId, ...request } = await approvalOf(chat);
  expect(request).toEqual({ type: 'approval', name: 'deploy', arguments: '{"to":"prod"}' });
  expect(await Promise.all([chat.decide(callId, false, 'Not today.'), chat.decide(callId, true)])).toEqual([
    true,
    false,
  ]);
  expect(await answer).toBe('error: Approval was denied, so nothing ran. Not today.');
  await expect(chat.decide('nonsense', true)).rejects.toMatchObject({ code: 'not_found' });
  await expect(chat.decide(callId, 'no')).rejects.toMatchObject({ code: 'invalid_argument' });
  expect(deploy.runs).toEqual([]);
});

test('a function chooses from checked input which calls ask, and if it throws nothing runs', async () => {
  const ran = [];
  const pay = tool({
    name: 'pay',
    description: 'Pays.',
    input: z.object({ amount: z.number() }),
    approval: async ({ amount }) => (amount < 0 ? Promise.reject(new Error('negative')) : amount > 100),
    run: ({ amount }) => ran.push(amount),
  });
  const calls = [5, -1, 'many', 500].map((amount) => call('pay', { amount }));
  const { chat } = await setUp(({ message }) => (message ? calls : undefined), { tools: [pay] });
  await chat.send('Go.');
  expect(await approvalOf(chat)).toMatchObject({ arguments: '{"amount":500}' });
  await eventOf(chat, ({ status }) => status?.state === 'waiting' && status.calls.length === 1);
  expect(ran).toEqual([5]);
  expect(resultsOf(await chat.boxes()).map(({ text }) => text)).toContainEqual(expect.stringContaining('negative'));
});

test.each(['stop', 'cancel'])('%s ends an undecided call, which then cannot be approved', async (ending) => {
  const deploy = heldTool('deploy', { approval: true });
  const { chat } = await setUp(deployOnce, { tools: [deploy.tool] });
  await chat.send('Go.');
  const { callId } = await approvalOf(chat);
  await chat[ending](callId);
  expect(await chat.decide(callId, true)).toBe(false);
  await chat.settled();
  expect(resultsOf(await chat.boxes())).toMatchObject([{ status: 'error' }]);
  expect(deploy.runs).toEqual([]);
});

test('a question outlives a reopening, and so does its approval; a fork gets neither', async () => {
  const deploy = heldTool('deploy', { approval: true, rerun: true });
  const { model, runtime, chat } = await setUp(deployOnce, { tools: [deploy.tool] });
  await chat.send('Go.');
  const request = await approvalOf(chat);
  await runtime.fork('chat', 'copy');
  expect((await runtime.conversation('copy')).status().calls).toEqual([]);
  await runtime.close();

  // What was asked stays asked, even if the tool would no longer ask.
  const lax = heldTool('deploy', { rerun: true });
  const second = await openOn(model, { tools: [lax.tool] });
  const reopened = await second.conversation('chat');
  expect(await approvalOf(reopened)).toEqual(request);
  await stateOf(reopened, 'waiting');
  expect(lax.runs).toEqual([]);
  await reopened.decide(request.callId, true);
  const { signal } = await lax.started;
  signal.addEventListener('abort', () => lax.finish('cut off'));
  await second.close({ drainMs: 0 });

  deploy.finish('live');
  const last = await (await openOn(model, { tools: [deploy.tool] })).conversation('chat');
  await last.settled();
  expect(resultsOf(await last.boxes())).toMatchObject([{ status: 'ok', text: 'live' }]);
  expect(deploy.runs).toHaveLength(1);
});

test('run denies when nobody is there, says so, and takes no piped yes for an answer', async () => {
  const model = await startModel(deployOnce);
  const { tools, runs } = await deployModule(model);
  const { code, stdout, stderr } = await runCommand(model, ['run', 'Go.', '--tools', tools], { input: 'y\n' });
  expect(stderr).toContain('Denied deploy #1: it needs approval, and this run is not interactive.');
  expect(stdout).toContain('Approval was denied');
  expect([code, await runs()]).toEqual([0, '']);
});

test('run does not claim to have denied a call that may have run after the backup', async () => {
  const model = await startModel(deployOnce);
  const first = await openOn(model, { tools: [heldTool('deploy', { approval: true }).tool] });
  const chat = await first.conversation('chat');
  await chat.send('Go.');
  await approvalOf(chat);
  await first.close();
  await runCommand(model, ['mark-restored']);

  const { tools } = await deployModule(model);
  const { code, stderr } = await runCommand(model, ['run', '-c', 'chat', '--retry', '--tools', tools]);
  expect([code, stderr]).toEqual([0, expect.stringContaining('deploy #1 outcome unknown')]);
  expect(stderr).not.toContain('Denied');
});

test('an undecided call survives SIGKILL, and runs once when approved', async () => {
  const model = await startModel((request) =>
    request.message === 'Go.' ? calls([call('deploy', { to: 'prod' })]) : report(request),
  );
  const { tools, runs } = await deployModule(model);
  const host = await scratchFile(
    model,
    'host.mjs',
    `import { open } from ${JSON.stringify(new URL('../../dist/index.js', import.meta.url))};
    import tools from './tools.mjs';
    const chat = await (await open({ tools })).conversation('chat');
    await chat.send('Go.');
    for await (const { type } of chat.events()) console.log(type);`,
  );
  const first = startCommand(model, [], { main: host });
  await first.printed(/approval/);
  first.child.kill('SIGKILL');
  await first.done;

  const chat = await (await openOn(model, { tools: (await import(tools)).default })).conversation('chat');
  const { callId } = await approvalOf(chat);
  expect(await runs()).toBe('');
  await chat.decide(callId, true);
  await chat.settled();
  expect(resultsOf(await chat.boxes())).toMatchObject([{ callId, status: 'ok', text: 'live' }]);
  expect(await runs()).toBe('prod\n');
});

terminalTest(
  'at a terminal, run asks for each call, ignores what was typed ahead, and denies after Ctrl+D',
  async () => {
    const places = ['a', 'b', 'c', 'd'];
    const model = await startModel(({ message }) => (message ? places.map((to) => call('deploy', { to })) : undefined));
    const { tools, runs } = await deployModule(model);
    const terminal = await openTerminal(model, meanwhile('run', 'Go.', '--tools', tools), { cwd: join(tools, '..') });
    await terminal.type('y\ry\r');
    expect(await terminal.shows('Allow deploy #1? [y/N]')).toContain('│ to: a');
    await terminal.enter('');
    await terminal.shows('Allow deploy #2? [y/N]');
    await terminal.enter('Yes');
    await terminal.shows('Allow deploy #3? [y/N]');
    await terminal.press('C-d');
    await terminal.shows('[exit 0');
    expect(await runs()).toBe('b\n');
  },
);

terminalTest('run withdraws its question when the model cancels the call', async () => {
  let asked: Promise<unknown>;
  const model = await startModel([
    [call('deploy', { to: 'a' })],
    async ({ boxes }) => {
      await asked;
      const callId = boxes.find(({ type }) => type === 'Tool Call').id;
      return [call('cancel_call', { callId }), call('deploy', { to: 'b' })];
    },
    ...Array(4).fill(undefined),
  ]);
  const terminal = await openTerminal(model, meanwhile('run', 'Go.', '--tools', (await deployModule(model)).tools));
  asked = terminal.shows('Allow deploy #1?');
  expect(await terminal.shows('Allow deploy #3? [y/N]')).toContain('│ to: b');
});

test('a preview is stored with the request, and the changes that a call reports with its result', async () => {
  const change = { path: 'a.txt', kind: 'edited', diff: '@@ -1 +1 @@\n-a\n+b\n' };
  const deploy = tool({
    name: 'deploy',
    description: 'Deploys.',
    input: z.object({ to: z.string() }),
    approval: true,
    preview: ({ to }) => ({ text: `To ${to}.`, changes: [change] }),
    run: (_input, { changed }) => changed(change) ?? 'live',
  });
  const { model, runtime, chat } = await setUp(deployOnce, { tools: [deploy] });
  await chat.send('Go.');
  const { callId, preview } = await approvalOf(chat);
  expect(preview).toEqual({ text: 'To prod.', changes: [change] });
  await runtime.close();

  const reopened = await (await openOn(model, { tools: [deploy] })).conversation('chat');
  expect(reopened.status().calls[0].approval.preview).toEqual(preview);
  await reopened.decide(callId, true);
  await reopened.settled();
  expect(readCallEnd(resultsOf(await reopened.boxes())[0]).changes).toEqual([change]);
  expect(JSON.stringify(model.requests)).not.toContain('a.txt');
});

test('a preview that throws says why, and the call can still be decided', async () => {
  const deploy = heldTool('deploy', { approval: true, preview: () => Promise.reject(new Error('No such file.')) });
  const { chat } = await setUp(deployOnce, { tools: [deploy.tool] });
  await chat.send('Go.');
  const { callId, preview } = await approvalOf(chat);
  expect(preview).toEqual({ text: 'No preview: No such file.' });
  expect(await chat.decide(callId, false)).toBe(true);
});
