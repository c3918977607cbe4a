// A command's prompt in the chat, in `run` and in an editor. `test/web/prompts.test.ts` has the page.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { standardTools } from '../../src/tools/index.js';
import { choose, startEditor } from '../clients/acp-editor.js';
import { runCommand } from '../support/command.js';
import { eventOf, openOn, startModel } from '../support/harness.js';
import { leavesPromptsToUser, ONLINE_REQUEST } from '../support/prompts.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

terminalTest('/input answers a prompt, with a line that hides a password even if it is typed ahead', async () => {
  const model = await startModel(leavesPromptsToUser);
  const cwd = join(model.data, '..', 'project');
  await mkdir(cwd);
  const terminal = await openTerminal(model, meanwhile('chat', 'Migrate online.'), { cwd });
  await terminal.shows('/approve 1');
  expect(await terminal.everything()).toMatch(ONLINE_REQUEST);
  await terminal.enter('/approve 1');
  await terminal.shows(/Password:\s+\/input 1 TEXT/);
  await terminal.type('/input 1\rhunter2');
  await terminal.shows('> •••••••');
  await terminal.type('\r');
  await terminal.shows(/Apply\? \[y\/N\]\s+\/input 1 TEXT/);
  await terminal.enter('/input 1 y');
  await terminal.shows(/✓ shell #1.*7 characters, y/s);
  await terminal.enter('/input 1 hunter2');
  await terminal.shows('that command has already ended');
  await terminal.type('\x1b[A');
  expect(await terminal.everything()).not.toContain('hunter2');
  expect(JSON.stringify(model.requests)).not.toContain('hunter2');
});

terminalTest('run shows what a permission means and why it is wanted, and asks for hidden input', async () => {
  const model = await startModel(leavesPromptsToUser);
  const cwd = join(model.data, '..', 'project');
  await mkdir(cwd);
  const terminal = await openTerminal(model, meanwhile('run', 'Migrate online.', '--workspace', '.'), { cwd });
  expect(await terminal.shows(/Allow shell #1\? \[y\/N\]$/)).toMatch(ONLINE_REQUEST);
  await terminal.enter('y');
  await terminal.shows(/│ Password:\nYour input.*:$/);
  await terminal.enter('hunter2');
  await terminal.shows(/│ Apply\? \[y\/N\]\nYour input.*:$/);
  await terminal.enter('y');
  await terminal.shows(/7 characters, y.*exit 0, terminal restored/s);
  expect((await terminal.everything()) + JSON.stringify(model.requests)).not.toContain('hunter2');
});

test('run with no terminal ends the input of a command at a prompt, and cancels one that asks again', async () => {
  const model = await startModel(leavesPromptsToUser);
  const cwd = join(model.data, '..', 'project');
  await mkdir(cwd);
  const { code, stderr } = await runCommand(model, ['run', 'Migrate.', '--workspace', '.'], { cwd });
  expect(stderr).toMatch(/Ended the input of shell #1.*Cancelled shell #1/s);
  expect(code).toBe(0);
});

test('approve does not hang at a prompt of the command that it lets run', async () => {
  const model = await startModel(leavesPromptsToUser);
  const cwd = join(model.data, '..', 'project');
  await mkdir(cwd);
  const runtime = await openOn(model, { tools: standardTools({ workspace: cwd, codex: model.codex }) });
  const chat = await runtime.conversation('chat');
  await chat.send('Migrate online.');
  await eventOf(chat, ({ type }) => type === 'approval');
  await runtime.close();
  const { code, stderr } = await runCommand(model, ['approve', 'chat', '1', '--workspace', '.'], { cwd });
  expect([code, stderr]).toEqual([0, expect.stringMatching(/Ended the input of shell #1/)]);
});

test('an editor answers in its form, or with /input if it has none', async () => {
  const model = await startModel(leavesPromptsToUser);
  const open = async (capabilities) => {
    const editor = await startEditor(model, [], capabilities);
    onTestFinished(() => editor.quit());
    return editor.open();
  };
  const [withForms, plain] = await Promise.all([open({ elicitation: { form: {} } }), open({})]);
  const ended = withForms.prompt('Migrate online.');
  await expect.poll(() => JSON.stringify(withForms.questions()[0]?.toolCall.content ?? '')).toMatch(ONLINE_REQUEST);
  withForms.questions()[0].answer(choose('allow'));
  for (const [index, text] of ['hunter2', 'y'].entries()) {
    await expect.poll(() => withForms.questions()).toHaveLength(index + 2);
    withForms.questions()[index + 1].answer({ action: 'accept', content: { text } });
  }
  await ended;
  expect(withForms.questions()[1].message).toContain('Password:');

  await plain.prompt('Migrate.');
  expect(plain.text()).toMatch(/Password:.*\/input 1 TEXT/s);
  await expect(plain.prompt('/input 1hunter2')).rejects.toThrow('/input N TEXT');
  await plain.prompt('/input 1\nhunter2');
  await plain.prompt('/input 1 y');
  for (const session of [withForms, plain]) expect(session.text()).toContain('7 characters, y');
  await expect(plain.prompt('/input 1 y')).rejects.toThrow('already ended');
  expect(JSON.stringify([model.requests, plain.updates()])).not.toContain('hunter2');
});
