import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { call, calls, usage } from '../../src/testing/index.js';
import { ROOT, runCommand, scratchFile, startCommand } from '../support/command.js';
import { openOn, startModel } from '../support/harness.js';
import { exportOf } from '../support/histories.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { startServer } from '../support/server.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const AGENTS = `import { agent, subagent } from '${pathToFileURL(join(ROOT, 'dist/index.js'))}';
const input = { type: 'object' };
const deploy = { name: 'deploy', description: 'Asks first.', input, approval: true, run: () => 'live' };
const ci = { name: 'ci', description: 'Runs elsewhere.', input, run: (_, { defer }) => defer() };
const nap = { name: 'nap', description: 'Waits.', input,
  run: ({ ms }, { defer }) => defer({ timeoutMs: ms, otherwise: { result: 'awake' } }) };
const helper = agent({ name: 'helper', description: 'Helps.', instructions: 'You are the helper.', tools: [deploy, ci] });
const lead = agent({ name: 'lead', instructions: 'You are the lead.', tools: [deploy, ci, nap, subagent(helper)] });
const file = { name: 'file', description: 'Files.', input, remote: true, run: () => 'filed' };
const clerk = agent({ name: 'clerk', tools: [file], instructions: ({ context }) => \`You are the clerk of \${context.tenant}.\` });
export default [lead, clerk];`;

/** A message such as `ci, helper deploy` is a list of calls. Any other is answered with who the model was told it is. */
function obey({ message, results, instructions }) {
  if (!message) return `Heard: ${results.map(({ text }) => text).join(' + ')}`;
  if (message.endsWith('?')) return [usage(1000), /You are the (lead|clerk).*?\./.exec(instructions)?.[0] ?? 'Nobody.'];
  const wanted = message.split(', ').map((words) => words.split(' '));
  const inputOf = (name, word) => (name === 'helper' ? { task: word } : word ? { ms: Number(word) } : {});
  return calls(wanted.map(([name, word]) => call(name, inputOf(name, word))));
}

async function setUp() {
  const model = await startModel(obey);
  const tools = ['--tools', await scratchFile(model, 'agents.mjs', AGENTS)];
  return { model, tools, command: (...args: string[]) => runCommand(model, args), reader: await openOn(model) };
}

const holding = (part) => expect.stringContaining(part);
const refused = (part, code = 2) => ({ code, stdout: '', stderr: holding(part) });

/** Starts `run`, and interrupts it once it has printed an event that matches. */
async function runUntil(model, args: string[], pattern: RegExp) {
  const run = startCommand(model, ['run', '--json', ...args]);
  await run.printed(pattern);
  run.child.kill('SIGINT');
  await run.done;
}

describe('a module of agents', () => {
  test('gives a new conversation the first or the named one, and a continued one its own', async () => {
    const { model, tools, command, reader } = await setUp();
    expect((await command('run', 'Who?', ...tools)).stdout).toBe('You are the lead.\n');
    const origin = ['--agent', 'clerk', '--context', '{"tenant":"acme"}', '--title', 'Bills'];
    await command('run', 'Who?', '-c', 'a', ...tools, ...origin, '--model', 'gpt-5.5');
    expect((await command('run', 'Who?', '-c', 'a', ...tools)).stdout).toBe('You are the clerk of acme.\n');
    expect(model.requests.at(-1).model).toBe('gpt-5.5');

    const outcomes = await Promise.all([
      command('run', 'Who?', '-c', 'a'),
      command('run', 'Who?', '-c', 'a', ...tools, '--context', '{}'),
      command('run', 'Who?', '-c', 'a', ...tools, '--agent', 'lead'),
    ]);
    expect(outcomes).toMatchObject([refused('--tools'), refused('meanwhile update a --context'), refused('clerk')]);
    expect(await reader.describe('a')).toMatchObject({ title: 'Bills', context: { tenant: 'acme' }, boxCount: 4 });
  });

  test('leaves a conversation of the agent default to the flags', async () => {
    const { model, tools, command, reader } = await setUp();
    await reader.import('old', exportOf(2));
    const flags = ['--instructions', 'You are the clerk of old.', '--model', 'gpt-5.5'];
    expect((await command('run', 'Who?', '-c', 'old', ...tools, ...flags)).stdout).toBe('You are the clerk of old.\n');
    expect([model.requests[0].model, (await reader.describe('old')).model]).toEqual(['gpt-5.5', undefined]);
  });

  test.each([
    [['run', 'Go.', '--agent', 'laed'], 'Choose one of: lead, clerk, default.'],
    [['run', 'Go.', '--workspace', '.'], '--workspace does not apply to the agent "lead"'],
    [['run', 'Go.', '--agent', 'clerk', '--instructions', 'Hi.'], '--instructions does not apply'],
    [['run', 'Go.', '--context', '[1]'], 'Expected a JSON object'],
    [['run', 'Go.', '--context', '{"id":1234567890123456789}'], 'would be rounded'],
    [['run', 'Go.', '--budget', '0'], 'above 0'],
    [['run', 'Go.', '--model', ''], 'model'],
    [['serve', '--port', '0', '--model', 'gpt-5.5'], '--model does not apply'],
    [['update', 'a'], 'Say what to change'],
  ])('refuses %j, and stores nothing', async (args, problem) => {
    const { model, tools, command } = await setUp();
    expect(await command(...args, ...tools)).toMatchObject(refused(problem));
    expect(existsSync(model.data)).toBe(false);
  });

  test('is served without the agent default, and --agent narrows it', async () => {
    const { model, tools, reader } = await setUp();
    await reader.import('old', exportOf(2));
    const server = await startServer(model, [...tools, '--agent', 'clerk']);
    expect((await server.api('PUT', '/new')).body).toMatchObject({ agent: 'clerk' });
    for (const answer of [
      await server.api('PUT', '/other', { agent: 'lead' }),
      await server.api('POST', '/old/messages', { text: 'Who?' }),
    ]) {
      expect(JSON.stringify(answer.body)).toContain('unknown_agent');
    }
  });
});

