import { existsSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { call, calls, fail } from '../../src/testing/index.js';
import { ROOT, runCommand, scratchFile, startCommand } from '../support/command.js';
import { outline, startModel } from '../support/harness.js';

const TOOLS = `export default [
  { name: 'echo', description: '', input: {}, graceMs: 30000, run({ text }) { console.log('logged'); return text; } },
  { name: 'hang', description: '', input: {}, run: () => new Promise(() => setInterval(() => {}, 1000)) },
];`;

/** Each call runs until the process is sent SIGUSR2. */
const JOBS = `const released = new Promise((resolve) => process.once('SIGUSR2', resolve));
let running = 0;
export default [{ name: 'job', description: '', input: {}, run({ as }) {
  if (++running === 3) console.error('all three are running');
  return released.then(() => as);
} }];`;

const jsonLines = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const holding = (part) => expect.stringContaining(part);
const withTools = async (model) => ['--conversation', 'chat', '--tools', await scratchFile(model, 'tools.mjs', TOOLS)];

/** A Codex home with no login, whose provider asks for one. */
async function signedOut() {
  const model = await startModel([]);
  await appendFile(join(model.codex.home, 'config.toml'), 'requires_openai_auth = true\n');
  return model;
}

describe('run', () => {
  test('puts the reply on stdout and the tools on stderr, and neither can drive the terminal', async () => {
    const nasty = '\u001b]0;title\u0007\u009b2J\r\u202eend';
    const shown = String.raw`\u001b]0;title\u0007\u009b2J\u000d\u202eend`;
    const model = await startModel([['Starting.', call('echo', { text: '\u001b[2J' })], nasty]);
    const { code, stdout, stderr } = await runCommand(model, ['run', nasty, ...(await withTools(model))]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: `Starting.\n${shown}\n` });
    expect(stderr).toMatch(/▶ echo #1 \{"text":.*✓ echo #1 \(.* s\): \\u001b\[2J\n$/s);

    const [exported, listed] = await Promise.all([
      runCommand(model, ['export', 'chat', '--no-full']),
      runCommand(model, ['list']),
    ]);
    expect(jsonLines(exported.stdout)[0]).toMatchObject({ id: 1, contents: nasty });
    expect(listed.stdout).toMatch(/^ID +STATE +BOXES.*\nchat +quiet +5 /);
    expect(stderr + exported.stdout + listed.stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  });

  test('starts several tools in one native call, answers a question while they run, and reports', async () => {
    const model = await startModel([
      calls([call('job', { as: 'build' }), call('job', { as: 'lint' }), call('job', { as: 'test' })], { wait: 'none' }),
      ({ results }) => [`42, with ${results.length} results in.`, calls([])],
      ({ results }) =>
        `Done: ${results
          .map(({ text }) => text)
          .sort()
          .join(', ')}.`,
    ]);
    const tools = await scratchFile(model, 'tools.mjs', JOBS);
    const run = startCommand(model, ['run', 'Build, lint and test. Meanwhile, what is 6 times 7?', '--tools', tools]);
    await run.printed(/all three are running/);
    await run.printed(/42, .*\n/);
    run.child.kill('SIGUSR2');
    expect(await run.done).toMatchObject({ code: 0, stdout: '42, with 0 results in.\nDone: build, lint, test.\n' });
    expect(model.requests.map(({ body }) => body.parallel_tool_calls)).toEqual([false, false, false]);
  });

  test('with --json prints one event a line, whose boxes are what export prints', async () => {
    const model = await startModel([call('echo', { text: 'a\u2028b' }), 'Done.']);
    const { code, stdout } = await runCommand(model, ['run', 'Go.', '--json', ...(await withTools(model))]);
    const events = jsonLines(stdout);
    expect(code).toBe(0);
    expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(['box', 'delta', 'usage', 'status']));
    const boxes = events.flatMap((event) => (event.type === 'box' ? event.box : []));
    expect(outline(boxes).slice(-2)).toEqual(['Tool Result: ok a\u2028b', 'Agent Response: Done.']);
    expect(jsonLines((await runCommand(model, ['export', 'chat', '--no-full'])).stdout)).toEqual(boxes);
  });

  test('reads piped input, and says how to continue the conversation that it made', async () => {
    const model = await startModel(['Read.']);
    const { code, stderr } = await runCommand(model, ['run'], { input: '\ufeffone\r\ntwo é' });
    expect([code, model.requests[0].message]).toEqual([0, 'one\r\ntwo é']);
    const [{ id }] = jsonLines((await runCommand(model, ['list', '--json'])).stdout);
    expect(stderr).toContain(`--conversation ${id}`);
  });

  test('with no prompt resumes what an interrupt left', async () => {
    const model = await startModel(({ message, results }) => {
      if (message) return call('hang');
      return results.length > 0 ? `It ended: ${results[0].status}.` : 'Waiting.';
    });
    const flags = await withTools(model);
    const first = startCommand(model, ['run', 'Go.', ...flags]);
    await first.printed(/Waiting\.\n/);
    first.child.kill('SIGINT');
    expect(await first.done).toMatchObject({ code: 130, stderr: holding('To resume') });
    expect(await runCommand(model, ['run', ...flags])).toMatchObject({ code: 0, stdout: 'It ended: error.\n' });
  });

  test('exits with 1 on a stall, which list shows and --retry leaves', async () => {
    const model = await startModel([fail('usageLimit'), ({ message }) => `Back to: ${message}`]);
    const stalled = await runCommand(model, ['run', 'Go.', '-c', 'chat']);
    expect(stalled).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/\[usage_limit\].*--retry/s) });
    expect((await runCommand(model, ['list'])).stdout).toContain('stalled (usage_limit)');
    expect(await runCommand(model, ['run', '-c', 'chat', '--retry'])).toMatchObject({
      code: 0,
      stdout: 'Back to: Go.\n',
    });
  });

  test('finds that nobody is signed in before any turn, and says what to type', async () => {
    const model = await signedOut();
    expect(await runCommand(model, ['run', 'Go.'])).toMatchObject({ code: 1, stderr: holding('`meanwhile login`') });
    expect(model.requests).toEqual([]);
  });
});

