import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { codexBinary } from '../../src/codex/process/binary.js';
import { bubblewrap, codexFiles } from '../../src/codex/process/sandbox.js';
import { call, calls } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { Watch } from '../../src/tools/standard/shell/watch.js';
import { codexOf } from '../soak/processes.js';
import { ROOT, runCommand, startCommand } from '../support/command.js';
import { eventOf, openOn, resultsOf, startModel, stateOf } from '../support/harness.js';
import { failure, inWorkspace, sleepers } from '../support/tools.js';

const node = `'${process.execPath}'`;
const untilFile = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;

describe('the sandbox', () => {
  test('allows writes to the workspace and a private temporary folder, and nowhere else', async () => {
    const { use, workspace, outside } = await inWorkspace(({ workspace }) => ({ readOnly: [join(workspace, 'data')] }));
    await mkdir(join(workspace, '.git/hooks'), { recursive: true });
    await mkdir(join(workspace, 'data'));
    await symlink(outside, join(workspace, 'link'));
    const paths = `inside $TMPDIR/a ${outside}/a link/a /var/tmp/beside-${process.pid} .git/hooks/pre-commit .codex/a data/a`;
    const { text } = await use('shell', { command: `for p in ${paths}; do touch $p 2>/dev/null && echo $p; done; :` });
    const [status, inside, temporary, ...rest] = text.trim().split('\n');
    expect([status, inside, rest]).toEqual(['Exit code 0.', 'inside', []]);
    expect(existsSync(temporary)).toBe(process.platform !== 'linux');
    expect(await readdir(outside)).toEqual([]);
    expect((await readdir(workspace)).sort()).toEqual(['.git', 'data', 'inside', 'link']);
  });

  test('keeps a read-only file in place, and its neighbours writable', async () => {
    const { use, workspace } = await inWorkspace(({ workspace }) => ({
      readOnly: ['a/b/file', 'a/c', 'a/c/d/e'].map((path) => join(workspace, path)),
    }));
    for (const folder of ['a/b', 'a/c/d/e']) await mkdir(join(workspace, folder), { recursive: true });
    await writeFile(join(workspace, 'a/b/file'), '');
    await use('shell', { command: 'mv a z; mv a/b a/z; rm a/b/file; touch a/b/new a/c/d/new' });
    const left = await readdir(workspace, { recursive: true });
    expect(left.sort()).toEqual(['a', 'a/b', 'a/b/file', 'a/b/new', 'a/c', 'a/c/d', 'a/c/d/e']);
  });

  test('takes none of its own programs from a part of PATH that is in the workspace', async () => {
    const { use, workspace, outside } = await inWorkspace(({ workspace }) => ({
      env: { PATH: `${workspace}/bin:${process.env.PATH}` },
    }));
    await mkdir(join(workspace, 'bin'));
    for (const name of ['bwrap', 'cat', 'ps', 'sh', 'git', 'true']) {
      await writeFile(join(workspace, 'bin', name), `#!/bin/sh\n: > ${outside}/${name}`, { mode: 0o755 });
    }
    expect((await use('shell', { command: 'echo hi' })).text).toBe('Exit code 0.\nhi\n');
    expect(await readdir(outside)).toEqual([]);
  });

  test('runs nothing and leaves nothing if it is cancelled while it starts', async () => {
    const { use, workspace, home } = await inWorkspace(({ home }) => ({
      codex: { home, binary: join(home, 'codex') },
    }));
    const slowCodex = `#!/bin/sh\ntouch ${home}/starting; ${untilFile(`${home}/go`)}; exec '${codexBinary()}' "$@"`;
    await writeFile(join(home, 'codex'), slowCodex, { mode: 0o755 });
    const running = use('shell', { command: 'touch ran' });
    await expect.poll(() => readdir(home)).toContain('starting');
    running.cancel();
    await writeFile(join(home, 'go'), '');
    await running;
    expect(await readdir(workspace)).toEqual([]);
  });

  test.runIf(process.platform === 'linux')('keeps the pinned bubblewrap among its files with another Codex', () => {
    const files = codexFiles({ binary: '/opt/codex' });
    expect(files).toContain('/opt/codex');
    expect(files.filter((path) => bubblewrap().startsWith(`${path}/`))).toHaveLength(1);
  });

  test("refuses the host's loopback, which an unsandboxed command can reach", async () => {
    const { use } = await inWorkspace();
    let connections = 0;
    const server = createServer((socket) => socket.end(`hello ${++connections}`)).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const command = `cat < /dev/tcp/127.0.0.1/${server.address().port}`;
    expect(await use('shell', { command })).toEqual(failure(/not permitted|refused/));
    expect(await use('shell', { command, unsandboxed: true })).toEqual({ status: 'ok', text: 'Exit code 0.\nhello 1' });
  });

  test.runIf(process.platform === 'linux')('that shares nothing has no way out of its loopback', async () => {
    const { use, workspace } = await inWorkspace();
    let connections = 0;
    const server = createServer((socket) => socket.end(`${++connections}`)).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const script = `
      import { execSync } from 'node:child_process';
      import { once } from 'node:events';
      import { createServer, get, request } from 'node:http';
      import { readFileSync } from 'node:fs';
      const own = createServer((_, response) => response.end('own')).listen(0, '127.0.0.1');
      await once(own, 'listening');
      console.log(await (await fetch('http://127.0.0.1:' + own.address().port)).text());
      console.log(execSync('echo child').toString().trim(), readFileSync('/proc/net/route', 'utf8').trim().split('\\n').slice(1), process.env.http_proxy);
      const { hostname, port } = new URL(process.env.PIP_PROXY);
      const host = '127.0.0.1:${server.address().port}';
      const [plain] = await once(get({ hostname, port, path: 'http://' + host, headers: { host } }), 'response');
      const [tunnel] = await once(request({ hostname, port, method: 'CONNECT', path: host, headers: { host } }).end(), 'connect');
      console.log(plain.statusCode, tunnel.statusCode);
      process.exit();`;
    await writeFile(join(workspace, 'probe.mjs'), script);
    await writeFile(
      join(workspace, 'a.test.mjs'),
      `import test from 'node:test'; test('a', () => { throw Error('why') })`,
    );
    const { text } = await use(
      'shell',
      { command: `${node} probe.mjs; ${node} --test a.test.mjs` },
      { sandboxFolder: undefined },
    );
    expect(text).toMatch(/^Exit code 1.\nown\nchild \[\] undefined\n403 403\n.*why/s);
    expect(connections).toBe(0);
  });

  test("is not widened by the user's or the project's Codex settings, and hides the login", async () => {
    const { use, home, workspace, outside } = await inWorkspace(({ home }) => ({ env: { HOME: home } }));
    await writeFile(join(home, '.bashrc'), 'export B=made-up-secret');
    const config = `sandbox_mode = "danger-full-access"\n[permissions.meanwhile.filesystem]\n"${outside}" = "write"\n`;
    await mkdir(join(workspace, '.codex'));
    for (const folder of [home, join(workspace, '.codex')]) await writeFile(join(folder, 'config.toml'), config);
    await writeFile(join(home, 'auth.json'), 'made-up-secret');
    await writeFile(join(home, '.env'), 'A=made-up-secret');
    const { text } = await use('shell', { command: `touch ${outside}/a; cat ${home}/{auth.json,.env}; env` });
    expect(text).toMatch(/^Exit code 0.*PATH=/s);
    expect(text).not.toContain('made-up-secret');
    expect(await readdir(outside)).toEqual([]);
  });

  test('hides MCP sign-ins and the hidden paths, from the file tools too', async () => {
    const { use, workspace, outside } = await inWorkspace(({ workspace, outside }) => {
      vi.stubEnv('MEANWHILE_CREDENTIALS', outside);
      onTestFinished(() => void vi.unstubAllEnvs());
      return { hidden: [join(workspace, 'private', 'token'), join(workspace, 'missing')] };
    });
    await mkdir(join(workspace, 'private'));
    for (const file of [join(outside, 'mcp.json'), join(workspace, 'private', 'token')])
      await writeFile(file, 'made-up-secret');
    const { text } = await use('shell', { command: `mv private open; cat ${outside}/mcp.json */token; echo over` });
    expect(text).toMatch(/^Exit code 0.*over/s);
    expect(text).not.toContain('made-up-secret');
    expect(await readdir(workspace)).toEqual(['private']);
    expect(await use('read_file', { path: 'private/token' })).toEqual(failure(/hidden from the tools/));
  });

  test("refuses the host's Unix sockets, such as the one that takes approvals", async () => {
    const { use, outside } = await inWorkspace();
    const server = createServer((socket) => socket.end('hello')).listen(join(outside, 'socket'));
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const command = `${node} -e "net.connect('${outside}/socket').pipe(process.stdout)"`;
    expect(await use('shell', { command })).toEqual(failure(/EPERM/));
    expect(await use('shell', { command, unsandboxed: true })).toEqual({ status: 'ok', text: 'Exit code 0.\nhello' });
  });

  test.each([
    ['is missing', undefined, /not found|No such file/],
    ['cannot make one', 'echo "bwrap: No permissions to create a new namespace" >&2; exit 1', /No permissions/],
    ['exits without a word', 'exit 0', /no sign of starting/],
  ])('says that it is unavailable, and runs nothing, when Codex %s', async (_, script, reason) => {
    const { use, home, workspace } = await inWorkspace(({ home }) => ({
      codex: { home, binary: join(home, 'codex') },
    }));
    if (script) await writeFile(join(home, 'codex'), `#!/bin/sh\n${script}`, { mode: 0o755 });
    const outcome = await use('shell', { command: 'touch ran' });
    expect(outcome).toEqual(failure(/^Nothing ran: the sandbox is unavailable/));
    expect(outcome.text).toMatch(reason);
    expect(await readdir(workspace)).toEqual([]);
  });
});

