// Runs the code blocks of the manual of 0.1.0, as they were printed, on today's build. Its examples run beside today's (`versionsOf`).
import { spawn, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { transformSync } from 'esbuild';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { listen } from '../../src/server/listen.js';
import { call, calls } from '../../src/testing/index.js';
import { follow, MAIN, ROOT, runCommand } from '../support/command.js';
import { deferred, startModel } from '../support/harness.js';
import { RELEASE } from '../support/released-programs.js';

const pageOf = (name: string) => readFileSync(join(RELEASE, name === 'README' ? '' : 'docs', `${name}.md`), 'utf8');
const blocksOf = (page: string) =>
  Array.from(pageOf(page).matchAll(/^```(\w*)\n(.*?)^```$/gms), ([, language, code]) => ({
    language,
    // Two blocks show one method of an agent or a tool.
    code: /^async \w+\(/.test(code) ? `export default {\n${code}};` : code,
  }));
/** A page's code blocks count from 1. */
const block = (page: string, number: number) => blocksOf(page)[number - 1].code;

function save(name: string, contents: string) {
  const path = join(mkdtempSync(join(RELEASE, 'program-')), name);
  writeFileSync(path, contents);
  return path;
}

/** Runs code in this process. `names` are those that the page leaves to the reader. Vitest leaves an .mjs file to Node. */
function run(code: string, names = {}) {
  for (const [name, value] of Object.entries(names)) vi.stubGlobal(name, value);
  return import(save('block.mjs', transformSync(code, { loader: 'ts' }).code));
}

const { open, tool, z, createHandler } = await run(`
  export { open, tool } from 'meanwhile-codex';
  export { createHandler } from 'meanwhile-codex/server';
  export { z } from 'zod';`);
const echo = (name: string) => tool({ name, description: '', input: z.looseObject({}), run: () => `${name} ran` });

/** Makes the call that a message spells out, as in `deploy {"version":"1"}`, and repeats each result. */
function obey({ message, results }) {
  const [, name, input] = /^(\w+) (\{.*\})$/.exec(message ?? '') ?? [];
  if (name) return calls([call(name, JSON.parse(input))]);
  return message ? `Read: ${message}` : results.map(({ text }) => text).join();
}

/** Makes a scripted model the one that `open` finds by default, as it finds the reader's login. */
async function signIn(script = obey) {
  const model = await startModel(script);
  vi.stubEnv('CODEX_HOME', model.codex.home).stubEnv('MEANWHILE_DATA', model.data);
  vi.stubEnv('XDG_CONFIG_HOME', join(model.data, '../config'));
  for (const [name, value] of Object.entries({ open, tool, z })) vi.stubGlobal(name, value);
  return model;
}

function closing(resource) {
  onTestFinished(() => resource.close());
  return resource;
}

afterEach(() => void vi.unstubAllEnvs().unstubAllGlobals());

test('the whole programs print what they did', async () => {
  const model = await startModel(({ boxes }) => {
    const result = boxes.find(({ type }) => type === 'Tool Result');
    if (result) return `42, and I ${result.contents.split('\n').at(-1)}.`;
    return boxes.some(({ type }) => type === 'Tool Call') ? '42.' : call('build', { target: 'docs' });
  });
  const programs = [block('README', 3), block('testing', 1), block('state-and-shim', 1)];
  const ends = await Promise.all(programs.map((code) => runCommand(model, [], { main: save('main.js', code) })));
  expect(ends).toMatchObject([
    { code: 0, stdout: '42, and I built docs.\n' },
    { code: 0, stdout: expect.stringMatching(/pass 1\n.*fail 0/) },
    { code: 0, stdout: 'I built docs.\n' },
  ]);
});

test('the tools of library.md and long-jobs.md are approved, wrapped, saved and resolved', async () => {
  await signIn((request) => (request.message?.startsWith('Run the tests.') ? '{"passed":7}' : obey(request)));
  const [archive, askSomebody, started] = [vi.fn(), vi.fn(async () => true), deferred()];
  const { deploy } = await run(`${block('library', 1)}export { deploy };`, { upload: (version) => `/v/${version}` });
  const [definition, later] = block('long-jobs', 1).split('// Later, in any process:');
  const { ci } = await run(`${definition}export { ci };`, { startPipeline: (_commit, job) => started.resolve(job) });
  const { default: saving } = await run(block('long-jobs', 2), { archive });
  const { default: wrapping } = await run(block('agents', 3), {
    mayUse: (tenant, name) => tenant === 'acme' && name !== 'premium',
    redact: (result) => JSON.parse(JSON.stringify(result ?? null).replace('/v/', '/hidden/')),
  });
  const tools = [deploy, ci, echo('premium'), tool({ ...echo('archive'), rerun: true, ...saving })];
  const runtime = closing(await open({ agents: [{ name: 'ops', tools, ...wrapping }] }));
  const chat = await runtime.conversation('chat', { context: { tenant: 'acme' } });

  const deciding = run(block('library', 4), { chat, askSomebody });
  expect(await chat.ask('deploy {"version":"3","production":true}')).toBe('{"url":"/hidden/3"}');
  expect(askSomebody.mock.calls).toEqual([['deploy', '{"version":"3","production":true}']]);
  expect(await chat.ask('premium {}')).toContain('not in your plan');
  await chat.ask('archive {"urls":["a","b"]}');
  expect(archive.mock.calls.map(([url]) => url)).toEqual(['a', 'b']);
  const answer = chat.ask('ci {"commit":"4f2a"}');
  await run(later, { runtime, ...(await started.promise) });
  expect(await answer).toBe('passed');
  expect((await run(`${block('library', 3)}export { report };`)).report).toEqual({ passed: 7 });
  await runtime.close();
  await deciding;
});

test('the lead of agents.md asks its reviewer, and the list is filtered', async () => {
  const model = await signIn();
  const names = { readFile: echo('read'), runTests: { ...echo('refund'), approval: true } };
  const { runtime, chat } = await run(`${block('agents', 1)}export { runtime, chat };`, names);
  closing(runtime);
  expect(await chat.ask('reviewer {"task":"read {}"}')).toContain('read ran');
  expect(model.requests[1].instructions).toContain('Follow the style guide of acme.');
  await chat.send('refund {}');
  const list = async () => (await run(`export default ${block('agents', 2)}`, { runtime })).default;
  await expect.poll(list).toMatchObject([{ id: 'change-31' }]);
});

test('the blocks of client.md talk to a server, and page back through a history', async () => {
  await signIn();
  const runtime = closing(await open());
  const box = (_, index) => ({
    id: index + 1,
    type: 'User Message',
    contents: 'Hi.',
    hiddenType: '',
    hiddenContents: '',
  });
  await runtime.import(
    'docs',
    Array.from({ length: 60 }, box)
      .map((each) => JSON.stringify(each))
      .join('\n'),
  );
  const server = await listen(createHandler(runtime, { token: 'secret' }), '127.0.0.1', 0);
  onTestFinished(() => server.close(runtime.close()));
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const code = `${block('client', 1).replace('6326', `${server.port}`)}export { runtime, chat };`;
  const { runtime: client, chat } = await run(code, { token: 'secret' });
  expect(log.mock.calls).toEqual([['Read: Build the docs.']]);

  const drawn = deferred();
  const following = run(block('client', 2), {
    chat,
    showBanner() {},
    draw: (view) => view.status && drawn.resolve(view),
  });
  const view = await drawn.promise;
  expect(view.boxes).toHaveLength(50);
  await run(block('client', 3), { view });
  expect(view.firstBoxId).toBe(1);
  await client.close();
  await following;
});

test('the blocks of tools.md and mcp.md give the model their tools', async () => {
  await signIn();
  const folder = dirname(
    save(
      'notes-server.js',
      `
    import { serveStdio } from '@modelcontextprotocol/server/stdio';
    import { sdkServer } from '${join(ROOT, 'test/support/mcp-sdk-server.js')}';
    serveStdio(sdkServer().make);`,
    ),
  );
  process.chdir(folder);
  onTestFinished(() => process.chdir(ROOT));
  const ask = async (runtime, text) => (await runtime.conversation(crypto.randomUUID())).ask(text);

  const { runtime } = await run(`${block('tools', 1)}export { runtime };`);
  expect(await ask(closing(runtime), 'shell {"command":"ls"}')).toContain('notes-server.js');

  const asking = 'export const note = await ask(runtime, \'notes__read_resource {"uri":"note://1"}\');';
  expect((await run(block('mcp', 2).replace('// ...', asking), { ask })).note).toContain('A note.');

  // The changelog's step: a tool that is not marked harmless now asks for approval, unless `askBefore` is `none`.
  const config = { notes: { command: 'node', args: ['notes-server.js'], askBefore: 'none' } };
  const code = `import { mcpTools } from 'meanwhile-codex/tools';\nexport default ${block('mcp', 3)}`;
  const { default: servers } = await run(code, { config, showForm: async () => ({ name: 'Ann' }) });
  expect(await ask(closing(await open({ tools: [closing(servers)] })), 'notes__greet {}')).toBe('Hello, Ann.');
});

test('the shell commands of command.md, data.md and server.md work', async () => {
  const model = await signIn((request) =>
    request.message === 'Wait.' ? calls([call('job'), call('job')], { wait: 'none' }) : obey(request) || 'Waiting.',
  );
  const job = "{ name: 'job', description: '', input: { type: 'object' }, run: (_, { defer }) => defer() }";
  const folder = dirname(save('agents.js', `const readChange = ${job};\n${block('command', 4)}`));
  const bin = join(folder, '../bin');
  mkdirSync(bin);
  writeFileSync(join(bin, 'meanwhile'), `#!/bin/sh\nexec node '${MAIN}' "$@"\n`, { mode: 0o755 });
  const env = { ...process.env, PATH: bin + delimiter + process.env.PATH, MEANWHILE_TOKEN: 'secret' };
  function shell(commands: string) {
    const child = spawn('bash', ['-e', '-o', 'pipefail', '-c', commands], { cwd: folder, env, detached: true });
    return follow(child, '', () => spawnSync('bash', ['-c', `kill -KILL -- -${child.pid}`]));
  }
  async function printedBy(commands: string) {
    const { code, stdout, stderr } = await shell(commands).done;
    expect(code, stderr).toBe(0);
    return stdout;
  }
  await printedBy('git init -q; echo before > ci.log; git add ci.log; echo "3 tests failed" > ci.log');

  expect(await printedBy(block('command', 1))).toMatch(/^Read: Fix the failing test\.\nRead: diff --git/);
  expect(await printedBy(block('command', 2))).toContain('Read: Run the long tests.');
  expect(await printedBy(`meanwhile rules --add "git push" >&2\n${block('command', 3)}`)).toMatch(
    /packages\.\n.*npm test\n$/s,
  );

  const { default: agents } = await import(join(folder, 'agents.js'));
  const runtime = closing(await open({ agents }));
  const chat = await runtime.conversation('pr-7', { agent: 'reviewer' });
  await chat.send('Wait.');
  await model.request(({ boxes }) => boxes.filter(({ type }) => type === 'Tool Call').length === 2);
  await expect
    .poll(() => chat.status())
    .toMatchObject({ state: 'waiting', calls: [{ deferred: expect.anything() }, { deferred: expect.anything() }] });
  for (let more = 0; more < 3; more++) await chat.ask('More.', { wait: 'reply' });
  await runtime.close();
  expect(await printedBy(block('command', 5))).toMatch(/All 212 tests passed\..*3 tests failed/s);
  const listed = await printedBy(`{\n${block('data', 1)}} >&2\nmeanwhile list`);
  expect(['copy', 'retry', 'pr-7'].filter((id) => new RegExp(`^${id} `, 'm').test(listed))).toEqual(['copy', 'retry']);

  const [, port] = await shell(block('server', 1).replace('serve', 'serve --port 0')).printed(/at http:\S+:(\d+)/);
  // The stream of events never ends, so it goes to the background.
  const api = shell(block('server', 2).replace('6326', port).replace(' -N', ' -N &'));
  await api.printed(/Read: Build the docs\./);
  await api.printed(/"System Message","contents":"CI passed\."/);
});

test('every command and flag that the manual names still exists', async () => {
  const shared = 'data store workspace tools mcp model effort instructions search allow approve-changes';
  const talking = `${shared} conversation attach agent context title budget`;
  const flags = {
    chat: `${talking} no-workspace continue server`,
    run: `${talking} json retry background`,
    resolve: `${shared} error`,
    serve: `${shared} agent host allow-host capacity`,
    worker: 'store tools agent concurrency drain',
    list: 'agent state context parent query',
    update: 'title context model effort budget tools',
    export: 'full data',
    import: 'store',
    fork: 'at',
    rules: 'add remove',
    doctor: 'live',
    'mcp-login': 'mcp forget',
  };
  const help = (...args) => follow(spawn(process.execPath, [MAIN, ...args, '--help']), '').done;
  const commands = (await help()).stdout.match(/(?<=^ {2})[a-z-]+/gm);
  expect(commands).toEqual(expect.arrayContaining([...Object.keys(flags), 'stop', 'delete', 'backup', 'login', 'acp']));
  for (const [command, names] of Object.entries(flags)) {
    const offered = (await help(command)).stdout.match(/(?<=^ {2}(?:-\w, )?--)[a-z-]+/gm);
    expect(offered, command).toEqual(expect.arrayContaining(names.split(' ')));
  }
});

test('the code blocks, and the names in the text, fit the types of the package', async () => {
  const pages = ['README', ...readdirSync(join(RELEASE, 'docs')).map((name) => name.replace('.md', ''))];
  const blocks = pages.flatMap(blocksOf).filter(({ language }) => /^[jt]sx?$/.test(language));
  const readersOwn = `
    readFile runTests readChange mayUse redact token showBanner draw url tools upload askSomebody startPipeline
    conversationId callId archive config showForm`.match(/\w+/g);
  const names = `declare global {
    const { open, tool }: typeof import('meanwhile-codex');
    const { mcpTools }: typeof import('meanwhile-codex/tools');
    const { z }: typeof import('zod');
    const runtime: import('meanwhile-codex').Runtime;
    const chat: import('meanwhile-codex').ConversationApi;
    const view: import('meanwhile-codex/client').ConversationView;
    const ${readersOwn.map((name) => `${name}: any`)};
  }`;
  const files = [
    ...blocks.map(({ language, code }) => save(`block.${language}`, code)),
    save('names.ts', names),
    join(ROOT, 'test/fixtures/release-0.1.0-names.ts'),
  ];
  const compilerOptions = {
    module: 'nodenext',
    moduleDetection: 'force',
    lib: ['es2024'],
    types: ['node'],
    jsx: 'preserve',
    checkJs: true,
    strict: false,
    skipLibCheck: true,
    noEmit: true,
  };
  const project = save('tsconfig.json', JSON.stringify({ compilerOptions, files }));
  const tsc = spawn(join(ROOT, 'node_modules/.bin/tsc'), ['--project', project]);
  expect(await follow(tsc, '').done).toMatchObject({ stdout: '', code: 0 });
  expect(blocks).toHaveLength(21);
});