test.each([
  [['run'], 'Give a prompt'],
  [['run', ' '], 'The prompt is empty'],
  [['run', 'Go.', '--nope'], "unknown option '--nope'"],
  [['run', 'Go.', '--tools', 'missing.js'], 'missing.js does not exist'],
  [['run', 'Go.', '--tools', 'dist/boxes/box.js'], 'an array of tools'],
  [['doctor', '--effort', 'low'], 'needs --live'],
  [['doctor', '--live', '--effort', ''], 'cannot be empty'],
  [['export'], "missing required argument 'id'"],
])('%j is wrong usage, which exits with 2 and stores nothing', async (args, problem) => {
  const model = await startModel([]);
  expect(await runCommand(model, args)).toMatchObject({ code: 2, stdout: '', stderr: holding(problem) });
  expect(existsSync(model.data)).toBe(false);
});

test('reading an empty data folder says so, and creates nothing', async () => {
  const model = await startModel([]);
  expect(await runCommand(model, ['list'])).toMatchObject({ code: 0, stdout: '', stderr: holding('no conversations') });
  expect(await runCommand(model, ['export', 'nope'])).toMatchObject({ code: 1, stderr: holding('[not_found]') });
  expect(existsSync(model.data)).toBe(false);
});

test('--help lists the commands, and that of run has its exit codes and examples', async () => {
  const model = await startModel([]);
  const { code, stdout } = await runCommand(model, ['--help']);
  expect(code).toBe(0);
  for (const name of ['run', 'export', 'list', 'login', 'doctor']) expect(stdout).toContain(`\n  ${name} `);
  expect((await runCommand(model, ['run', '--help'])).stdout).toMatch(/--tools <file>.*Exit code.*Examples/s);
});

describe('doctor', () => {
  test("reports Codex's version, the login and the store", async () => {
    const { code, stdout } = await runCommand(await startModel([]), ['doctor']);
    expect(stdout).toMatch(/✓ Codex: codex-cli \d+\.\d+.*\n✓ Login: .*\n✓ Store: /);
    expect(code).toBe(0);
  });

  test('gives each fault its remedy; --data wins over MEANWHILE_DATA', async () => {
    const model = await signedOut();
    const { code, stdout } = await runCommand(model, ['doctor', '--data', await scratchFile(model, 'file', '')]);
    expect(stdout).toMatch(/✗ Login: .*meanwhile login.*\n✗ Store: .*--data/);
    expect(code).toBe(1);
  });

  test('--live asks nothing of the model when nobody is signed in', async () => {
    const model = await signedOut();
    const { code, stdout } = await runCommand(model, ['doctor', '--live']);
    expect(stdout).toMatch(/✗ Login: .*meanwhile login.*The live check was not started/s);
    expect([code, model.requests]).toEqual([1, []]);
  });
});

test("login is Codex's own, with its arguments and its exit code", async () => {
  const result = await runCommand(await signedOut(), ['login', 'status']);
  expect(result).toMatchObject({ code: 1, stderr: holding('Not logged in') });
});

describe('npm start', () => {
  const main = join(ROOT, 'dist/cli/start.js');

  test('with nobody signed in says how to sign in, and plays the labelled demo', async () => {
    const model = await signedOut();
    const { code, stdout, stderr } = await runCommand(model, [], { main });
    expect(stdout).toMatch(
      /meanwhile login.*SCRIPTED MODEL.*42\..*The build is done.*3 model requests.*second process.*release\.tar\.gz/s,
    );
    expect(stderr).toMatch(/▶ build #1.*▶ test #2.*▶ lint #3.*✓ lint #3.*✓ test #2.*✓ build #1/s);
    expect([code, model.requests, existsSync(model.data)]).toEqual([0, [], false]);
  });

  test('goes to the chat, not the demo, when the provider is ready', async () => {
    const result = await runCommand(await startModel([]), [], { main });
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: holding('The chat needs a terminal') });
  });
});

test('a tools module that never finishes loading is an error, not a silent success', async () => {
  const model = await startModel([]);
  const tools = await scratchFile(model, 'tools.mjs', 'await new Promise(() => {});');
  const { code, stderr } = await runCommand(model, ['run', 'Go.', '--tools', tools]);
  expect(stderr).toContain('can never settle');
  expect(code).toBe(1);
});