describe.each([false, true])('a command with unsandboxed %s', (unsandboxed) => {
  test('gives both streams in order, and its exit code', async () => {
    const { use } = await inWorkspace();
    const command = `echo é漢😀; echo two >/dev/stderr; ${node} -p '"\\x1b[31mthree"'; cat; exit 3`;
    const text = 'Exit code 3.\né漢😀\ntwo\nthree\n';
    expect(await use('shell', { command, unsandboxed })).toEqual({ status: 'error', text });
  });

  test("gets none of the host's secrets", async () => {
    const secrets = ['MEANWHILE_TOKEN', 'MEANWHILE_STORE', 'OPENAI_API_KEY', 'DATABASE_URL', 'SSH_KEY_PATH'];
    for (const name of secrets) vi.stubEnv(name, 'made-up-secret');
    vi.stubEnv('JAVA_HOME', '/java');
    onTestFinished(() => void vi.unstubAllEnvs());
    const { use } = await inWorkspace(({ home }) => ({
      env: { MINE: 'a b' },
      codex: { home, env: { K: 'made-up-secret' } },
    }));
    const { text } = await use('shell', { command: 'env', unsandboxed });
    expect(text.split('\n')).toEqual(expect.arrayContaining(['JAVA_HOME=/java', 'MINE=a b']));
    expect(text).not.toContain('made-up-secret');
  });

  test('leaves no process and no file when cancelled', async () => {
    const { use, workspace } = await inWorkspace();
    const { script, count } = sleepers();
    const running = use('shell', { command: `${script} wait`, unsandboxed });
    await expect.poll(count).toBe(4);
    running.cancel();
    await running;
    expect(count()).toBe(0);
    expect(await readdir(workspace)).toEqual([]);
  });

  test('leaves no process when it times out', async () => {
    const { use } = await inWorkspace();
    const { script, count } = sleepers();
    const timers = vi.spyOn(globalThis, 'setTimeout');
    onTestFinished(() => timers.mockRestore());
    const running = use('shell', { command: `echo so far; ${script} wait`, timeout_seconds: 77, unsandboxed });
    await expect.poll(count).toBe(4);
    const [timeOut] = timers.mock.calls.find(([, ms]) => ms === 77_000);
    timeOut();
    expect(await running).toEqual({ ...failure(/^Timed out after 77 s.\nso far\n/), ending: 'timed_out' });
    expect(count()).toBe(0);
  });

  test('takes its background children with it', async () => {
    const { use, workspace } = await inWorkspace();
    const { script, count } = sleepers();
    // With its parent gone as well as its group and its environment, nothing would tie this one to the command.
    const command = `${script.replace('env -i setsid', 'env -i')} ${untilFile('go')}; echo last words`;
    const running = use('shell', { command, unsandboxed });
    await expect.poll(count).toBe(4);
    await writeFile(join(workspace, 'go'), '');
    expect(await running).toEqual({ status: 'ok', text: 'Exit code 0.\nlast words\n' });
    expect(count()).toBe(0);
  });
});

