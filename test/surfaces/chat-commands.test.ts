import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { READY, startChat } from '../support/chat.js';
import { startCommand } from '../support/command.js';
import { openOn, startModel } from '../support/harness.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

terminalTest('/new and /resume move between conversations whose jobs go on, and /compact shortens one', async () => {
  const { model, terminal } = await startChat(
    ({ message, purpose }) => {
      if (purpose === 'checkpoint') return 'They spoke of herons.';
      return message === 'Watch the herons.'
        ? calls([call('watch', { say: 'wading' })])
        : message && `Heard ${message}`;
    },
    ['-c', 'birds', '--model', 'gpt-5.5', 'Watch the herons.'],
  );
  await terminal.shows('  wading');
  await terminal.type('/new\rAbout fish.\r');
  const fresh = await terminal.shows('• Heard About fish.');
  expect(fresh).toMatch(/Still running.*\n +watch #1[\s\S]*--conversation birds\n\nMeanwhile \S+ · no workspace/);
  expect(model.requests[1]).toMatchObject({ model: 'gpt-5.5', instructions: model.requests[0].instructions });
  expect(model.requests[1].text).not.toContain('herons');

  await terminal.enter('/resume');
  await terminal.shows(/Resume .*\n>.*\n→ Watch the herons\. +\d+s ago · waiting · birds/);
  await terminal.type('zebra');
  await terminal.shows('Nothing is found.');
  await terminal.press('C-u');
  await terminal.type('hero\r/jobs\r');
  await terminal.shows(/Meanwhile birds[\s\S]*\/cancel N ends one job[\s\S]*watch #1 \d+s wading/);

  await terminal.enter('/compact');
  await terminal.shows(/Older history was summarised[\s\S]*watch #1 \d+s wading/);
  await (await (await openOn(model)).conversation('birds', { resume: false })).update({ effort: 'high' });
  await terminal.shows('From its next turn, the conversation uses gpt-5.5 with high effort.');
  await terminal.enter('And now?');
  await terminal.shows('• Heard And now?');
  expect(model.requests.at(-1).text).toContain('They spoke of herons.');
  expect(model.requests.at(-1).text).not.toContain('Watch the herons.');
});

terminalTest(
  'the output of !command and a file named with @ go with the next message, and cost no request',
  async () => {
    const { model, terminal, folder } = await startChat(({ message }) => `Heard ${message}`, ['!touch given']);
    await terminal.shows('• Heard !touch given');
    await writeFile(join(folder, 'field notes.md'), 'Three herons.');
    await terminal.enter("!printf 'one\\033]0;x\\007 %s\\n' test; exit 3");
    await terminal.shows(/┌ ✗ !printf .* exit code 3\n│ one test\n└[\s\S]*\+ !printf .* goes with your next message/);
    await terminal.enter('!!echo $$ > pid; echo priv""ate; exec sleep 600');
    await terminal.shows(/Esc ends it\n {2}private/);
    await terminal.press('Escape');
    await terminal.shows('ended by SIGTERM');
    const pid = Number(await readFile(join(folder, 'pid'), 'utf8'));
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');

    await terminal.type('Why, @fieldn');
    await terminal.shows('→ field notes.md');
    await terminal.press('Tab', 'Enter');
    await terminal.shows(/Attached field notes\.md\n\n• Heard Why/);
    expect(model.requests).toHaveLength(2);
    expect(model.requests[1].text).toMatch(/\$ printf .*\none test\n\(exit code 3\)[\s\S]*Three herons\./);
    expect(model.requests[1].text).not.toMatch(/priv/);
    expect(existsSync(join(folder, 'given'))).toBe(false);
  },
);

terminalTest("with --server, /always keeps a rule there, and /jobs shows a sub-agent's output", async () => {
  const model = await startModel(({ message }) => {
    if (message === 'Delegate.') return call('subagent', { task: 'Compile.' });
    if (message === 'Compile.') return ['Starting on it.', call('shell', { command: 'echo half""way; sleep 600' })];
    return message && call('shell', { command: `echo ${message}`, unsandboxed: true });
  });
  const home = join(model.data, '..');
  await mkdir(join(home, 'project'));
  const env = { XDG_CONFIG_HOME: join(home, 'config'), MEANWHILE_TOKEN: 'operator' };
  const server = startCommand(model, ['serve', '--port', '0', '--workspace', join(home, 'project')], { env });
  const [url] = await server.printed(/http:\S+/);
  const terminal = await openTerminal(model, meanwhile('chat', '--server', url), {
    env: { MEANWHILE_TOKEN: 'operator' },
  });
  await terminal.shows(READY);
  await terminal.enter('hello');
  await terminal.shows('/always 1 always allows in this project: exactly: echo hello');
  await terminal.enter('/always 1');
  await terminal.shows('✓ shell #1');
  await terminal.enter('hello');
  await terminal.shows('✓ shell #2');
  await terminal.type('/rules\r/rules remove exactly: echo hello\r');
  await terminal.shows(/Always allowed in this project:\n +exactly: echo hello\n\n· This project has no rules/);

  await terminal.enter('Delegate.');
  await terminal.shows(/. subagent #3 \d+s.*\n {2}Starting on it\./);
  const listed = async () => {
    await terminal.enter('/jobs');
    return terminal.screen();
  };
  await expect
    .poll(listed, { interval: 300 })
    .toMatch(/subagent #3 .*\n {2}Starting on it\.\n {2}shell \d+s .*\n {4}halfway/);
  await terminal.enter('/stop');
  await terminal.shows('✗ subagent #3 stopped');
});
