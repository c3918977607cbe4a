import { execFile } from 'node:child_process';
import { cp, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { ROOT } from '../support/command.js';
import { expectFirstAgentToRun, FIRST_AGENT } from '../support/first-agent.js';
import { startModel } from '../support/harness.js';
import { pdfOf } from '../support/pdf.js';

const manifest = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8'));
const entries = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => manifest.name + path.slice(1));

let folder = '';

/** Runs a program in the user's project, and returns its stdout. */
async function run(program, args, { cwd = folder, env = {} } = {}) {
  const options = { cwd, env: { ...process.env, ...env } };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'meanwhile-package-'));
  await writeFile(join(folder, 'package.json'), '{ "type": "module" }');
  // No scripts run: packing would rebuild dist under other tests, and compiling SQLite takes minutes.
  await run('npm', ['pack', '--ignore-scripts', '--pack-destination', folder], { cwd: ROOT });
  const sqlite = 'node_modules/better-sqlite3';
  const { version } = JSON.parse(await readFile(join(ROOT, sqlite, 'package.json'), 'utf8'));
  const packages = [
    `./${manifest.name}-${manifest.version}.tgz`,
    `better-sqlite3@${version}`,
    `@types/node@${manifest.devDependencies['@types/node']}`,
  ];
  await run('npm', ['install', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', ...packages], {
    env: { NODE_EXTRA_CA_CERTS: process.env.REGISTRY_CA_CERTS },
  });
  const addon = `${sqlite}/build/Release/better_sqlite3.node`;
  await cp(join(ROOT, addon), join(folder, addon));
}, 300_000);

afterAll(() => rm(folder, { recursive: true, force: true }));

test('the tarball holds the build, the docs and the licence, and no tests', async () => {
  const files = await readdir(join(folder, 'node_modules', manifest.name), { recursive: true });
  expect(files).toEqual(expect.arrayContaining(['LICENSE', 'README.md', join('docs', 'testing.md')]));
  expect(files.filter((file) => /^(?:src|test)\b|\.test\./.test(file))).toEqual([]);
});

test('every entry point loads with no optional package installed', async () => {
  const script = 'for (const name of process.argv.slice(1)) console.log(Object.keys(await import(name)).length > 0)';
  const printed = await run(process.execPath, ['--input-type=module', '--eval', script, ...entries]);
  expect(printed).toBe('true\n'.repeat(entries.length));
});

test("the types pass strict checks, and a tool's input is typed from its schema", async () => {
  // The types of the `ai` package, which that entry uses, do not pass these checks themselves.
  const checked = entries.filter((name) => !name.endsWith('/ai-sdk'));
  const source = `${checked.map((name, index) => `export * as entry${index} from '${name}';`).join('\n')}
    import { open, tool } from 'meanwhile-codex';
    import { Adapter, Shim } from 'meanwhile-codex/codex';
    import { codec } from 'meanwhile-codex/state';
    import { z } from 'zod';

    const build = tool({
      name: 'build',
      description: '',
      input: z.object({ target: z.string(), jobs: z.number().default(1) }),
      run(input, { progress }) {
        progress(input.target + input.jobs.toFixed());
        // @ts-expect-error: it is a string
        input.target.toFixed();
        // @ts-expect-error: there is no such field
        return input.other;
      },
    });
    const plain = tool({ name: 'plain', description: '', input: { type: 'object' }, run: (input) => input.anything });
    const chat = await (await open({ tools: [build, plain] })).conversation('chat');
    export const reply: string = await chat.ask('Go.');
    export const shim = new Shim({ adapter: new Adapter(), codec, instructions: '', launcher: { launchStage() {} } });`;
  const compilerOptions = { strict: true, skipLibCheck: false, noEmit: true, module: 'nodenext', types: ['node'] };
  await writeFile(join(folder, 'types.ts'), source);
  await writeFile(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['types.ts'] }));
  expect(await run(join(ROOT, 'node_modules/.bin/tsc'), [])).toBe('');
});

