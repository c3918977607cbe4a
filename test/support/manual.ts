import { spawn, spawnSync } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { Script, ScriptedModel, ScriptedModelOptions } from '../../src/testing/index.js';
import { follow, MAIN, ROOT } from './command.js';
import { startModel } from './harness.js';

/** How to run the first example of one page of the manual, and what must come of it. */
export interface PageCase {
  /** What the model says. Leave it out if the example starts a scripted model of its own, or needs none. */
  readonly model?: Script;
  readonly modelOptions?: ScriptedModelOptions;
  /** The files that the reader already has, by their paths in the project. */
  readonly files?: Readonly<Record<string, string>>;
  /** The file names of the page's first blocks, in order. The block after them is the one that runs. */
  readonly saveAs?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  /** What the reader types. With null, stdin stays open for `drive`. */
  readonly input?: string | null;
  /** Changes what a test cannot use as it is written, such as a fixed port. */
  readonly edit?: (code: string) => string;
  /** What stdout must be or match, once the example has exited with 0. */
  readonly prints?: string | RegExp;
  /** Acts and asserts while the example runs. With no `prints`, the example need not exit. */
  readonly drive?: (example: Example) => Promise<void>;
  /** A piece of text from each block that the type check must leave out. */
  readonly unchecked?: readonly string[];
}

export interface Example extends ReturnType<typeof follow> {
  readonly model: ScriptedModel;
  readonly folder: string;
  /** Starts the example once more, on the same files and data. */
  again(): ReturnType<typeof follow>;
  /** Runs shell commands as the reader would in a second terminal. */
  shell(commands: string): ReturnType<typeof follow>;
}

/**
 * Declares a test for the first example of each page, which is named by its path from the root, and one test that checks the
 * types of all their code. `declarations` gives types to further names that the pages use without defining them.
 */
export function testPages(cases: Readonly<Record<string, PageCase>>, declarations = '') {
  test.each(Object.entries(cases))('the first example of %s does what the page says', runExample);
  test('the code on these pages fits the types of the package', async () => {
    expect(await typeErrors(cases, declarations)).toEqual([]);
  });
}

async function runExample(page: string, { model: script = [], saveAs = [], input = '', ...given }: PageCase) {
  const blocks = (await blocksOf(page)).map((block) => ({ ...block, code: given.edit?.(block.code) ?? block.code }));
  const { language, code } = blocks[saveAs.length];
  expect(language).toMatch(/^(?:js|sh)$/);
  const { folder, home, bin } = await newProject({
    ...given.files,
    ...Object.fromEntries(saveAs.map((name, index) => [name, blocks[index].code])),
    ...(language === 'js' && { 'example.mjs': code }),
  });
  const model = await startModel(script, given.modelOptions);
  const env = {
    ...process.env,
    PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter),
    XDG_CONFIG_HOME: join(home, 'config'),
    CODEX_HOME: model.codex.home,
    MEANWHILE_DATA: model.data,
    ...given.env,
  };
  function shell(commands: string, typed: string | null = '') {
    // A process group of its own lets the test end what the commands leave in the background.
    const child = spawn('bash', ['-e', '-o', 'pipefail', '-c', commands], { cwd: folder, env, detached: true });
    return follow(child, typed, () => spawnSync('bash', ['-c', `kill -KILL -- -${child.pid}`]));
  }
  const again = () => shell(language === 'js' ? 'exec node example.mjs' : code, input);

  const example = again();
  await given.drive?.({ ...example, model, folder, again, shell });
  if (given.drive && given.prints === undefined) return;
  const { code: exitCode, stdout, stderr } = await example.done;
  expect(exitCode, stdout + stderr).toBe(0);
  expect(stdout).toEqual(given.prints instanceof RegExp ? expect.stringMatching(given.prints) : given.prints);
}

export async function blocksOf(page: string) {
  const text = await readFile(join(ROOT, page), 'utf8');
  return Array.from(text.matchAll(/^```(\w*)\n(.*?)^```$/gms), ({ 1: language, 2: code, index }) => ({
    language,
    code,
    line: text.slice(0, index).split('\n').length,
  }));
}

/** Makes a folder that holds only `files`. This package and its development packages are installed in the folders above it. */
async function newProject(files: Readonly<Record<string, string>>) {
  const top = await mkdtemp(join(tmpdir(), 'meanwhile-manual-'));
  onTestFinished(() => rm(top, { recursive: true, force: true, maxRetries: 5 }));
  const home = join(top, 'home');
  const [folder, bin] = [join(home, 'project'), join(home, 'node_modules/.bin')];
  for (const path of [folder, bin]) await mkdir(path, { recursive: true });
  await symlink(join(ROOT, 'node_modules'), join(top, 'node_modules'));
  await symlink(ROOT, join(home, 'node_modules/meanwhile-codex'));
  await writeFile(join(home, 'package.json'), '{ "type": "module" }');
  await writeFile(join(bin, 'meanwhile'), `#!/bin/sh\nexec node '${MAIN}' "$@"\n`, { mode: 0o755 });
  for (const [name, contents] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), contents);
  }
  return { folder, home, bin };
}

/** The names that a page's later blocks take over from its first example. */
const COMMON_NAMES = `
  declare const open: typeof import('meanwhile-codex').open;
  declare const tool: typeof import('meanwhile-codex').tool;
  declare const runtime: import('meanwhile-codex').Runtime;
  declare const chat: import('meanwhile-codex').Conversation;
  declare const z: typeof import('zod').z;
`;

/** The errors about a name or a module that stands for the reader's own code. */
const READERS_OWN = /error TS(?:2304|2552|18004|2307: Cannot find module '(?!meanwhile-codex))/;

async function typeErrors(cases: Readonly<Record<string, PageCase>>, declarations: string) {
  const compilerOptions = {
    module: 'nodenext',
    moduleDetection: 'force',
    lib: ['es2024'],
    types: ['node'],
    checkJs: true,
    strict: false,
    skipLibCheck: true,
    noEmit: true,
  };
  const files = {
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'names.ts': `declare global { ${(COMMON_NAMES + declarations).replaceAll('declare ', '')} }`,
  };
  for (const [page, { unchecked = [] }] of Object.entries(cases)) {
    for (const { language, code, line } of await blocksOf(page)) {
      if (!/^[jt]s$/.test(language) || unchecked.some((text) => code.includes(text))) continue;
      // The blank lines make an error's line number that of the page.
      files[`${page}.${line}.${language}`] = '\n'.repeat(line) + code;
    }
  }
  const { folder } = await newProject(files);
  const tsc = spawn(join(ROOT, 'node_modules/.bin/tsc'), ['--pretty', 'false'], { cwd: folder });
  const { stdout, stderr } = await follow(tsc, '').done;
  return (stdout + stderr).split(/\n(?! )/).filter((error) => error !== '' && !READERS_OWN.test(error));
}
