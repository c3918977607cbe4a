import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { attach } from '../../src/cli/chat/link.js';
import { call, calls, usage } from '../../src/testing/index.js';
import { scratchFile } from '../support/command.js';
import { setUpHosts } from '../support/hosts.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { startServer, TOKEN } from '../support/server.js';

const holding = (part) => expect.stringContaining(part);

test('`stop` ends a job in a host, in a plain `run` and in a server', async () => {
  const { model, command, start, tools, noHostIsLeft } = await setUpHosts();
  const server = await startServer(model, tools);
  await server.api('PUT', '/served', {});
  await server.api('POST', '/served/messages', { text: 'build' });
  const plain = start('run', 'build', '-c', 'plain', ...tools);
  await command('run', 'build', '-c', 'hosted', ...tools, '--background');
  await expect.poll(async () => (await command('list')).stdout.match(/waiting \(build\)/g)).toHaveLength(3);
  const joined = start('run', '-c', 'hosted');
  await joined.printed(/build/);
  for (const id of ['hosted', 'plain', 'served']) {
    expect(await command('stop', id)).toMatchObject({ code: 0, stderr: `Stopped ${id}.\n` });
  }
  expect(await Promise.all([plain.done, joined.done])).toMatchObject(
    Array(2).fill({ code: 0, stderr: holding('stopped') }),
  );
  await noHostIsLeft();
  expect(await command('stop', 'plain')).toMatchObject({ code: 0, stderr: holding('nothing to stop') });
  expect(await command('stop', 'absent')).toMatchObject({ code: 1, stderr: holding('not_found') });
});

test('`update`, `resolve` and `delete` reach a host, and `resolve` starts one with the flags of the last', async () => {
  const { command, tools, building, finish, filesOf, noHostIsLeft } = await setUpHosts();
  await command('run', 'build, ci', '-c', 'job', ...tools, '--background');
  await building();
  expect(await command('update', 'job', '--title', 'Release')).toMatchObject({ code: 0 });
  await finish();
  await noHostIsLeft();
  expect((await command('list')).stdout).toMatch(/waiting \(ci\).*Release/);
  expect(await command('resolve', 'job', '2', 'green')).toMatchObject({ code: 0, stdout: holding('green') });
  await noHostIsLeft();

  await command('run', 'nap', '-c', 'job', '--background');
  await expect.poll(async () => (await command('list')).stdout).toContain('waiting (nap)');
  expect(await command('delete', 'job')).toMatchObject({ code: 0 });
  await noHostIsLeft();
  expect(filesOf('job').read()).toBeUndefined();
});

test('a join exits with the status of a stall, and a larger budget lifts it', async () => {
  const script = ({ message }) => (message ? [usage(1000), call('build', {})] : 'Done.');
  const { command, tools, finish } = await setUpHosts({ script });
  await finish();
  await command('run', 'Go.', '-c', 'job', ...tools, '--budget', '10', '--background');
  expect(await command('run', '-c', 'job')).toMatchObject({ code: 1, stderr: holding('budget_exceeded') });
  expect(await command('run', '-c', 'job', '--budget', '99999', '--retry')).toMatchObject({
    code: 0,
    stdout: 'Done.\n',
  });
});

test('a host that cannot start says why, and leaves nothing', async () => {
  const { model, command, noHostIsLeft } = await setUpHosts();
  const background = async (name, code) =>
    command('run', 'Go.', '--background', '--tools', await scratchFile(model, name, code));
  expect(await background('throws.mjs', 'throw new Error("Broken.")')).toMatchObject({
    code: 2,
    stdout: '',
    stderr: holding('Broken.'),
  });
  expect(await background('hangs.mjs', 'await new Promise(() => {})')).toMatchObject({
    code: 2,
    stderr: holding('never settle'),
  });
  expect(await command('run', '-c', 'absent', '--background')).toMatchObject({ code: 1, stderr: holding('not_found') });
  await noHostIsLeft();
  expect((await command('list')).stdout).toBe('');
});

test("a sandboxed command cannot reach its host's socket, where it could approve its own calls", async () => {
  const dial = `require('net').connect(process.argv[1]).on('connect', () => { console.log('reached'); process.exit(); })
    .on('error', (error) => console.log('refused', error.code))`;
  const script = ({ message, results }) =>
    message
      ? calls([call('shell', { command: `${process.execPath} -e "${dial}" ${message}/*.sock` })])
      : results[0].text;
  const { command, data } = await setUpHosts({ script });
  await command('run', join(data, 'hosts'), '-c', 'job', '--workspace', '.', '--background');
  expect((await command('run', '-c', 'job')).stdout).toContain('refused EPERM');
});

test("a link to a server needs the token, and uses the server's tools", async () => {
  const { model, tools, finish } = await setUpHosts();
  const { url } = await startServer(model, tools);
  await finish();
  await expect(attach({ server: url })).rejects.toThrow('Set MEANWHILE_TOKEN');
  vi.stubEnv('MEANWHILE_TOKEN', TOKEN);
  onTestFinished(() => void vi.unstubAllEnvs());
  const link = await attach({ server: `${url}#token=${TOKEN}` });
  expect(await link.chat.ask('build')).toBe('Heard: built');
  expect(link.attachCommand).not.toContain(TOKEN);
  expect(await link.detach()).toEqual({ kept: true });
});

describe.skipIf(noPostgres)('with PostgreSQL', () => {
  const postgres = usePostgres();

  test('a job runs in the background, is joined, and is stopped', async () => {
    const { command, start, tools, building, noHostIsLeft } = await setUpHosts({ store: await postgres.database() });
    await command('run', 'build', '-c', 'job', ...tools, '--background');
    await building();
    const joined = start('run', '-c', 'job');
    await joined.printed(/build/);
    expect(await command('stop', 'job')).toMatchObject({ code: 0, stderr: 'Stopped job.\n' });
    expect(await joined.done).toMatchObject({ code: 0, stderr: holding('stopped') });
    await noHostIsLeft();
  });
});
