import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { HostFiles } from '../../src/cli/detached/host-files.js';
import { isListening } from '../../src/cli/detached/host-socket.js';
import { call, calls } from '../../src/testing/index.js';
import { scheduler } from '../../src/tools/index.js';
import { startChat } from '../support/chat.js';
import { ROOT, scratchFile } from '../support/command.js';
import { eventOf, openOn, startModel } from '../support/harness.js';
import { setUpHosts } from '../support/hosts.js';
import { startServer } from '../support/server.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const holding = (part) => expect.stringContaining(part);
const AGENTS = `import { agent } from '${pathToFileURL(join(ROOT, 'dist/index.js'))}';
export default agent({ name: 'office' });`;
const SOON = { timeout: 20_000 };

/** It adds the schedule that the message gives as JSON, and answers each firing. */
function addsSchedule({ message, results }) {
  if (message) return calls([call('schedule', { action: 'add', message: 'Look.', ...JSON.parse(message) })]);
  return results.length > 0 ? 'It is set.' : 'I have looked.';
}

test('a server fires a schedule that the command makes while it runs, and a restore holds it', async () => {
  const { model, command } = await setUpHosts({ script: () => 'Checked.' });
  const agents = ['--tools', await scratchFile(model, 'agents.mjs', AGENTS)];
  const server = await startServer(model, agents);
  const [unknown, made] = await Promise.all([
    command('schedule', 'x', 'Go.', '--cron', '0 7 * * *', '--agent', 'office'),
    command('schedule', 'now', 'Go.', '--at', '2020-01-01T08:00', '--time-zone', 'UTC', ...agents),
    command('schedule', 'leap', 'Clear\u001b[2J.', '--cron', '0 7 29 2 *', '--context', '{"tenant":"a"}', ...agents),
  ]);
  expect(unknown).toMatchObject({ code: 2, stderr: holding('There is no agent "office"') });
  expect(made).toMatchObject({ code: 0, stderr: holding('runs the agent office') });
  const history = async () => (await server.api('GET', '/now-20200101T080000Z/boxes')).body.boxes?.at(-1)?.contents;
  await expect.poll(history, SOON).toBe('Checked.');
  server.child.kill('SIGTERM');
  expect(await server.done).toMatchObject({ code: 0 });

  expect((await command('mark-restored')).stderr).toContain('release-schedules');
  const { stdout } = await command('schedules');
  expect(stdout).toMatch(/^leap .*held \(restored\) +never +new \(office\) +Clear\\u001b\[2J\.$/m);
  expect(stdout).toMatch(/^now +once \(UTC\) +done +2020-01-01 08:00 fired/m);
  expect((await command('release-schedules')).stderr).toContain('Released 1 schedule.');
  const [listed, ...removals] = await Promise.all([
    command('schedules', '--context', '{"tenant":"a"}', '--json'),
    command('unschedule', 'now'),
    command('unschedule', 'nothing'),
  ]);
  expect(JSON.parse(listed.stdout)).not.toHaveProperty('held');
  expect(removals.map(({ code }) => code)).toEqual([0, 1]);
});

terminalTest("the model's schedule fires after the user has left the chat, until it is removed there", async () => {
  const { model, terminal, command } = await startChat(addsSchedule, ['-c', 'chat']);
  await terminal.enter('{"cron":"*/2 * * * * *"}');
  await terminal.shows('every 2 seconds.');
  await terminal.enter('/approve 1');
  await terminal.shows('It is set.');
  await terminal.press('C-d');
  // The turn of a firing may be listed as still running.
  await terminal.shows(
    /Still scheduled, so a process stays.*\n +s-\w+, next .*: Look\.\n(?:Still running .*\n +the model's turn\n)?To continue/,
  );

  const reader = await openOn(model);
  const { boxCount } = await reader.describe('chat');
  const answers = async () =>
    (await reader.read('chat', { after: boxCount })).some(({ contents }) => contents === 'I have looked.');
  await expect.poll(answers, SOON).toBe(true);

  const again = await openTerminal(model, command);
  await again.shows('I have looked.');
  await again.enter('/schedules');
  await again.shows(/s-\w+ · \*\/2 \* \* \* \* \*/);
  await again.enter('/schedules remove');
  await again.shows(/Removed s-/);
  expect(await reader.schedules()).toEqual([]);
});

terminalTest(
  'run leaves a host for what the model has scheduled, which waits without Codex and ends after the last firing',
  async () => {
    const model = await startModel(addsSchedule);
    const terminal = await openTerminal(model, meanwhile('run', '{"at":"2040-01-01T08:00Z"}', '-c', 'chat'));
    await terminal.shows(/\[y\/n/i);
    await terminal.enter('y');
    await terminal.shows(/Still scheduled, so a process stays[^[]+\[exit 0/);
    const { socket, pid } = new HostFiles({ data: model.data }, 'chat').read().host;
    const parents = () => execFileSync('ps', ['-A', '-o', 'ppid='], { encoding: 'utf8' }).split('\n').map(Number);
    await expect.poll(parents, { ...SOON, interval: 200 }).not.toContain(pid);

    const other = await openOn(model);
    const [{ id }] = await other.schedules();
    await other.schedule(id, { at: Date.now(), message: '{"action":"list"}', conversation: 'chat' });
    await expect.poll(() => isListening(socket), SOON).toBe(false);
    expect((await other.read('chat')).at(-2).contents).toContain('You have no schedules.');
  },
);

test('approve leaves a host for the schedule that it has let the model add', async () => {
  const { model, command, filesOf } = await setUpHosts({ script: addsSchedule });
  const first = await openOn(model, { tools: [scheduler()] });
  const chat = await first.conversation('chat');
  await chat.send('{"at":"2040-01-01T08:00Z"}');
  await eventOf(chat, ({ status }) => status?.calls[0]?.approval);
  await first.close();

  const approved = await command('approve', 'chat', '1');
  expect(approved).toMatchObject({ code: 0, stderr: holding('Still scheduled, so a process stays') });
  expect(await isListening(filesOf('chat').read().host.socket)).toBe(true);
});
