import { existsSync, readFileSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { runCommand } from '../support/command.js';
import { setUpHosts } from '../support/hosts.js';

const holding = (part) => expect.stringContaining(part);

test('a job goes on in the background, any number can join it, and its host ends with it', async () => {
  const { command, start, tools, filesOf, building, finish, noHostIsLeft } = await setUpHosts();
  const started = await command('run', 'build', ...tools, '--background');
  expect(started).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\S+\n$/) });
  const id = started.stdout.trim();
  await building();
  const { socket } = filesOf(id).read().host;
  expect(statSync(dirname(socket)).mode & 0o777).toBe(0o700);

  const [leaver, ...viewers] = [[], [], ['--json']].map((flags) => start('run', '-c', id, ...flags));
  const [refused] = await Promise.all([
    command('run', 'Hi?', '-c', id, '--search'),
    expect.poll(async () => (await command('list')).stdout).toContain('waiting (build)'),
  ]);
  expect(refused).toMatchObject({ code: 2, stderr: holding('Leave out --search') });
  await Promise.all([leaver, ...viewers].map(({ printed }) => printed(/build/)));
  leaver.child.kill('SIGINT');
  expect(await leaver.done).toMatchObject({ code: 130, stderr: holding('The work goes on') });

  await finish();
  expect(await Promise.all(viewers.map(({ done }) => done))).toMatchObject([
    { code: 0, stdout: 'Heard: built\n' },
    { code: 0, stdout: holding('"contents":"Heard: built"') },
  ]);
  await noHostIsLeft();
  expect(await command('run', '-c', id)).toMatchObject({ code: 0, stdout: 'Heard: built\n' });
});

test('a killed host is replaced by the next command, with its flags, however long the path of the data folder', async () => {
  // It waits for any, so that the build's end wakes it while the other call awaits approval.
  const script = ({ message, results }) =>
    message ? calls([call('build'), call('deploy')], { wait: 'any' }) : `Heard: ${results[0].text}`;
  const { command, tools, cwd, filesOf, building, noHostIsLeft } = await setUpHosts({
    script,
    folder: 'long'.repeat(30),
  });
  await command('run', 'build, deploy', '-c', 'job', ...tools, '--background');
  await building();
  const { pid, socket } = filesOf('job').read().host;
  expect(statSync(dirname(socket)).mode & 0o777).toBe(0o700);
  await expect.poll(async () => (await command('list')).stdout).toContain('needs approval (deploy)');
  process.kill(pid, 'SIGKILL');
  expect((await command('list')).stdout).toContain('paused, needs approval (deploy)');

  // With no terminal to ask at, the call is left for a person.
  expect(await command('run', '-c', 'job')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^Heard: .*unknown/m),
    stderr: holding('It waits for approval of deploy #2'),
  });
  expect(readFileSync(join(cwd, 'runs'), 'utf8')).toBe(`${pid}\n`);
  expect(existsSync(dirname(socket))).toBe(false);
  await noHostIsLeft();
  expect(await command('stop', 'job')).toMatchObject({ code: 0, stderr: 'Stopped job.\n' });
  expect((await command('list')).stdout).toContain('quiet');
});

test('two starts at once share a host, and one of another version is named, and can be stopped', async () => {
  const { command, tools, filesOf, building, noHostIsLeft } = await setUpHosts();
  const starts = ['build', 'Well?'].map((text) => command('run', text, '-c', 'job', ...tools, '--background'));
  expect(await Promise.all(starts)).toMatchObject(Array(2).fill({ code: 0, stdout: 'job\n' }));
  expect((await command('export', 'job')).stdout.match(/"User Message"/g)).toHaveLength(2);
  await command('run', 'build', '-c', 'job', '--background');
  await building();

  const record = filesOf('job').read();
  await writeFile(
    filesOf('job').path('json'),
    JSON.stringify({ ...record, host: { ...record.host, version: '0.0.1' } }),
  );
  const named = `host of Meanwhile 0.0.1 (process ${record.host.pid})`;
  expect(await command('run', '-c', 'job')).toMatchObject({ code: 1, stderr: holding(named) });
  expect(await command('stop', 'job')).toMatchObject({ code: 0, stderr: 'Stopped job.\n' });
  await noHostIsLeft();
});

test('what a killed host leaves is cleared without an attach, and a plain `run` goes on with its tools', async () => {
  const { model, data, command, filesOf, building, finish, noHostIsLeft } = await setUpHosts();
  const inBackground = (id) => command('run', 'build', '-c', id, '--tools', 'tools.mjs', '--background');
  await Promise.all(['killed', 'live'].map(inBackground));
  await building();
  const [killed, live] = ['killed', 'live'].map((id) => filesOf(id).read().host);
  process.kill(killed.pid, 'SIGKILL');
  await command('list');
  const left = [killed.socket, filesOf('killed').path('lock'), live.socket, filesOf('live').path('lock')];
  expect(left.map(existsSync)).toEqual([false, false, true, true]);

  await finish();
  // It is typed in another folder, with a relative path to the store.
  const next = await runCommand(model, ['run', 'build', '-c', 'killed', '--data', '.'], { cwd: data });
  expect(next).toMatchObject({ code: 0, stderr: expect.stringMatching(/✓ build #\d.*: built/) });
  await noHostIsLeft();
});

test.each(['runs', 'was killed'])('`stop` ends a sub-agent too before it returns, if the host %s', async (host) => {
  const script = ({ message }) =>
    calls([message === 'Delegate.' ? call('subagent', { task: 'Build.' }) : call('build')]);
  const { command, tools, cwd, filesOf, building } = await setUpHosts({ script });
  await command('run', 'Delegate.', '-c', 'job', ...tools, '--workspace', cwd, '--background');
  await building();
  if (host === 'was killed') process.kill(filesOf('job').read().host.pid, 'SIGKILL');
  expect(await command('stop', 'job')).toMatchObject({ code: 0, stderr: 'Stopped job.\n' });
  const listed = (await command('list', '--json')).stdout.trim().split('\n');
  expect(listed.map((line) => JSON.parse(line).status.state)).toEqual(['quiet', 'quiet']);
});
