import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { open } from '../../src/index.js';
import { call, calls } from '../../src/testing/index.js';
import { mcpTools, standardTools } from '../../src/tools/index.js';
import { runCommand } from '../support/command.js';
import { openOn, resultsOf, startModel } from '../support/harness.js';
import { own } from '../support/mcp.js';
import { caller, failure } from '../support/tools.js';

const SECRET = 'made-up-secret';
const SECRETS = Object.fromEntries(
  `.ssh/id_ed25519 .npmrc .netrc .git-credentials .bash_history .aws/credentials .cargo/credentials.toml
  .config/gh/hosts.yml .config/unknown-app/login .cache/huggingface/token .local/share/meanwhile/meanwhile.db
  .codex/auth.json .codex/sessions/1.jsonl .nvm/versions/node/v1/etc/npmrc .m2/settings.xml`
    .split(/\s+/)
    .map((path) => [path, `token=${SECRET}\n`]),
);

async function fill(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
}

/** A throwaway home with made-up keys and these files. `tools` gives the standard tools in one of its folders. */
async function inHome(files = {}) {
  const top = await realpath(await mkdtemp(join(tmpdir(), 'home-test-')));
  onTestFinished(() => rm(top, { recursive: true, force: true }));
  const home = join(top, "ann's [home]");
  await fill(home, { ...SECRETS, 'project/.keep': '', ...files });
  vi.stubEnv('HOME', home).stubEnv('XDG_DATA_HOME', join(home, '.local/share'));
  for (const name of ['CODEX_HOME', 'MEANWHILE_DATA', 'XDG_CONFIG_HOME', 'GIT_CONFIG_GLOBAL']) {
    vi.stubEnv(name, undefined);
  }
  onTestFinished(() => void vi.unstubAllEnvs());
  const tools = (folder = 'project', options = {}) => {
    const use = caller(standardTools({ workspace: join(home, folder), ...options }));
    return { use, shell: async (command) => (await use('shell', { command })).text };
  };
  const git = (folder, ...args) => execFileSync('git', args, { cwd: join(home, folder), stdio: 'pipe' });
  return { top, home, project: join(home, 'project'), tools, git };
}

const catAll = `cd ~; cat ${Object.keys(SECRETS).join(' ')}`;

