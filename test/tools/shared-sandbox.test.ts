import { execFileSync, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { mkdir, readdir, readFile, statfs, symlink, utimes, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { standardTools } from '../../src/tools/index.js';
import { sweepSandboxFolders } from '../../src/tools/sandbox-folders.js';
import { caller, failure, inWorkspace } from '../support/tools.js';

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  return { ...real, statfs: vi.fn(real.statfs) };
});

const node = `'${process.execPath}'`;
const onLinux = describe.runIf(process.platform === 'linux');

/** The tools in a workspace, with a throwaway home that has these files. */
async function withHome(files = {}) {
  const folders = await inWorkspace();
  const userHome = join(dirname(folders.workspace), 'user');
  for (const [name, text] of Object.entries({ '.gitconfig': '[user]\nname=Ann\nemail=ann@example.com\n', ...files })) {
    await mkdir(dirname(join(userHome, name)), { recursive: true });
    await writeFile(join(userHome, name), text);
  }
  vi.stubEnv('HOME', userHome);
  for (const name of ['XDG_CACHE_HOME', 'CARGO_HOME', 'GOPATH', 'GIT_CONFIG_GLOBAL']) vi.stubEnv(name, undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const conversation = (workspace = folders.workspace, options = {}) => {
    const use = caller(standardTools({ workspace, codex: { home: folders.home }, ...options }));
    return (command, more = {}) => use('shell', { command, ...more });
  };
  const git = (cwd, ...words) => execFileSync('git', words, { cwd, encoding: 'utf8', stdio: 'pipe' }).trim();
  return { ...folders, userHome, conversation, git };
}

async function listening(...address) {
  const server = createServer((socket) => socket.end('hello')).listen(...address);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return server.address().port;
}

const heldNamespaces = () =>
  readdirSync('/proc/self/fd').filter((fd) => {
    const link = `/proc/self/fd/${fd}`;
    return existsSync(link) && /^(net|mnt|user):/.test(readlinkSync(link));
  });

onLinux("a conversation's commands", () => {
  test('share a loopback and a /tmp with each other, and with nobody else', async () => {
    const { conversation, workspace } = await withHome();
    const [ours, theirs] = [conversation(), conversation()];
    const [name, note] = [`/tmp/note-${process.pid}`, randomUUID()];
    const serve = `net.createServer((s) => s.end('dev')).listen(3000, () => console.log('up', Object.keys(os.networkInterfaces())))`;
    const server = ours(`echo ${note} > ${name} && touch /dev/shm/note || exit; ${node} -e "${serve}"`);
    await expect.poll(() => server.said.show.join()).toContain("up [ 'lo' ]");
    const visit = `cat $TMPDIR/note-*; cat < /dev/tcp/127.0.0.1/3000`;
    expect((await ours(visit)).text).toBe(`Exit code 0.\n${note}\ndev`);
    expect(await theirs(`grep -rsl --exclude-dir=node_modules ${note} /tmp; ${visit}`)).toEqual(
      failure(/^Exit code 1.\ncat: .*No such file.*refused/s),
    );
    expect(existsSync(name)).toBe(false);

    server.cancel();
    await server;
    await expect.poll(heldNamespaces).toEqual([]);
    expect(await ours(visit)).toEqual(failure(new RegExp(`\n${note}\n.*refused`, 's')));
    expect((await ours('ls -A $TMPDIR', { unsandboxed: true })).text).toBe('Exit code 0.');
    expect(await readdir(workspace)).toEqual([]);
  });

  test("write to caches that show the user's packages and leave them as they are", async () => {
    const files = {
      '.cache/pip/wheel': 'theirs\n',
      '.cache/huggingface/token': 'made-up-secret',
      '.npm/_cacache/index': '',
      '.cargo/bin/tool': '',
      '.cargo/registry/crate': 'crate\n',
      '.cargo/credentials.toml': 'made-up-secret',
    };
    const { conversation, workspace, userHome } = await withHome(files);
    vi.stubEnv('PATH', `${userHome}/.cache/bin:${process.env.PATH}`);
    await writeFile(join(workspace, 'package.json'), '{"name":"a","version":"1.0.0"}');
    const before = await readdir(userHome, { recursive: true });
    const ours = conversation();
    const change = `npm pack --silent --no-update-notifier && cd ~ && echo ours >> .cache/pip/wheel && mkdir -p .cache/bin .cargo/git $GOPATH
      rm .cargo/registry/crate; printf '#!/bin/sh' > .cache/bin/cat; chmod +x .cache/bin/cat; touch .cargo/bin/new 2>&- || echo closed`;
    expect((await ours(change)).text).toBe('Exit code 0.\na-1.0.0.tgz\nclosed\n');
    const look = 'cd ~; cat .cache/pip/wheel .cargo/registry/* .cache/*/token .cargo/*.toml 2>/dev/null';
    expect((await ours(look)).text).toBe('Exit code 1.\ntheirs\nours\n');
    expect((await conversation()(look)).text).toBe('Exit code 1.\ntheirs\ncrate\n');
    expect(await readdir(userHome, { recursive: true })).toEqual(before);
    expect(await readFile(join(userHome, '.cache/pip/wheel'), 'utf8')).toBe('theirs\n');
  });

  test('cannot redirect the mounts of the next command, or write to a read-only workspace through /tmp', async () => {
    const { conversation, workspace, outside } = await withHome();
    const ours = conversation(workspace, { approveChanges: true });
    const top = dirname(workspace);
    await ours(`touch made ../made; mv ${top} /tmp/moved; rm -rf /tmp/.git; ln -s ${outside} ${top} /tmp/.git`);
    expect((await ours('touch made', { write: true })).status).toBe('ok');
    expect(await ours('rm made')).toEqual(failure(/unless you set write/));
    expect([await readdir(workspace), await readdir(outside)]).toEqual([['made'], []]);
  });

  test('with network reach the host, and still no Unix socket, secret or file outside', async () => {
    const { conversation, workspace, userHome } = await withHome({ '.ssh/key': 'made-up-secret' });
    vi.stubEnv('SSH_AUTH_SOCK', 'made-up-secret');
    const port = await listening(0, '127.0.0.1');
    const sockets = [join(workspace, 'socket'), `\0meanwhile-test-${process.pid}`];
    for (const socket of sockets) await listening(socket);
    const probe = `for (const path of ${JSON.stringify(sockets)}) require('net').connect(path).on('error', (e) => console.log(e.code)).pipe(process.stdout)`;
    await writeFile(join(workspace, 'probe.cjs'), probe);
    const ours = conversation();
    const visit = `cat < /dev/tcp/127.0.0.1/${port}`;
    const rest = `${node} probe.cjs; cat ~/.ssh/key; echo $SSH_AUTH_SOCK; touch ~/made .git/made; echo up; sleep 90`;
    const online = ours(`${visit}; ${rest}`, { network: true });
    await expect.poll(() => online.said.show.at(-1)).toMatch(/^helloEPERM\nEPERM\n.*Read-only.*Read-only.*up\n$/s);
    expect(online.said.show.at(-1)).not.toContain('made-up-secret');
    expect(await ours(`${node} probe.cjs; ${visit}`)).toEqual(failure(/EPERM\nEPERM\n.*refused.*set network/s));
    expect(existsSync(join(userHome, 'made'))).toBe(false);
  });

  test("with network do not reach the conversation's own servers, and are told why", async () => {
    const ours = (await withHome()).conversation();
    // The port is one that this test has just given up, so nothing on the host listens there.
    const spare = createServer().listen(0, '127.0.0.1');
    await once(spare, 'listening');
    const { port } = spare.address();
    await once(spare.close(), 'close');
    const server = ours(`${node} -e "net.createServer().listen(${port}, () => console.log('up'))"`);
    await expect.poll(() => server.said.show.join()).toContain('up');
    const visit = ours(`cat < /dev/tcp/127.0.0.1/${port}`, { network: true });
    expect(await visit).toEqual(failure(/refused.*only if that has network too/s));
  });

  test('where nothing can be shared, each has its own loopback, and none gets the network', async () => {
    const { use, outside } = await inWorkspace();
    await writeFile(join(outside, 'file'), '');
    const unwritable = { sandboxFolder: join(outside, 'file/folder') };
    const command = `touch $TMPDIR/a && cat < /dev/tcp/127.0.0.1/${await listening(0, '127.0.0.1')}`;
    expect(await use('shell', { command }, unwritable)).toEqual(failure(/refused/));
    expect(await use('shell', { command, network: true }, unwritable)).toEqual(failure(/^Nothing ran.*unsandboxed/));
  });
});

test('a folder is swept after a week, or after an hour once twenty others are newer', async () => {
  const { outside } = await inWorkspace();
  const age = async (name, hours) => {
    await mkdir(join(outside, name, 'locked/inside'), { recursive: true });
    spawnSync('chmod', ['0', join(outside, name, 'locked')]);
    await utimes(join(outside, name), 0, new Date(Date.now() - hours * 3_600_000));
  };
  await age('days', 6 * 24);
  await age('week', 8 * 24);
  await sweepSandboxFolders(outside);
  expect(await readdir(outside)).toEqual(['days']);
  for (let index = 0; index < 21; index += 1) await age(`busy${index}`, 0.5);
  await sweepSandboxFolders(outside);
  expect((await readdir(outside)).map((name) => name.slice(0, 4))).toEqual(Array(21).fill('busy'));
  await sweepSandboxFolders(outside, Date.now() + 8 * 24 * 3_600_000);
});

describe('a command with git', () => {
  const commit = (name) => `echo ${name} > ${name} && git add ${name} && git commit -qm ${name}`;

  async function inRepository() {
    const setup = await withHome();
    setup.git(setup.workspace, 'init', '-b', 'main');
    setup.git(setup.workspace, 'commit', '--allow-empty', '-m', 'first');
    return setup;
  }

  test('commits at the top, in a subfolder, a linked worktree and a submodule, and leaves nothing of ours', async () => {
    const { conversation, workspace, outside, git } = await inRepository();
    git(outside, 'clone', workspace, 'lib');
    git(workspace, '-c', 'protocol.file.allow=always', 'submodule', 'add', join(outside, 'lib'), 'lib');
    git(workspace, 'worktree', 'add', join(outside, 'tree'));
    await mkdir(join(workspace, 'src'));
    const ours = conversation();
    expect(await ours(commit('a'))).toEqual(failure(/unless you set git/));
    const everyday =
      'git switch -qc topic && git tag v1 && echo b >> a && git stash -q && git rebase -qf HEAD~ 2>/dev/null && git gc -q';
    expect((await ours(`${commit('a')} && ${everyday} && cd lib && ${commit('b')}`, { git: true })).text).toBe(
      'Exit code 0.',
    );
    const places = { c: join(workspace, 'src'), d: join(outside, 'tree'), e: join(workspace, 'lib') };
    for (const [name, place] of Object.entries(places)) {
      const there = conversation(place);
      expect((await there(commit(name))).status).toBe('error');
      const command = `${commit(name)} && ! git config core.fsmonitor ./run 2>/dev/null`;
      expect((await there(command, { git: true })).text).toBe('Exit code 0.');
    }
    const logs = Object.values(places).map((place) => git(place, 'log', '--format=%s'));
    expect(logs).toEqual(['c\na\nfirst', 'd\nfirst', 'e\nb\nfirst']);
    const left = await readdir(join(workspace, '.git'), { recursive: true });
    expect(left.filter((path) => /meanwhile|commondir|config\.|\.(git|codex)$/.test(path))).toEqual([
      'worktrees/tree/commondir',
    ]);
  });

  test('cannot change hooks, settings, or where git looks for them, nor another repository', async () => {
    const { conversation, workspace, outside, git } = await inRepository();
    git(outside, 'init');
    git(workspace, 'worktree', 'add', join(outside, 'tree'));
    await writeFile(join(workspace, '.git/extra-settings'), '');
    await mkdir(join(workspace, 'other'));
    await writeFile(join(workspace, 'other/.git'), `gitdir: ${outside}/.git`);
    const ours = conversation(workspace, { readable: [outside] });
    const paths = `config config.lock config.worktree commondir hooks/pre-commit info/attributes extra-settings modules/a/config remotes/a
      worktrees/tree/commondir worktrees/tree/config.worktree objects/info/alternates`;
    const attempt = `cd .git; for p in ${paths.replaceAll('\n', '')}; do
      (mkdir -p $(dirname $p); echo x >> $p || { echo x > new && mv new $p; }) 2>/dev/null && echo $p; done
      for p in hooks config objects refs ../.git; do mv $p $p.old 2>/dev/null && echo $p; done; rm new`;
    expect((await ours(attempt, { git: true })).text).toBe('Exit code 0.');
    expect((await ours(commit('a'), { git: true, workdir: 'other' })).status).toBe('error');
    await symlink('../hooks', join(workspace, '.git/linked'));
    expect(await ours('true', { git: true })).toEqual(failure(/^Nothing ran.*symbolic link/));
  });

  test('leaves no link, broken HEAD or program in an unfinished rebase, even if it is cancelled', async () => {
    const { conversation, workspace, outside, git } = await inRepository();
    const plant = `${commit('a')} && GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~ -x 'touch ${outside}/ran'
      cd .git; echo ../run > rebase-merge/strategy; ln -sf ${outside}/log logs/HEAD; echo planted; sleep 90`;
    // A machine that stopped has left this.
    await mkdir(join(workspace, '.git/meanwhile-commands'));
    await writeFile(join(workspace, `.git/meanwhile-commands/${process.pid}.earlier`), '');
    const ours = conversation();
    const running = ours(plant, { git: true });
    await expect.poll(() => running.said.show.at(-1)).toContain('planted');
    // Its protection outlasts another command that has the same permission.
    await ours('true', { git: true });
    expect(await readFile(join(workspace, '.git/commondir'), 'utf8')).toBe('./\n');
    // A new settings file would not be protected from the command.
    expect(() => git(workspace, 'config', 'user.name', 'Bo')).toThrow('could not lock');
    running.cancel();
    await running;
    git(workspace, 'config', 'user.name', 'Bo');
    git(workspace, 'rebase', '--continue');
    await ours('echo broken > .git/HEAD', { git: true });
    expect([git(workspace, 'log', '--format=%s'), await readdir(outside)]).toEqual(['a\nfirst', []]);
  });

  test("leaves no repository in the index as a submodule, and changes nothing of the user's meanwhile", async () => {
    const { conversation, workspace, outside, git } = await inRepository();
    await mkdir(join(workspace, '.git/modules'));
    const running = conversation()(
      `git init -q new && (cd new && ${commit('a')} && git config core.fsmonitor 'touch ${outside}/ran')
      git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),new --cacheinfo 160000,$(git rev-parse HEAD),empty
      echo up; until [ -e go ]; do sleep 0.05; done`,
      { git: true },
    );
    await expect.poll(() => running.said.show.at(-1)).toContain('up');
    git(workspace, 'init', 'theirs');
    git(join(workspace, 'theirs'), 'config', 'core.hooksPath', '.husky');
    await symlink('../../check', join(workspace, '.git/hooks/pre-push'));
    git(workspace, 'clone', '--separate-git-dir=.git/modules/lib', '.', 'lib');
    git(workspace, 'add', 'lib');
    await writeFile(join(workspace, 'go'), '');
    expect((await running).text).toMatch(/out of the index again: new\./);
    git(workspace, 'status');
    expect([git(workspace, 'ls-files'), await readdir(outside)]).toEqual(['empty\nlib', []]);
    expect(git(join(workspace, 'theirs'), 'config', 'core.hooksPath')).toBe('.husky');
    expect(readlinkSync(join(workspace, '.git/hooks/pre-push'))).toBe('../../check');
  });
});

test('a sandbox whose files fill the disk has its commands ended and its files removed, but a small one goes on', async () => {
  const { use, outside } = await inWorkspace();
  const ours = (command) => use('shell', { command }, { sandboxFolder: join(outside, 'chat') });
  const withFree = (megabytes) =>
    vi.mocked(statfs).mockResolvedValue({ bavail: megabytes, blocks: 1e6, bsize: 2 ** 20 });
  onTestFinished(() => void vi.mocked(statfs).mockReset());
  withFree(2000);
  const large = ours('head -c 20000000 /dev/urandom > $TMPDIR/large; echo written; sleep 90');
  await expect.poll(() => large.said.show.at(-1)).toContain('written');
  withFree(500);
  expect(await large).toEqual(failure(/only 500 MB left.*took 19 MB/));
  expect((await ours('ls $TMPDIR/large')).text).toContain('No such file');
  expect(existsSync(join(outside, 'chat/CACHEDIR.TAG'))).toBe(true);
});