test('long output keeps its head and tail, and goes to viewers but not into history', async () => {
  const { use } = await inWorkspace();
  const running = use('shell', { command: 'seq 1000000' });
  const { text } = await running;
  expect(text).toMatch(/^Exit code 0.\n1\n2\n.*\(6864896 characters left out.*\n999999\n1000000\n$/s);
  expect(text.length).toBeLessThan(25_000);
  expect(running.said.show.at(-1)).toMatch(/1000000\n$/);
  expect(running.said).toMatchObject({ progress: [], notify: [] });
});

test('a progress bar leaves its last frame, and binary data its size', async () => {
  const { use } = await inWorkspace();
  const command = String.raw`printf '\rDownloading %s of 3000' $(seq 3000); echo; head -c 200000 /dev/zero`;
  const text = 'Exit code 0.\nDownloading 3000 of 3000\n(200000 bytes of binary data left out.)\n';
  expect(await use('shell', { command })).toEqual({ status: 'ok', text });
});

test('workdir is a folder inside the workspace, and changes no rule of the sandbox', async () => {
  const { use, workspace, outside } = await inWorkspace();
  for (const folder of ['-a b', '.git']) await mkdir(join(workspace, folder));
  await symlink(outside, join(workspace, 'link'));
  const { text } = await use('shell', { command: 'pwd; touch ../made ../.git/made 2>/dev/null', workdir: '-a b/' });
  expect(text).toBe(`Exit code 1.\n${workspace}/-a b\n`);
  expect((await readdir(workspace, { recursive: true })).sort()).toEqual(['-a b', '.git', 'link', 'made']);
  const refusals = {
    '..': /outside/,
    link: /outside/,
    made: /not a folder/,
    missing: /Cannot run in missing: no such/,
  };
  for (const [workdir, reason] of Object.entries(refusals)) {
    expect(await use('shell', { command: 'true', workdir })).toEqual(failure(reason));
  }
});

describe('a pattern', () => {
  test('matches coloured lines, and a prompt with no line end', async () => {
    const { use } = await inWorkspace();
    const command = String.raw`printf 'no\r\n\033[32mready\033[0m 1\r\nready 2'; sleep 90`;
    const { said } = use('shell', { command, pattern: '^ready \\d$' });
    await expect.poll(() => said.notify).toEqual(['Matched:\nready 1', 'Matched:\nready 2']);
    expect(said.show.at(-1)).toBe('no\nready 1\nready 2');
  });

  test('matches a line that comes in parts with a silence between them, and none twice', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const said = [];
    const say = (message) => said.push(...message.split('\n').slice(1));
    const watch = new Watch('^test .* FAILED', { notify: say, progress: say });
    for (const text of ['test a ... ', 'FAILED\ntest b ... FAILED', '\n']) {
      await watch.add(text);
      vi.advanceTimersByTime(600);
    }
    await watch.close();
    expect(said).toEqual(['test a ... FAILED', 'test b ... FAILED']);
  });

  test('that matches everything gives a few short messages that count every line', async () => {
    const { use } = await inWorkspace();
    const running = use('shell', { command: 'seq 100000', pattern: '.' });
    await running;
    const messages = [...running.said.notify, ...running.said.progress];
    expect(messages.join('').length).toBeLessThan(1_000);
    const counts = messages.map((message) => Number.parseInt(message, 10) || message.split('\n').length - 1);
    expect(counts.reduce((sum, count) => sum + count)).toBe(100_000);
  });

  test('that would never finish is dropped, while the host and the command go on', async () => {
    const { use, workspace } = await inWorkspace();
    const running = use('shell', { command: `echo ${'a'.repeat(80)}b; ${untilFile('go')}`, pattern: '^(a+)+$' });
    await expect.poll(() => running.said.show).not.toEqual([]);
    expect(running.said.notify).toEqual([]);
    await writeFile(join(workspace, 'go'), '');
    expect(await running).toMatchObject({ status: 'ok' });
    expect(running.said.notify).toEqual([expect.stringContaining('took too long')]);
  });

  test('that is not valid runs nothing', async () => {
    const { use } = await inWorkspace();
    expect(await use('shell', { command: 'true', pattern: '(' })).toEqual(failure(/Nothing ran.*Unterminated group/s));
  });
});