test('the transport has the type that useChat takes', async () => {
  const source = `
    import type { ChatTransport, UIMessage } from 'ai';
    import { chatTransport } from 'meanwhile-codex/ai-sdk';

    export const transport: ChatTransport<UIMessage> = chatTransport({ url: '/' });
    // @ts-expect-error: it needs an address
    chatTransport({});`;
  const paths = { ai: [join(ROOT, 'node_modules/ai/dist/index.d.ts')] };
  const compilerOptions = { strict: true, skipLibCheck: true, noEmit: true, module: 'nodenext', paths };
  await writeFile(join(folder, 'transport.ts'), source);
  await writeFile(join(folder, 'transport.json'), JSON.stringify({ compilerOptions, files: ['transport.ts'] }));
  expect(await run(join(ROOT, 'node_modules/.bin/tsc'), ['--project', 'transport.json'])).toBe('');
});

test('the installed command runs a conversation', async () => {
  const model = await startModel(['Hello.']);
  const env = { CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data };
  expect(await run(join(folder, 'node_modules/.bin/meanwhile'), ['run', 'Hi.'], { env })).toBe('Hello.\n');
});

test('PostgreSQL without its packages says what to install', async () => {
  const listing = run(join(folder, 'node_modules/.bin/meanwhile'), ['list', '--store', 'postgres://127.0.0.1/none']);
  await expect(listing).rejects.toThrow('Run: npm install pg@8 graphile-worker@0.17 [missing_dependency]');
});

/** What docs/library.md asks of an ES module bundle, for the CommonJS packages in it. */
const ESM_BANNER =
  "const require = process.getBuiltinModule('module').createRequire(import.meta.url), __filename = import.meta.filename;";

/** Bundles a program into a new folder, with only SQLite and Codex installed beside it. */
async function bundle(source: string, format: 'esm' | 'cjs') {
  const deployed = await mkdtemp(join(tmpdir(), 'meanwhile-bundle-'));
  onTestFinished(() => rm(deployed, { recursive: true, force: true }));
  const external = ['better-sqlite3', '@openai/codex'];
  await mkdir(join(deployed, 'node_modules/@openai'), { recursive: true });
  for (const name of external) await symlink(join(folder, 'node_modules', name), join(deployed, 'node_modules', name));
  const outfile = join(deployed, format === 'esm' ? 'app.mjs' : 'app.cjs');
  await build({
    stdin: { contents: source, resolveDir: folder },
    bundle: true,
    platform: 'node',
    format,
    external,
    outfile,
    ...(format === 'esm' && { banner: { js: ESM_BANNER } }),
  });
  return { deployed, outfile };
}

test("the README's first agent and a script run on the installed library, and in a bundle", async () => {
  await writeFile(join(folder, 'first-agent.js'), FIRST_AGENT);
  const { deployed, outfile } = await bundle(FIRST_AGENT, 'esm');
  await Promise.all([expectFirstAgentToRun(folder, 'first-agent.js'), expectFirstAgentToRun(deployed, outfile)]);
});

test.each(['esm', 'cjs'])('an app that is bundled as %s runs with only SQLite and Codex beside it', async (format) => {
  const source = `
    import { open, tool } from 'meanwhile-codex';
    import { createHandler } from 'meanwhile-codex/server';
    import { mcpTools, standardTools } from 'meanwhile-codex/tools';
    async function main() {
      const plain = tool({ name: 'plain', description: '', input: { type: 'object' }, run: () => 'ran' });
      const mcp = await mcpTools({ all: { command: process.execPath, args: [process.argv[2]] } });
      const runtime = await open({ tools: [plain, mcp, ...standardTools({ workspace: '.' })] });
      const health = await createHandler(runtime, { token: 'a'.repeat(32) })(new Request('http://127.0.0.1/health'));
      const attachments = [{ name: 'a.pdf', data: Buffer.from('${pdfOf(['Terms']).toString('hex')}', 'hex') }];
      attachments.push({ name: 'a.txt', data: Buffer.from('\\uFEFFNotes', 'utf16le') });
      console.log(health.status, await (await runtime.conversation('chat')).ask('Go.', { attachments }));
      await runtime.close();
      await mcp.close();
    }
    main();`;
  const { deployed, outfile } = await bundle(source, format);
  const model = await startModel([
    calls([call('script', { code: 'return tools.plain({})' }), call('all__echo', { message: 'hi' })]),
    ({ results }) =>
      results
        .map(({ text }) => text)
        .sort()
        .join(),
  ]);
  const env = { CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data };
  const server = join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');
  expect(await run(process.execPath, [outfile, server], { cwd: deployed, env })).toMatch(
    /^200 Echo: hi,The script made 1 call.*\n> ran\n$/s,
  );
  expect(model.requests[0].text).toMatch(/\[Page 1 of 1\]\nTerms.*Notes/s);
});
