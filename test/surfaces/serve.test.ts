import { chmod, readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { call, calls, pause } from '../../src/testing/index.js';
import { runCommand, scratchFile, startCommand } from '../support/command.js';
import { deferred, openOn, outline, resultsOf, startModel } from '../support/harness.js';
import { clientOf, framesOf, inState, startServer, TOKEN } from '../support/server.js';

const TOOLS = `export default [
  { name: 'build', description: 'Build.', input: { type: 'object' }, rerun: true,
    run: (_, { signal }) => process.env.FINISH ? 'built-secret' : new Promise((end) => (signal.onabort = end)) },
  { name: 'token', description: 'Read the token.', input: { type: 'object' },
    run: () => process.env.MEANWHILE_TOKEN ?? 'unset' },
];`;

test('SIGTERM ends the streams and exits 0, and the next start resumes the work unasked', async () => {
  const model = await startModel(({ message, results }) => {
    if (message) return [call('build'), call('token')];
    return results.some(({ name }) => name === 'build') ? 'answer-secret' : undefined;
  });
  const tools = ['--tools', await scratchFile(model, 'tools.mjs', TOOLS)];
  const first = await startServer(model, [...tools, '--drain', '0']);
  await first.api('PUT', '/job');
  expect(await first.api('POST', '/job/messages', { text: 'prompt-secret' })).toEqual({
    status: 202,
    body: { id: expect.any(String), duplicate: false },
  });
  for await (const event of framesOf(await first.request('GET', '/job/events'))) {
    if (inState('waiting')(event) && !first.child.killed) first.child.kill('SIGTERM');
  }
  expect((await first.done).code).toBe(0);

  const second = await startServer(model, tools, { FINISH: '1' });
  await second.eventsUntil('/job/events', inState('quiet'));
  const history = outline((await second.api('GET', '/job/boxes')).body.boxes);
  expect(history.filter((line) => line.startsWith('Tool Result'))).toEqual([
    'Tool Result: ok unset',
    'Tool Result: ok built-secret',
  ]);
  expect(history.at(-1)).toBe('Agent Response: answer-secret');

  second.child.kill('SIGINT');
  expect((await second.done).code).toBe(0);
  const log = `${first.output.stderr}${second.output.stderr}`;
  expect(
    log
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ msg: 'request', route: '/v1/conversations/:id/messages', conversation: 'job' }),
      expect.objectContaining({ msg: 'turn completed', conversation: 'job' }),
      expect.objectContaining({ msg: 'closing', signal: 'SIGTERM' }),
      expect.objectContaining({ msg: 'listening', host: '127.0.0.1', resumed: 1 }),
    ]),
  );
  expect(log + first.output.stdout).not.toMatch(new RegExp(`secret|${TOKEN}`));
});

test('with no token given, it makes one and prints it in the fragment alone; its port cannot be taken twice', async () => {
  const model = await startModel([]);
  const server = await startServer(model, [], { MEANWHILE_TOKEN: '' });
  expect(server.output.stdout).toMatch(/^Meanwhile is at http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{43}\n$/);
  expect((await server.api('GET', '')).status).toBe(200);
  expect((await clientOf(server.url, '').api('GET', '')).status).toBe(401);
  expect(server.output.stderr).not.toContain(server.token);

  const { port } = new URL(server.url);
  const { code, stderr } = await runCommand(model, ['serve', '--port', port, '--new-token']);
  expect(code).toBe(1);
  expect(await readFile(join(model.data, 'token'), 'utf8')).toBe(`${server.token}\n`);
  expect(stderr).toContain(`Port ${port} is already in use`);
});

test('the token that it made is kept for its owner alone, hidden from the tools, and replaced by --new-token', async () => {
  const reads = (path) => calls([call('read_file', { path }), call('shell', { command: `cat '${path}'` })]);
  const model = await startModel(({ message }) => (message ? reads(message) : 'Done.'));
  const file = join(model.data, 'token');
  const start = (...args) => startServer(model, args, { MEANWHILE_TOKEN: '' });
  const mode = async () => (await stat(file)).mode & 0o777;
  const first = await start();
  expect(await mode()).toBe(0o600);

  await chmod(file, 0o644);
  const second = await start('--workspace', dirname(model.data));
  expect([second.token, await mode()]).toEqual([first.token, 0o600]);
  await second.api('PUT', '/job');
  await (await second.request('POST', '/job/ask', { text: file })).text();
  const results = resultsOf((await second.api('GET', '/job/boxes')).body.boxes).map(({ text }) => text);
  expect(results).toEqual([expect.stringContaining('hidden from the tools'), expect.not.stringContaining(first.token)]);

  const third = await start('--new-token');
  expect((await clientOf(third.url, first.token).api('GET', '')).status).toBe(401);
  expect([await readFile(file, 'utf8'), await mode()]).toEqual([`${third.token}\n`, 0o600]);
});

test.each([
  [['--new-token'], { MEANWHILE_TOKEN: TOKEN }, '--new-token does not apply'],
  [['--port', '70000'], {}, 'A port is a number from 0 to 65535'],
  [['--host', ''], {}, 'The address after --host is empty'],
  [['--allow-host', 'https://agent.example'], {}, 'with no scheme, port or wildcard'],
  [[], { MEANWHILE_TOKEN: 'two words' }, 'token: expected printable ASCII'],
])('it refuses to start with %j %j', async (args, env, message) => {
  const { code, stderr } = await runCommand(await startModel([]), ['serve', '--port', '0', ...args], { env });
  expect(stderr).toContain(message);
  expect(stderr).not.toContain('two words');
  expect(code).toBe(2);
});

test("a server leaves an interrupted run alone, and a run's own rules are never ignored", async () => {
  const model = await startModel(({ message }) =>
    message === 'Hold.' ? [pause(deferred().promise), 'Held.'] : 'Hello.',
  );
  const server = await startServer(model);
  const run = startCommand(model, ['run', 'Hold.', '-c', 'paused']);
  await model.request(({ message }) => message === 'Hold.');
  run.child.kill('SIGINT');
  await run.done;
  // The server's sweep finds both, and takes over only the work that no command has made.
  const other = await openOn(model);
  await (await other.conversation('abandoned')).send('Hold.');
  await expect.poll(() => model.requests.length).toBe(2);
  await other.close();
  await expect.poll(() => model.requests.length).toBe(3);
  expect((await server.api('GET', '/paused')).body.paused).toBe(true);

  const refused = await runCommand(model, ['run', 'Hi.', '-c', 'abandoned', '--workspace', '.', '--approve-changes']);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('[busy]') });
});