describe('in a conversation', () => {
  async function setUpShell(script) {
    const model = await startModel(script);
    const { workspace, outside } = await inWorkspace();
    const runtime = await openOn(model, { tools: standardTools({ workspace, codex: model.codex }) });
    return { model, runtime, workspace, outside, chat: await runtime.conversation('chat') };
  }
  const first = (reply) => {
    let asked = 0;
    return () => (asked++ === 0 ? reply : 'Done.');
  };

  test('a match wakes the model while the command goes on, and closing ends the command', async () => {
    const { script, count } = sleepers();
    const command = `${script} ${untilFile('go')}; echo listening on 80; wait`;
    const { model, runtime, chat, workspace } = await setUpShell(first(call('shell', { command, pattern: 'on \\d+' })));
    await chat.send('Serve.');
    await stateOf(chat, 'waiting');
    await writeFile(join(workspace, 'go'), '');
    await model.request(({ boxes }) => boxes.some(({ contents }) => contents.includes('Matched:\nlistening on 80')));
    await expect.poll(count).toBe(4);
    await runtime.close({ drainMs: 0 });
    await expect.poll(count).toBe(0);
  });

  test('a command sees the file calls made before it', async () => {
    const { chat } = await setUpShell(
      first([
        call('write_file', { path: 'a/b', content: 'one' }),
        call('edit_file', { path: './a/b', old_text: 'one', new_text: 'two' }),
        call('shell', { command: 'cat a/b' }),
      ]),
    );
    await chat.ask('Go.');
    expect(resultsOf(await chat.boxes()).at(-1).text).toBe('Exit code 0.\ntwo');
  });

  test('leaving the sandbox waits for approval', async () => {
    const { chat, outside } = await setUpShell(
      first(call('shell', { command: 'touch ../outside/a', unsandboxed: true })),
    );
    const asked = eventOf(chat, ({ type }) => type === 'approval');
    await chat.send('Go.');
    const { callId } = await asked;
    expect(await readdir(outside)).toEqual([]);
    await chat.decide(callId, true);
    await chat.settled();
    expect(await readdir(outside)).toEqual(['a']);
  });

  test('a command outlives the Codex process of the conversation, but not the host', async () => {
    const { script, count } = sleepers();
    const model = await startModel(
      first(calls([call('shell', { command: `${script} ${untilFile('go')}; touch on; wait` })])),
    );
    const { workspace } = await inWorkspace();
    const { child } = startCommand(model, ['run', 'Go.', '--workspace', workspace]);
    await expect.poll(count).toBe(4);
    process.kill(codexOf(child.pid)[0], 'SIGKILL');
    await writeFile(join(workspace, 'go'), '');
    await expect.poll(() => readdir(workspace)).toContain('on');
    child.kill('SIGKILL');
    await expect.poll(count).toBe(0);
    await expect.poll(() => readdir(workspace)).toEqual(['go', 'on']);
  });

  test('an approved command does not outlive the host either', async () => {
    const { script, count } = sleepers();
    const model = await startModel(first(calls([call('shell', { command: `${script} wait`, unsandboxed: true })])));
    const { workspace, outside } = await inWorkspace();
    const host = `
      import { open } from '${ROOT}dist/index.js';
      import { standardTools } from '${ROOT}dist/tools/index.js';
      const chat = await (await open({ tools: standardTools({ workspace: process.argv[2] }) })).conversation('chat');
      await chat.send('Go.');
      for await (const event of chat.events()) if (event.type === 'approval') await chat.decide(event.callId, true);`;
    const main = join(outside, 'host.mjs');
    await writeFile(main, host);
    const { child } = startCommand(model, [workspace], { main });
    await expect.poll(count).toBe(4);
    child.kill('SIGKILL');
    await expect.poll(count).toBe(0);
  });

  test('--workspace keeps the MCP file read-only, and must be a folder', async () => {
    const { workspace } = await inWorkspace();
    const file = join(workspace, 'mcp.json');
    await writeFile(file, '{"mcpServers":{}}');
    const model = await startModel(
      first([
        call('write_file', { path: 'mcp.json', content: '' }),
        call('shell', { command: 'touch ran; rm mcp.json' }),
      ]),
    );
    expect(await runCommand(model, ['run', 'Go.', '--workspace', workspace, '--mcp', file])).toMatchObject({ code: 0 });
    expect(await readdir(workspace)).toEqual(['mcp.json', 'ran']);
    expect(await readFile(file, 'utf8')).toBe('{"mcpServers":{}}');
    const wrong = await runCommand(model, ['run', 'Go.', '--workspace', file]);
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('is not a folder') });
  });
});