describe('the home', () => {
  test('is hidden except for toolchains and what is named as readable, and a refusal says so', async () => {
    const { home, project, tools } = await inHome({
      'notes/diary': SECRET,
      'data/table.csv': 'a,b\n',
      '.cargo/config.toml': '[build]\n',
      '.npm/_cacache/index': 'cached\n',
    });
    await symlink(join(home, '.ssh'), join(project, 'keys'));
    const { shell } = tools();
    const text = await shell(`cat keys/* ../notes/diary; ${catAll} data/* .cargo/config.toml .npm/_cacache/index`);
    expect(text).toMatch(/\[build\]\ncached\n\(.*hides.*--readable PATH.*set unsandboxed/);
    expect(text).not.toMatch(/made-up-secret|a,b/);
    expect(await shell('echo lost > ~/report.txt')).toMatch(/^Exit code 1.*write only to the workspace/s);

    const named = tools('project', { readable: ['~/data', join(home, '.netrc')] });
    expect(await named.shell('cat ~/data/table.csv ~/.netrc')).toBe(`Exit code 0.\na,b\ntoken=${SECRET}\n`);
    const whole = await tools('project', { readable: ['~'] }).shell('cd ~; cat data/* .ssh/* .codex/* .local/*/*/*');
    expect([whole.includes('a,b'), whole.includes(SECRET)]).toEqual([true, false]);
  });

  test('shows the path that --readable names', async () => {
    const { project } = await inHome({ 'data/table.csv': 'a,b', 'notes/diary': SECRET });
    const read = calls([call('shell', { command: 'cat ~/notes/diary ~/data/table.csv' })]);
    const model = await startModel(({ message, results }) => (message ? read : results[0].text));
    const flags = ['--workspace', '.', '--readable', '../data'];
    const { stdout } = await runCommand(model, ['run', 'Go.', ...flags], { cwd: project });
    expect([stdout.includes('a,b'), stdout.includes(SECRET)]).toEqual([true, false]);
  });

  test('keeps its keys and settings from a workspace that is the home itself', async () => {
    const { home, tools } = await inHome({ 'notes/diary': 'dear\n', '.local/bin/hello': '#!/bin/sh\necho hello' });
    const { shell, use } = tools('.');
    const text = await shell(`${catAll}; cat notes/diary; .local/bin/hello; touch .local/bin/new made; mv .config c`);
    expect(text).toContain('dear\nhello\n');
    expect(text).not.toContain(SECRET);
    expect(['.local/bin/new', 'made', '.config'].map((path) => existsSync(join(home, path)))).toEqual([
      false,
      true,
      true,
    ]);
    for (const path of Object.keys(SECRETS)) expect(await use('read_file', { path })).toEqual(failure(/hidden/));
  });

  test('is hidden when it is reached through a link, and a link in the workspace shows none of it', async () => {
    const { top, home, project, tools } = await inHome({ 'notes/diary': SECRET, 'disk/nvm/file': 'toolchain\n' });
    await symlink(home, join(top, 'link'));
    await symlink('disk/nvm', join(home, '.volta'));
    await symlink(join(home, 'notes'), join(project, '.venv'));
    vi.stubEnv('HOME', join(top, 'link')).stubEnv('VIRTUAL_ENV', join(top, 'link/project/.venv'));
    const text = await tools().shell(`cat .venv/diary "${home}"/.npmrc; ${catAll} notes/diary .volta/file`);
    expect([text.includes('toolchain\n'), text.includes(SECRET)]).toEqual([true, false]);
  });
});

describe('real work, with no options', () => {
  const has = (program) => spawnSync(program, ['--version']).status === 0;
  const onPath = (...folders) => vi.stubEnv('PATH', [...folders, process.env.PATH].join(':'));

  test('Node under a version manager runs tests and a global package', async () => {
    const version = '.nvm/versions/node/v1';
    const { home, tools } = await inHome({
      [`${version}/bin/node`]: `#!/bin/sh\nMANAGED=yes exec '${process.execPath}' "$@"`,
      [`${version}/lib/node_modules/lint/cli.js`]: "#!/usr/bin/env node\nconsole.log(require('./rules.js'))",
      [`${version}/lib/node_modules/lint/rules.js`]: "module.exports = 'clean'",
      'project/a.test.js': "require('node:test')('a', () => require('node:assert').ok(process.env.MANAGED))",
    });
    await symlink('../lib/node_modules/lint/cli.js', join(home, version, 'bin/lint'));
    onPath(join(home, version, 'bin'));
    expect(await tools().shell('node --test >/dev/null && lint')).toBe('Exit code 0.\nclean\n');
  });

  test.runIf(has('python3'))("Python runs in a virtual environment that is made from a manager's version", async () => {
    const python = execFileSync('python3', ['-c', 'import sys; print(sys.executable)'], { encoding: 'utf8' }).trim();
    const { home, tools } = await inHome({
      '.pyenv/shims/python': '#!/bin/sh\nexec ~/.pyenv/versions/"$(cat ~/.pyenv/version)"/python "$@"',
      '.pyenv/version': '3',
      '.pyenv/versions/3/python': `#!/bin/sh\nexec '${python}' "$@"`,
      'project/main.py': 'import sys; print(sys.prefix != sys.base_prefix)',
    });
    onPath(join(home, '.pyenv/shims'));
    const command = 'python -m venv --without-pip .venv && . .venv/bin/activate && python main.py';
    expect(await tools().shell(command)).toBe('Exit code 0.\nTrue\n');
  });

  test.runIf(has('cargo'))('cargo builds and runs a crate', async () => {
    // The throwaway home has no toolchain of its own.
    vi.stubEnv('RUSTUP_HOME', process.env.RUSTUP_HOME ?? join(process.env.HOME, '.rustup'));
    const { tools } = await inHome({
      'project/Cargo.toml': '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
      'project/src/main.rs': 'fn main() { println!("{}", env!("GREETING")); }',
      '.cargo/config.toml': '[env]\nGREETING = "hello"\n',
    });
    await rm(join(process.env.HOME, '.cargo/credentials.toml'));
    expect(await tools().shell('cargo run --quiet --offline')).toBe('Exit code 0.\nhello\n');
  });

  test.runIf(has('make') && has('cc'))('make builds a C program', async () => {
    const { tools } = await inHome({
      'project/Makefile': 'run: a\n\t./a\n',
      'project/a.c': '#include <stdio.h>\nint main(void) { puts("hello"); }',
    });
    expect(await tools().shell('make -s')).toBe('Exit code 0.\nhello\n');
  });

  test("git has the user's name and settings but no token, also in a subfolder and in a worktree", async () => {
    const { tools, git } = await inHome({
      '.gitconfig': `[include]\npath = dotfiles/git\n[url "https://${SECRET}@example.com/"]\ninsteadOf = ex:
        [github]\noauth = ${SECRET}\n[http]\nextraHeader = Authorization: ${SECRET}\n[core]\nexcludesFile = ~/dotfiles/ignore`,
      'dotfiles/git': '[user]\nname = "Ann \\"A\\" Ö"\nemail = ann@example.com\n[alias]\nst = status --short',
      'dotfiles/ignore': '*.log',
      'project/src/a': '',
    });
    for (const args of ['init', 'add .', 'commit -m first', 'worktree add ../tree']) git('project', ...args.split(' '));
    for (const folder of ['project', 'project/src', 'tree']) {
      const command = 'touch a.log new; git st; rm new; git log --format=%s; git config user.name';
      expect(await tools(folder).shell(command)).toBe('Exit code 0.\n?? new\nfirst\nAnn "A" Ö\n');
    }
    const { shell } = tools();
    expect(await shell('git config --list; cat ~/.gitconfig ~/dotfiles/git')).not.toContain(SECRET);
    const scratch = 'git init -q $TMPDIR/a && cd $TMPDIR/a && git commit -q --allow-empty -m a && git log --format=%ae';
    expect(await shell(scratch)).toBe('Exit code 0.\nann@example.com\n');
    expect(await shell('git commit --allow-empty -m b')).toMatch(/read-only unless you set git/);
  });
});

describe("what is the host's own", () => {
  test.each(['app/data', '.'])(
    'the data folder %s and the logins are hidden with nothing to configure',
    async (folder) => {
      const { project, tools } = await inHome({ 'project/codex/auth.json': SECRET, 'project/sign-ins/a': SECRET });
      const { shell, use } = tools();
      const data = join(project, folder);
      const runtime = await open({ data, codex: { home: join(project, 'codex') } });
      onTestFinished(() => runtime.close());
      await mcpTools({}, { credentials: join(project, 'sign-ins') });
      await runtime.conversation(SECRET);
      await writeFile(join(data, 'token'), SECRET);
      const before = await readdir(data, { recursive: true });

      const reads = `grep -ra ${SECRET.slice(0, -1)} .`;
      expect(await shell(`${reads}; mv app other; rm -rf app ./*; ${reads}`)).not.toContain(SECRET);
      expect(await readdir(data, { recursive: true })).toEqual(before);
      for (const path of [
        `${folder}/meanwhile.db`,
        `${folder}/token`,
        `${folder}/hosts/a`,
        'codex/auth.json',
        'sign-ins/a',
      ]) {
        expect(await use('read_file', { path })).toEqual(failure(/hidden/));
        expect(await use('write_file', { path, content: '' })).toEqual(failure(/hidden/));
      }
    },
  );

  test('every .git is read-only, and the files beside it are not', async () => {
    const { project, tools, git } = await inHome({ 'project/[a] b/lib/file': '' });
    git('project/[a] b/lib', 'init');
    git('project', 'init', '--separate-git-dir', 'kept', 'linked');
    const paths = ['[a] b/lib/.git/hooks/pre-commit', 'linked/.git', 'kept/config', '[a] b/lib/file'];
    await tools().shell(`for p in '${paths.join("' '")}'; do echo changed >> "$p"; done`);
    const texts = await Promise.all(paths.map((path) => readFile(join(project, path), 'utf8').catch(() => '')));
    expect(texts.map((text) => text.includes('changed'))).toEqual([false, false, false, true]);
    expect(await tools().use('write_file', { path: 'kept/hooks/a', content: '' })).toEqual(failure(/read-only/));
  });

  test('what a module or an MCP server loads is read-only, also before it is loaded', async () => {
    const loaded = {
      'tools.mjs':
        "import './lib/a.mjs';\nimport 'dep';\nconst later = () => import('./later.cjs');\nexport default [];",
      'lib/a.mjs': "\uFEFFexport * from\r\n  '../b.mjs';\r\n",
      'b.mjs': '',
      'later.cjs': "require('./settings')",
      'settings.json': '{}',
      'node_modules/dep/index.js': '',
      'node_modules/other/index.js': '',
      'server.mjs': `import './helper.mjs';\nimport ${JSON.stringify(own.args[0])};`,
      'helper.mjs': '',
    };
    const free = ['lib/free.mjs', 'node_modules/.cache/a'];
    const { project } = await inHome();
    await fill(project, {
      ...loaded,
      'mcp.json': JSON.stringify({ mcpServers: { s: { ...own, args: ['server.mjs'] } } }),
    });
    const command = `mv lib moved; for p in ${[...Object.keys(loaded), ...free].join(' ')}; do echo changed >> $p; done`;
    const edit = call('edit_file', { path: 'later.cjs', old_text: 'require', new_text: 'changed' });
    const model = await startModel(({ message }) => (message ? calls([edit, call('shell', { command })]) : 'Done.'));
    const flags = ['-c', 'c', '--workspace', '.', '--tools', 'tools.mjs', '--mcp', 'mcp.json'];
    expect(await runCommand(model, ['run', 'Go.', ...flags], { cwd: project })).toMatchObject({ code: 0 });
    for (const [path, text] of Object.entries(loaded)) expect(await readFile(join(project, path), 'utf8')).toBe(text);
    for (const path of free) expect(await readFile(join(project, path), 'utf8')).toBe('changed\n');
    expect(resultsOf(await (await openOn(model)).read('c')).map(({ text }) => text)).toEqual([
      expect.stringMatching(/host runs it outside the sandbox, so it is read-only/),
      expect.stringMatching(/what the host itself uses: .*tools\.mjs/),
    ]);
  });
});
