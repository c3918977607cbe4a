import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { script } from '../../src/testing/index.js';
import { TOOLS } from '../support/chat.js';
import { runCommand, scratchFile } from '../support/command.js';
import { startModel } from '../support/harness.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

async function setUp(code: string) {
  const model = await startModel(({ message }) => (message ? script(code) : 'Finished.'));
  const cwd = join(model.data, '..', 'project');
  await mkdir(cwd);
  return { model, cwd, tools: await scratchFile(model, 'tools.mjs', TOOLS) };
}

terminalTest(
  "the chat keeps a rule for a script's commands, denies and approves its calls, and cancels one",
  async () => {
    const { model, cwd, tools } = await setUp(`
    const shell = (command) => tools.shell({ command, unsandboxed: true });
    await Promise.all(['echo hi', 'echo  hi'].map(shell));
    await shell('echo hi');
    await Promise.allSettled(['a', 'b', 'c'].map((to) => tools.deploy({ to })));
    await tools.deploy({ to: 'd' });
    await tools.watch({ say: 'watching' }).catch(() => {});`);
    const env = { HOME: join(cwd, '..'), XDG_CONFIG_HOME: join(cwd, '..', 'config') };
    const terminal = await openTerminal(model, meanwhile('chat', '--tools', tools, 'Go.'), { cwd, env });
    await terminal.shows(/shell #2 waits for you, and 1 more.+\/always 2/s);
    await terminal.enter('/always 2');
    await terminal.shows('deploy #5 waits for you, and 2 more');
    await terminal.enter('/deny 5 all wrong');
    await terminal.shows('deploy #6 waits for you, and 1 more');
    await terminal.enter('/approve all 6');
    await terminal.shows('▸ watch #9 watching · watching');
    await terminal.enter('/cancel 9');
    expect(await terminal.shows('Finished.')).toContain('8 calls: 6 done, 1 failed, 1 stopped');
  },
);

terminalTest('a script that waits only for approval is idle, and run can approve all of its calls', async () => {
  const { model, cwd, tools } = await setUp(`for (const to of ['a', 'b']) await tools.deploy({ to });`);
  await runCommand(model, ['run', 'Go.', '-c', 'job', '--tools', tools, '--background'], { cwd });
  const terminal = await openTerminal(model, [
    'sh',
    '-c',
    '"$@" </dev/null; "$@"',
    'sh',
    ...meanwhile('run', '-c', 'job'),
  ]);
  await terminal.shows(/It waits for approval of deploy #2 of script #1.+\[y\/N\/all\/none\]/s);
  await terminal.enter('all');
  expect(await terminal.shows('[exit 0')).toContain('[2 calls: 2 done]');
});

test('--no-scripts leaves the tool out', async () => {
  const { model, cwd, tools } = await setUp('return 1;');
  const { stderr } = await runCommand(model, ['run', 'Go.', '--tools', tools, '--no-scripts'], { cwd });
  expect(stderr).toMatch(/✗ script #1.+no tool/i);
});