describe.skipIf(noPostgres)('a worker', () => {
  const server = usePostgres();

  test("runs the remote tools of a module's agents, or with --agent those of one", async () => {
    const { model, tools, command } = await setUp();
    const flags = [...tools, '--store', await server.database()];
    const worker = startCommand(model, ['worker', ...flags]);
    await worker.printed(/"working"/);
    const { stdout } = await command('run', 'file', '--agent', 'clerk', ...flags);
    expect(stdout).toBe('Heard: filed\n');
    await worker.printed(/"tool":"file"/);
    expect(await command('worker', '--agent', 'lead', ...flags)).toMatchObject(refused('remote: true'));
  });
});

test('a budget stalls run, a larger one lifts that, and update changes the rest', async () => {
  const { tools, command, reader } = await setUp();
  await command('run', 'Who?', '-c', 'a', ...tools, '--budget', '10', '--effort', 'low');
  expect(await command('run', 'Who?', '-c', 'a', ...tools)).toMatchObject(refused('a larger --budget', 1));
  expect(await command('run', '-c', 'a', ...tools, '--budget', '9000')).toMatchObject({
    code: 0,
    stdout: 'You are the lead.\n',
  });
  await command('update', 'a', ...tools, '--title', 'New', '--context', '{"n":1}', '--no-budget');
  const { title, context, effort, budget } = await reader.describe('a');
  expect([title, context, effort, budget]).toEqual(['New', { n: 1 }, 'low', undefined]);
});

test('update leaves an approval undecided, though it is not given the tool', async () => {
  const { model, command, reader } = await setUp();
  const module = "export default [{ name: 'deploy', description: '', input: {}, approval: true, run() {} }];";
  const server = await startServer(model, ['--tools', await scratchFile(model, 'tools.mjs', module)]);
  await server.api('PUT', '/a');
  await server.api('POST', '/a/messages', { text: 'deploy' });
  await server.eventsUntil('/a/events', ({ type }) => type === 'approval');
  server.child.kill('SIGTERM');
  await server.done;
  expect(await command('update', 'a', '--title', 'New')).toMatchObject({ code: 0 });
  expect(await reader.describe('a')).toMatchObject({ title: 'New', status: { calls: [{ approval: {} }] } });
});

test('list filters, searches and says what needs approval; a full export keeps the agent and the context', async () => {
  const { model, tools, command, reader } = await setUp();
  const deploy = { name: 'deploy', description: '', input: {}, approval: true, run: () => 'live' };
  const host = await openOn(model, { tools: [deploy] });
  const chat = await host.conversation('asks');
  await chat.send('deploy');
  for await (const { type } of chat.events()) if (type === 'approval') break;
  await command('run', 'Who pays?', '-c', 'bills', ...tools, '--agent', 'clerk', '--context', '{"tenant":"acme"}');

  const filters = [
    ['--state', 'needsApproval'],
    ['--agent', 'clerk'],
    ['--context', '{"tenant":"acme"}'],
    ['-q', 'pays'],
  ];
  const [asking, ...others] = await Promise.all(filters.map((filter) => command('list', ...filter)));
  expect(asking.stdout).toMatch(/^ID.* AGENT +TITLE\nasks +needs approval \(deploy\) .* default +deploy\n$/);
  for (const { stdout } of others) expect(stdout).toMatch(/^ID.*\nbills +quiet .* clerk +Who pays\?\n$/);
  expect(await command('list', '--parent', 'bills')).toMatchObject(refused('No conversation matches', 0));

  const { stdout: input } = await command('export', 'bills', '--full');
  await runCommand(model, ['import', 'copy', '--title', 'Copy'], { input });
  expect(await reader.describe('copy')).toMatchObject({ agent: 'clerk', context: { tenant: 'acme' }, title: 'Copy' });
});

