import { mkdir, mkdtemp, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ProjectServers } from '../../src/cli/host/project-servers.js';
import { projectTools } from '../../src/cli/host/project-tools.js';
import { call, calls } from '../../src/testing/index.js';
import { startEditor } from '../clients/acp-editor.js';
import { startModel } from '../support/harness.js';
import { own } from '../support/mcp.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const json = (mcpServers) => JSON.stringify({ mcpServers }, null, 2);
const SERVER = `import { appendFileSync } from 'node:fs';
appendFileSync('../starts', process.pid + '\\n');
await import(${JSON.stringify(pathToFileURL(own.args[0]))});`;
const LOCAL = { command: 'node', args: ['server.mjs'], askBefore: 'none' };

async function projectWith(files) {
  const home = await realpath(await mkdtemp(join(tmpdir(), 'home-')));
  onTestFinished(() => rm(home, { recursive: true }));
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

const FILES = {
  'server.mjs': "import './lib.mjs'; import 'zod'; require('./found');",
  'lib.mjs': '',
  'found/index.js': '',
  'spawns.mjs': "import { spawn } from 'node:child_process';",
  'computes.mjs': "await import('./' + name);",
  'node_modules/zod/index.js': '',
  'node_modules/own-mcp/index.js': '',
  'src/main.rs': '',
  'package.json': '{"scripts":{"mcp":"node server.mjs"}}',
};

/** A project whose one server the user has said yes to. `line` is its command line, or its whole entry. */
async function approvedProject(line) {
  const [command, ...args] = typeof line === 'string' ? line.split(' ') : [];
  const project = await projectWith({ '.mcp.json': json({ s: command ? { command, args } : line }), ...FILES });
  const approved = await project.read();
  approved.answer(true);
  return { ...project, restart: () => approved.requireUnchanged(approved.servers[0]) };
}

test.each([
  ['its script', 'node server.mjs', { 'server.mjs': 'changed' }],
  ['what its script imports', 'node server.mjs', { 'lib.mjs': 'changed' }],
  ['a package that it imports', 'node server.mjs', { 'node_modules/zod/index.js': 'changed' }],
  ['where an import leads', 'node server.mjs', { 'found.js': '' }],
  ['a script that was missing', 'node dist/later.js', { 'dist/later.js': '' }],
  ["npm's settings", 'npx -y some-mcp', { '.npmrc': 'node-options=--require ./a.js' }],
  ["the project's installed programs", 'npx -y some-mcp', { 'node_modules/.bin/node': '' }],
  ['a program of the manifest', 'npx -y some-mcp', { 'package.json': '{"bin":{"some-mcp":"a.js"}}' }],
  ['a script of the manifest', 'npm run mcp', { 'package.json': '{"scripts":{"mcp":"node lib.mjs"}}' }],
  ["a module that hides one of Python's", 'python3 -m some_server', { 'json.py': '' }],
  ['a file that ignores itself', 'cargo run', { '.cargo/config.toml': '', '.cargo/.gitignore': '*' }],
  ...[
    'cargo run',
    'go run example.com/shop/cmd/mcp',
    'make mcp',
    'some-new-tool',
    'node spawns.mjs',
    'node computes.mjs',
    'node --import tsx server.mjs',
    'npx nx serve',
    'npx own-mcp',
    'npx some-mcp server',
    'npx mcp-proxy sh',
    'uvx fastmcp run',
    'docker run -v .:/app image',
    'docker compose up',
    { command: 'sh', args: ['-c', 'cd . && node server.mjs'] },
    { command: 'node', args: ['server.mjs'], env: { NODE_OPTIONS: '--import tsx' } },
    { command: 'make', args: ['-C', `\${workspaceFolder}`], cwd: '/' },
  ].map((line) => [`any file, for ${JSON.stringify(line)}`, line, { 'src/main.rs': 'changed' }]),
])('a yes no longer holds after a change to %s', async (_, line, changes) => {
  const { save, read, restart } = await approvedProject(line);
  expect((await read()).standing().approved).toBe(true);
  await save(changes);
  const changed = expect.arrayContaining([expect.stringMatching(Object.keys(changes)[0].split('/')[0])]);
  expect((await read()).standing()).toEqual({ changed });
  expect(restart).toThrow(/must approve it again/);
});

test.each([
  'node server.mjs --data src',
  'npx -y @scope/mcp@latest --headless',
  'uvx mcp-server-fetch==1.0',
  'docker run -i --rm -e TOKEN example.com/image:1',
  { command: 'installed-server', args: ['stdio'], cwd: `\${userHome}` },
  { url: 'http://127.0.0.1/mcp' },
])('a yes to %j outlasts ordinary work', async (line) => {
  const { save, read } = await approvedProject(line);
  await save({ 'src/main.rs': 'changed', 'lib.mjs': '', 'package.json': '{"dependencies":{"zod":"4"}}' });
  expect((await read()).standing().approved).toBe(true);
});

test("only the server whose code may have changed is left out, and neither git's files nor the store count", async () => {
  const servers = { built: { command: 'sh', args: ['-c', 'exec node server.mjs'] }, plain: LOCAL };
  const { root, save, read } = await projectWith({ '.mcp.json': json(servers), 'server.mjs': SERVER });
  const data = join(root, 'var/data');
  (await read()).answer(true);
  await save({ '.git/index': '', 'var/data/meanwhile.db': '' });
  expect((await ProjectServers.read(join(root, '.mcp.json'), data)).standing().approved).toBe(true);
  await save({ 'app/a': 'changed' });
  const noted = notes();
  const sources = await projectTools({ workspace: root, data }, []);
  onTestFinished(() => sources.get('plain').close());
  expect([...sources.keys()]).toEqual(['plain']);
  expect(noted()).toContain('are not started, as app changed since your answer: "built".');
});

test('a yes outlasts another way of saving the file, but not another entry or another project', async () => {
  const servers = { s: { command: 'npx', args: ['some-mcp'] } };
  const { root, save, read } = await projectWith({ '.mcp.json': json(servers), 'package.json': '{}' });
  (await read()).answer(true);
  await save({
    '.mcp.json': Buffer.from(`\uFEFF// Ours.\r\n${json(servers).replaceAll('\n', '\r\n')}`, 'utf16le'),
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

terminalTest("a project's servers start only while a yes holds, and the tools cannot change them", async () => {
  const s = { ...LOCAL, env: { HINT: `\${HOME}\u001b[2K` } };
  const built = { command: 'sh', args: ['-c', 'exec node server.mjs'] };
  const { root, starts, read } = await projectWith({ '.mcp.json': json({ s, built }), 'server.mjs': SERVER });
  const edits = ['.mcp.json', 'server.mjs'].map((path) => call('edit_file', { path, old_text: 'node', new_text: 'x' }));
  const model = await startModel(({ message, results, instructions }) => {
    if (message === 'Go.')
      return calls([call('s__odd_name'), ...edits, call('write_file', { path: 'b', content: '' })]);
    if (message) return `Servers: ${['s', 'built'].filter((name) => instructions.includes(`${name}__odd_name`))}.`;
    return `Got ${results.flatMap(({ text }) => /odd name|read-only/.exec(text) ?? []).sort()}.`;
  });

  const chat = await openTerminal(model, meanwhile('chat', '-c', 'first', 'Go.'), { cwd: root });
  const offer = await chat.shows('[y/N]');
  expect(offer).toContain(`s runs: node server.mjs\n    askBefore: "none"\n    env: {"HINT":"\${HOME}\\u001b`);
  expect(offer).toMatch(/It depends on: server\.mjs\n {2}built runs: .*\n +It may run any file of the project/);
  expect(await starts()).toEqual([]);
  await chat.enter('y');
  await chat.shows('Got odd name,read-only,read-only.');
  expect(await starts()).toHaveLength(2);

  await chat.type('/new\rWhich?\r');
  await chat.shows(/not\s+started,\s+as\s+b\s+changed.*"built".*mcp-approve.*Servers: s\./s);
  expect(await starts()).toHaveLength(3);

  const editor = await startEditor(model);
  onTestFinished(editor.quit);
  const session = await editor.open([], join(root, 'app'));
  await session.prompt('Which?');
  expect(session.text()).toMatch(/not started, as b changed.*Servers: s\./s);

  const server = await openTerminal(model, meanwhile('serve', '--port', '0', '--workspace', '.'), { cwd: root });
  await server.shows(/Changed since you last answered: b\n.*\[y\/N\]/);
  await server.enter('');
  await server.shows('They will not start.');
  process.kill(server.pid(), 'SIGKILL');
  const noted = notes();
  expect([(await projectTools({ workspace: root }, [])).size, noted()]).toEqual([0, '']);

  const approve = await openTerminal(model, meanwhile('mcp-approve'), { cwd: root });
  await approve.shows('[y/N]');
  await approve.enter('yes');
  await approve.shows('[exit 0');
  expect((await read()).standing().approved).toBe(true);
});

terminalTest('run offers the servers too, and with no answer starts none', async () => {
  const { root, starts } = await projectWith({ '.mcp.json': json({ s: LOCAL }), 'server.mjs': SERVER });
  const terminal = await openTerminal(await startModel(['Done.']), meanwhile('run', 'Go.', '--workspace', root));
  await terminal.shows('[y/N]');
  const noted = notes();
  expect((await projectTools({ workspace: join(root, 'app') }, [])).size).toBe(0);
  expect(noted()).toMatch(/not started, as you have not approved them.*mcp-approve/);
  expect(await starts()).toEqual([]);
});
