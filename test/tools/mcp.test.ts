import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readMcpFiles } from '../../src/cli/host/mcp-file.js';
import { call } from '../../src/testing/index.js';
import { mcpTools } from '../../src/tools/index.js';
import { ROOT, runCommand, scratchFile, startCommand } from '../support/command.js';
import { outline, setUp, startModel } from '../support/harness.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';
import { caller, failure, sleepers } from '../support/tools.js';

const EVERYTHING = join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');
const everything = { command: process.execPath, args: [EVERYTHING, 'stdio'] };
const own = { command: process.execPath, args: [join(ROOT, 'test/support/mcp-server.js')] };
const LONG = 's__trigger-long-running-operation';

async function connect(server) {
  const source = await mcpTools({ s: server });
  onTestFinished(() => source.close());
  return { source, use: caller([source]) };
}

async function listen(port = 0) {
  const execArgv = ['--import', join(ROOT, 'test/support/loopback-only.js')];
  const child = fork(EVERYTHING, ['streamableHttp'], { execArgv, env: { PORT: String(port) }, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL') && exited;
  onTestFinished(kill);
  const [address] = await once(child, 'message');
  expect(address.address).toBe('127.0.0.1');
  return { port: address.port, url: `http://127.0.0.1:${address.port}/mcp`, kill };
}

describe('the reference server', () => {
  test.each(['stdio', 'HTTP'])('over %s gives text, errors, images, resources and progress', async (transport) => {
    const { use } = await connect(transport === 'HTTP' ? { type: 'http', url: (await listen()).url } : everything);
    const message = 'a\u2028b\r\né漢😀';
    expect(await use('s__echo', { message })).toEqual({ status: 'ok', text: `Echo: ${message}` });
    expect(await use('s__get-sum', { a: 'one' })).toEqual(failure(/expected number/));
    expect((await use('s__get-resource-reference')).text).toMatch(/Resource demo:\S+:\nResource 1/);
    expect((await use('s__get-resource-links', { count: 1 })).text).toMatch(/\nResource demo:/);
    const image = use('s__get-tiny-image');
    expect((await image).text).toContain('(An image is attached as image-2.)');
    expect(image.said.attach[0].data.toString('latin1', 1, 4)).toBe('PNG');

    const long = use(LONG, { duration: 0.06, steps: 3 });
    expect(await long).toMatchObject({ status: 'ok' });
    expect(long.said.progress).toEqual(['1/3', '2/3', '3/3']);
  });

  test('in a conversation gives Tool Messages and a real image, and gets only its own environment', async () => {
    vi.stubEnv('MEANWHILE_TOKEN', 'made-up-secret');
    onTestFinished(() => void vi.unstubAllEnvs());
    const { source, use } = await connect({ ...everything, env: { PORT: 80 } });
    const env = JSON.parse((await use('s__get-env')).text);
    expect([env.PORT, env.MEANWHILE_TOKEN]).toEqual(['80', undefined]);

    const calls = [[call(LONG, { duration: 0.02, steps: 2 }), call('s__get-tiny-image')]];
    const { chat, model } = await setUp(() => calls.shift() ?? 'Done.', { tools: [source] });
    await chat.ask('Go.');
    expect(outline(await chat.boxes())).toEqual(expect.arrayContaining(['Tool Message: 1/2', 'Tool Message: 2/2']));
    expect(model.requests.at(-1).images).toHaveLength(1);
  });

  test('that dies over HTTP fails the call in flight, and is connected again each time it is back', async () => {
    const first = await listen();
    const { use } = await connect({ url: first.url });
    const long = use(LONG, { duration: 600, steps: 6000 });
    await expect.poll(() => long.said.progress).not.toEqual([]);
    await first.kill();
    expect(await long).toEqual(failure(/"s" was lost, so the outcome is unknown/));
    expect(await use('s__echo', { message: 'a' })).toEqual(failure(/could not be connected.*ECONNREFUSED/));
    const second = await listen(first.port);
    expect((await use('s__echo', { message: 'b' })).text).toBe('Echo: b');
    await second.kill();
    await listen(first.port);
    expect((await use('s__echo', { message: 'c' })).text).toBe('Echo: c');
  });
});

describe('a server', () => {
  const stateOf = async (use) => JSON.parse((await use('s__state')).text);

  test('offers every page of its list, and then its changed list', async () => {
    const { use } = await connect(own);
    expect((await use('s__odd_name')).text).toBe('I am odd name');
    expect(await use('s__new')).toEqual(failure(/no tool named/));
    await use('s__add', { name: 'new' });
    expect((await use('s__new')).text).toBe('I am new');
  });

  test('may take days over a call, and is told of a cancel', async () => {
    const { use } = await connect(own);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const held = use('s__hold');
    const before = await stateOf(use);
    await vi.advanceTimersByTimeAsync(20 * 86_400_000);
    vi.useRealTimers();
    expect(await stateOf(use)).toMatchObject({ held: [expect.any(Number)], cancelled: [] });
    held.cancel();
    await held;
    expect((await stateOf(use)).cancelled).toEqual(before.held);
  });

  test('that dies fails its calls, leaves no children, and is started once by the next calls', async () => {
    const { use } = await connect(own);
    const { script, count } = sleepers();
    const { pid } = await stateOf(use);
    await use('s__shell', { script: `${script} wait` });
    await expect.poll(count).toBe(4);
    const lost = failure(/"s" was lost.*Its last output: out of memory$/);
    expect(await Promise.all([use('s__hold'), use('s__die')])).toEqual([lost, lost]);
    expect(count()).toBe(0);
    const [one, two] = await Promise.all([stateOf(use), stateOf(use)]);
    expect(one.pid).not.toBe(pid);
    expect(one.pid).toBe(two.pid);
  });

  test('ends with all its children on close, and is not started again', async () => {
    const { use, source } = await connect(own);
    const { script, count } = sleepers();
    const { pid } = await stateOf(use);
    await use('s__shell', { script: `${script} wait` });
    await expect.poll(count).toBe(4);
    await source.close();
    expect(count()).toBe(0);
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');
    expect(await use('s__state')).toEqual(failure(/is closed/));
  });

  test('gets its headers, and a refusal is reported', async () => {
    const seen = [];
    const server = createServer((request, response) => {
      seen.push(request.headers.authorization);
      response.writeHead(403).end('Wrong key.');
    }).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const s = { url: `http://127.0.0.1:${server.address().port}`, headers: { Authorization: 'Bearer x' } };
    await expect(mcpTools({ s })).rejects.toThrow(/"s" could not be connected.*Wrong key/);
    expect(seen).toEqual(['Bearer x']);
  });

  test.each([
    [{ command: 'no-such-program' }, 'mcp_unavailable', /ENOENT/],
    [{ command: 'sh', args: ['-c', 'echo no key >&2'] }, 'mcp_unavailable', /Its last output: no key/],
    [{ args: [] }, 'invalid_argument', /command: expected a command, or else a url/],
    [{ command: 'sh', cwd: 'no-such-folder' }, 'invalid_argument', /cwd: there is no such folder/],
    [{ url: 'mcp' }, 'invalid_argument', /url: expected an http/],
    [{ type: 'sse', url: 'mcp' }, 'invalid_argument', /only stdio and streamable HTTP/],
    [null, 'invalid_argument', /expected object/],
  ])('given as %j is named in the error', async (bad, code, reason) => {
    const error = await mcpTools({ off: { disabled: true }, bad }).catch((error) => error);
    expect(error).toMatchObject({ code, message: expect.stringMatching(/^The MCP server "bad"/) });
    expect(error.message).toMatch(reason);
  });
});

describe('--mcp', () => {
  test('reads a file saved on Windows, fills in variables, and exits when done', async () => {
    const calls = [call('s__state')];
    const model = await startModel(({ results }) => calls.shift() ?? (results[0] ? `Got ${results[0].status}.` : ''));
    const json = JSON.stringify({ mcpServers: { s: { ...own, command: `\${NODE}`, autoApprove: [] } } }, null, 2);
    const file = await scratchFile(model, 'mcp.json', `\uFEFF${json.replaceAll('\n', '\r\n')}\r\n\r\n`);
    const run = await runCommand(model, ['run', 'Go.', '--mcp', file], { env: { NODE: process.execPath } });
    expect(run).toMatchObject({ code: 0, stdout: 'Got ok.\n' });
  });

  test('reads a file as an editor writes it, with comments, trailing commas and its variables', async () => {
    const text = `{ // Mine.
      "servers": { "s": { "command": "\${userHome}/s", "args": ["\${workspaceFolder}", "a://b", ], /* Off. */ }, },
    }`;
    const file = await scratchFile(await startModel([]), 'mcp.json', text);
    expect(await readMcpFiles([file], '/project')).toEqual({
      s: { command: `${homedir()}/s`, args: ['/project', 'a://b'] },
    });
  });

  terminalTest('with one broken server fails a run, while a chat says so and uses the others', async () => {
    const model = await startModel([call('s__odd_name'), 'Done.', 'Done.']);
    const mcpServers = { broken: { command: 'no-such-program' }, s: own };
    const file = await scratchFile(model, 'mcp.json', JSON.stringify({ mcpServers }));
    const run = await runCommand(model, ['run', 'Go.', '--mcp', file]);
    expect(run).toMatchObject({ code: 1, stderr: expect.stringMatching(/"broken".*mcp_unavailable/) });
    const terminal = await openTerminal(model, meanwhile('chat', 'Go.', '--no-workspace', '--mcp', file));
    await terminal.shows(/! The MCP server "broken" could not be connected.*goes on without.*I am odd name/s);
  });

  test('leaves no server and none of its children when the host is killed', async () => {
    const { script, count } = sleepers();
    const calls = [[call('s__shell', { script: `${script} wait` }), call('s__hold')]];
    const model = await startModel(() => calls.shift() ?? 'Waiting.');
    const file = await scratchFile(model, 'mcp.json', JSON.stringify({ mcpServers: { s: own } }));
    const { child } = startCommand(model, ['run', 'Go.', '--mcp', file]);
    await expect.poll(count).toBe(4);
    child.kill('SIGKILL');
    await expect.poll(count).toBe(0);
  });

  test.each([
    [`{"servers": {"s": {"headers": {"A": "Bearer \${input:api-key}"}}}}`, /input:api-key.*only an editor/],
    ['{"mcpServers": {', /cannot be read as JSON/],
    [Buffer.from('\uFEFF{}', 'utf16le'), /UTF-8/],
    ['{"command": "x"}', /has no "mcpServers"/],
    [`{"mcpServers": {"s": {"env": {"A": "\${NOT_SET_ANYWHERE}"}}}}`, /needs the environment variable NOT_SET/],
  ])('names the cause for the file %s', async (contents, reason) => {
    const file = await scratchFile(await startModel([]), 'mcp.json', contents);
    await expect(readMcpFiles([file])).rejects.toThrow(reason);
  });
});