describe('a call that waits', () => {
  test('keeps run waiting while the conversation is parked', async () => {
    const { tools, command } = await setUp();
    // A conversation is parked after two seconds.
    expect(await command('run', 'nap 2600', ...tools)).toMatchObject({ code: 0, stdout: 'Heard: awake\n' });
  });

  test('is resolved once, by a command that ends when the conversation only waits again', async () => {
    const { model, tools, command, reader } = await setUp();
    await runUntil(model, ['ci, ci', '-c', 'a', ...tools], /"state":"waiting".*"deferred".*"deferred"/);
    await command('update', 'a', ...tools, '--title', 'Waits');
    // The model waits for both calls, so the first result does not wake it.
    expect(await command('resolve', 'a', '1', 'passed', ...tools)).toMatchObject({
      code: 0,
      stdout: '',
      stderr: holding('It still waits for ci #2.'),
    });
    expect(await command('resolve', 'a', '1', 'again', ...tools)).toMatchObject(refused('has already ended', 1));
    expect(await command('resolve', 'a', '3', 'x', ...tools)).toMatchObject(refused('Deferred calls: ci #2.', 1));
    const last = await runCommand(model, ['resolve', 'a', '2', '--error', ...tools], { input: 'broke' });
    expect(last).toMatchObject({ code: 0, stdout: 'Heard: passed + broke\n', stderr: holding('✗ ci #2 failed') });
    expect(await reader.describe('a')).toMatchObject({ title: 'Waits', status: { state: 'quiet' } });
  });

  test("of a sub-agent is resolved through to the parent's answer", async () => {
    const { model, tools, command, reader } = await setUp();
    const run = startCommand(model, ['run', 'helper ci', '-c', 'a', ...tools]);
    const child = async () => (await reader.list({ parent: 'a' }))[0];
    await expect.poll(async () => (await child())?.status.calls[0]?.deferred, { timeout: 30_000 }).toBeDefined();
    run.child.kill('SIGINT');
    await run.done;
    const { code, stdout } = await command('resolve', (await child()).id, '1', 'passed', ...tools);
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/^Heard: .*Heard: passed/s) });
  });
});

describe("a sub-agent's approval", () => {
  const approvedByUser = `approved by ${userInfo().username}`;

  test('is denied by a run with no terminal, whose --json has whole statuses', async () => {
    const { tools, command } = await setUp();
    const { code, stdout, stderr } = await command('run', 'helper deploy', '--json', ...tools);
    expect(stderr).toMatch(/Denied deploy #\w{4}\/1 of the sub-agent in /);
    expect(stdout).toContain('Nobody is there to approve it.');
    expect(stdout).not.toContain('statusChange');
    expect(code).toBe(0);
  });

  terminalTest('is asked by a run in a terminal, and history says who decided', async () => {
    const { model, tools, reader } = await setUp();
    const terminal = await openTerminal(model, meanwhile('run', 'helper deploy', '-c', 'a', ...tools));
    await terminal.shows(/Allow deploy #\w{4}\/1 of the sub-agent[\s\S]*\[\s?y\s?\/\s?N\s?\]/);
    await terminal.enter('y');
    expect(await terminal.shows('[exit 0')).toContain('Heard: live');
    const [child] = await reader.list({ parent: 'a' });
    const chat = await openTerminal(model, meanwhile('chat', '-c', child.id, ...tools));
    await chat.shows(`✓ deploy #1 ${approvedByUser}`);
  });

  terminalTest('has a number of its own in the chat, which adds no shell, and --continue skips the child', async () => {
    const { model, tools, reader } = await setUp();
    const terminal = await openTerminal(model, meanwhile('chat', 'deploy, helper deploy', '-c', 'a', ...tools));
    const [, number] = /\/approve (\w{4}\/1) or/.exec(await terminal.shows(/\/approve \w{4}\/1 or/));
    await terminal.enter('/deny 1 Not you.');
    await terminal.shows(`✗ deploy #1 denied by ${userInfo().username}`);
    await terminal.enter(`/approve ${number}`);
    await terminal.shows(/• Heard: [\s\S]*Heard: live/);
    await terminal.enter('/quit');
    await terminal.shows('[exit 0');
    expect(model.requests[0].instructions).not.toContain('write_file');

    const [child] = await reader.list({ parent: 'a' });
    await runCommand(model, ['run', 'Who?', '-c', child.id, ...tools]);
    const again = await openTerminal(model, meanwhile('chat', '--continue', ...tools));
    await again.shows('/help');
    expect(await again.everything()).toContain('Meanwhile a · agent lead');
  });
});
