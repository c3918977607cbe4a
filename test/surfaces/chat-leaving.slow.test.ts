import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { liveProcesses } from '../soak/processes.js';
import { READY, startChat } from '../support/chat.js';
import { openOn, startModel } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const isAlive = (pid: number) => liveProcesses().some((live) => live.pid === pid);

function builder({ message, results }) {
  if (message) return message === 'Build.' ? calls([call('build')]) : `Heard ${message}`;
  return results.length > 0 ? `It ended as ${results[0].status}.` : undefined;
}

/** Waits for the output of the tool `build`, which names the process that runs it. */
async function hostOf(terminal) {
  return Number(/building in (\d+)/.exec(await terminal.shows(/building in \d+/))[1]);
}

terminalTest('a job outlives a closed terminal and /detach, and rings in the terminal that is left', async () => {
  const { model, terminal, folder } = await startChat(builder, ['-c', 'job', 'Build.']);
  const host = await hostOf(terminal);
  const pid = terminal.pid();
  await terminal.tmux('kill-server');
  await expect.poll(() => isAlive(pid)).toBe(false);

  const [one, two] = await Promise.all([1, 2].map(() => openTerminal(model, meanwhile('chat', '-c', 'job'))));
  expect([await hostOf(one), await hostOf(two)]).toEqual([host, host]);
  await one.enter('both?');
  await two.shows(/› Build\.[\s\S]*• Heard both\?/);
  await one.enter('/model gpt-5.5');
  await one.shows('── gpt-5.5');
  await two.type('x');
  await two.shows('── gpt-5.5');
  await two.press('C-c');
  await one.enter('/detach');
  await one.shows(
    /Still running.*\n(.*\n)? {2}build #1 \d+s\nTo continue: meanwhile chat --conversation job[^[]+\[exit 0/,
  );

  await two.shows(/build #1 ([4-9]|\d\d)s/);
  expect(await two.ask('#{window_bell_flag}')).toBe('0');
  await writeFile(join(folder, 'go'), '');
  await two.shows('• It ended as ok.');
  expect(await two.ask('#{window_bell_flag}')).toBe('1');
  await two.press('C-d');
  await expect.poll(() => isAlive(host), { timeout: 20_000 }).toBe(false);
});

terminalTest(
  'a job that ends after a hang-up is answered, its host exits, and the next chat shows it all',
  async () => {
    const { model, terminal, folder } = await startChat(builder, ['-c', 'job', 'Build.']);
    const host = await hostOf(terminal);
    const pid = terminal.pid();
    await terminal.tmux('kill-server');
    await expect.poll(() => isAlive(pid)).toBe(false);
    await writeFile(join(folder, 'go'), '');
    await model.request(({ results }) => results.length > 0);
    await expect.poll(() => isAlive(host), { timeout: 20_000 }).toBe(false);

    const again = await openTerminal(model, meanwhile('chat', '-c', 'job'));
    await again.shows(/› Build\.[\s\S]*✓ build #1.*\n {2}built\n\n• It ended as ok\./);
    expect(await again.ask('#{window_bell_flag}')).toBe('0');
  },
);

terminalTest('a killed host is told of and replaced, and the chat goes on', async () => {
  const { terminal } = await startChat(builder, ['Build.']);
  process.kill(await hostOf(terminal), 'SIGKILL');
  await terminal.shows('The host was lost');
  await terminal.enter('again?');
  await terminal.shows('• Heard again?');
  const everything = await terminal.everything();
  expect(everything).toMatch(/Attached again[\s\S]*✗ build #1 outcome unknown/);
  expect(everything.match(/› Build\./g)).toHaveLength(1);
});

terminalTest('with --server it talks to a server, and says when that deletes the conversation or is away', async () => {
  const model = await startModel(builder);
  const runtime = await openOn(model);
  const { listener } = await serveRuntime(runtime);
  const command = meanwhile('chat', '--server', `http://127.0.0.1:${listener.port}`, '-c');
  const open = (id: string) => openTerminal(model, [...command, id], { env: { MEANWHILE_TOKEN: TOKEN } });
  const [terminal, other] = await Promise.all(['far', 'other'].map(open));
  await terminal.shows(READY);
  await terminal.enter('there?');
  await terminal.shows(/• Heard there\?\n\n── \S+/);
  await runtime.delete('far');
  const last = await terminal.shows('[exit 1, terminal restored]');
  expect(last).toMatch(/Heard there\?\s+meanwhile: The conversation far was deleted\./);

  await other.shows(READY);
  await listener.close(runtime.close());
  await other.shows('Not connected');
  await other.enter('anyone?');
  await other.shows('› not sent yet: anyone?');
  await other.press('C-d');
  await other.shows(/may not have been sent: anyone\?\n.*not known what still runs\.\nTo continue: [^[]+\[exit 0/);
});
