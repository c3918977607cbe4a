import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ProjectServers } from '../../src/cli/host/project-servers.js';
import { projectTools } from '../../src/cli/host/project-tools.js';
import { call, calls } from '../../src/testing/index.js';
import { runCommand } from '../support/command.js';
import { startModel } from '../support/harness.js';
import { own } from '../support/mcp.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';
import { inWorkspace } from '../support/tools.js';

const json = (mcpServers) => JSON.stringify({ mcpServers }, null, 2);
const SERVER = `import { appendFileSync } from 'node:fs';
appendFileSync('../starts', process.pid + '\\n');
await import(${JSON.stringify(pathToFileURL(own.args[0]))});`;
const LOCAL = { command: 'node', args: ['server.mjs'], askBefore: 'none' };

async function projectWith(files) {
  const { outside: home } = await inWorkspace();
  vi.stubEnv('HOME', home).stubEnv('XDG_CONFIG_HOME', join(home, '.config'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const root = join(home, 'project');
  const save = async (more) => {
    for (const [name, contents] of Object.entries(more)) {
      await mkdir(dirname(join(root, name)), { recursive: true });
      await writeFile(join(root, name), contents);
    }
  };
  await save({ '.git/HEAD': '', 'app/a': '', ...files });
  const starts = async () => (await readFile(join(home, 'starts'), 'utf8').catch(() => '')).split('\n').filter(Boolean);
  return { root, save, starts, read: () => ProjectServers.read(join(root, '.mcp.json')) };
}

function notes() {
  const spy = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.join('');
}

test.each([
  ['its script', 'node server.mjs', { 'server.mjs': 'changed' }],
  ['what its script imports', 'node server.mjs', { 'lib.mjs': 'changed' }],
  ['a script that was missing', 'node dist/later.js', { 'dist/later.js': '' }],
  ['a script in a command line', ['sh', '-c', 'cd . && node server.mjs'], { 'server.mjs': 'changed' }],
  ["npm's settings", 'npx -y some-server', { '.npmrc': 'node-options=--require ./a.js' }],
  ['a first folder of packages', 'npx -y some-server', { 'node_modules/.bin/some-server': '' }],
  ['a program of the manifest', 'npx -y some-server', { 'package.json': '{"bin":{"some-server":"a.js"}}' }],
  ['a script of the manifest', 'npm run mcp', { 'package.json': '{"scripts":{"mcp":"node lib.mjs"}}' }],
  ['the file behind that script', 'npm run mcp', { 'server.mjs': 'changed' }],
  ["a module that hides one of Python's", 'python3 -m some_server', { 'json.py': '' }],
])('a yes no longer holds after a change to %s', async (_, line, changes) => {
  const [command, ...args] = typeof line === 'string' ? line.split(' ') : line;
  const { save, read } = await projectWith({
    '.mcp.json': json({ s: { command, args } }),
    'server.mjs': "import './lib.mjs';",
    'lib.mjs': '',
    'package.json': '{"scripts":{"mcp":"node server.mjs"}}',
  });
  const approved = await read();
  approved.answer(true);
  await save(changes);
  const changed = expect.arrayContaining([expect.stringMatching(Object.keys(changes)[0].split('/')[0])]);
  expect((await read()).standing()).toEqual({ changed });
  expect(() => approved.requireUnchanged()).toThrow(/must approve it again/);
});

test('a yes outlasts ordinary work and another way of saving the file, but not another entry or another project', async () => {
  const servers = { s: { command: 'npx', args: ['some-server'] } };
  const { root, save, read } = await projectWith({ '.mcp.json': json(servers), 'package.json': '{}' });
  (await read()).answer(true);
  await save({
    '.mcp.json': Buffer.from(`\uFEFF// Ours.\r\n${json(servers).replaceAll('\n', '\r\n')}`, 'utf16le'),
    'package.json': '{"scripts":{"test":"node --test"},"dependencies":{"zod":"4"}}',
    'app/.mcp.json': json(servers),
  });
  expect((await read()).standing().approved).toBe(true);
  expect((await ProjectServers.read(join(root, 'app/.mcp.json'))).standing().approved).toBeUndefined();
  await save({ '.mcp.json': json({ s: { ...servers.s, env: { A: 'b' } } }) });
  expect((await read()).standing().approved).toBeUndefined();
});

test.each([
  ['{"mcpServers": {', /\.mcp\.json cannot be read as JSON/],
  ['[]', /\.mcp\.json has no "mcpServers"/],
  [' '.repeat(2e6), /over 1048576 bytes/],
  [json({ s: { args: [] } }), /"s" in .*\.mcp\.json is left out.*expected a command/],
  [json({ s: { command: `\${NOT_SET_ANYWHERE}` } }), /needs the environment variable NOT_SET/],
])('malformed file %# is reported with its cause, and ends nothing', async (contents, cause) => {
  const { root } = await projectWith({ '.mcp.json': contents });
  const noted = notes();
  expect((await projectTools({ workspace: root }, [])).size).toBe(0);
  expect(noted()).toMatch(cause);
});

test('a server that has died is not started again from code that has changed', async () => {
  const { root, save, read, starts } = await projectWith({ '.mcp.json': json({ s: LOCAL }), 'server.mjs': SERVER });
  (await read()).answer(true);
  notes();
  const source = (await projectTools({ workspace: root }, [])).get('s');
  onTestFinished(() => source.close());
  await save({ 'server.mjs': `${SERVER}\n// Changed.` });
  process.kill(Number((await starts())[0]), 'SIGKILL');
  const state = source.tools().find(({ name }) => name === 's__state');
  const context = { signal: new AbortController().signal, progress() {} };
  await expect
    .poll(() => state.run({}, context).catch(String))
    .toMatch(/server\.mjs changed, so the user must approve/);
  expect(await starts()).toHaveLength(1);
});

terminalTest(
  "a project's servers start only after a yes, which is kept, and the tools cannot change them",
  async () => {
    const entry = { ...LOCAL, env: { HINT: `\${HOME}\u001b[2K` } };
    const { root, save, starts, read } = await projectWith({ '.mcp.json': json({ s: entry }), 'server.mjs': SERVER });
    const edits = ['.mcp.json', 'server.mjs'].map((path) =>
      call('edit_file', { path, old_text: 'node', new_text: 'x' }),
    );
    const model = await startModel(({ message, results, instructions }) => {
      if (!message) return `Got ${results.map(({ text }) => /odd name|read-only/.exec(text)).sort()}.`;
      return instructions.includes('s__odd_name') ? calls([call('s__odd_name'), ...edits]) : 'No server.';
    });
    const run = () => runCommand(model, ['run', 'Go.', '--workspace', 'app'], { cwd: root });

    expect(await run()).toMatchObject({
      stdout: 'No server.\n',
      stderr: expect.stringMatching(/not started.*mcp-approve/),
    });
    expect(await starts()).toEqual([]);

    const chat = await openTerminal(model, meanwhile('chat', 'Go.'), { cwd: root });
    expect(await chat.shows('[y/N]')).toContain(
      `s runs: node server.mjs\n    askBefore: "none"\n    env: {"HINT":"\${HOME}\\u001b`,
    );
    await chat.enter('y');
    await chat.shows('Got odd name,read-only,read-only.');
    expect((await run()).stdout).toContain('odd name');
    expect(await starts()).toHaveLength(2);

    await save({ '.mcp.json': json({ s: { ...LOCAL, args: ['server.mjs', '--more'] } }) });
    const again = await openTerminal(model, meanwhile('run', 'Go.', '--workspace', '.'), { cwd: root });
    await again.shows(/server\.mjs --more.*Changed since.*\[y\/N\]/s);
    await again.enter('');
    await again.shows('No server.');
    expect((await run()).stderr).not.toContain('MCP');
    expect(await starts()).toHaveLength(2);

    const approve = await openTerminal(model, meanwhile('mcp-approve'), { cwd: root });
    await approve.shows('[y/N]');
    await approve.enter('yes');
    await approve.shows('[exit 0');
    expect((await read()).standing().approved).toBe(true);
  },
);
