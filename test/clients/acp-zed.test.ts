import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { call, calls, type ScriptedModel, scriptedModel } from '../../src/testing/index.js';
import { scratchFile } from '../support/command.js';
import { choose, startEditor } from './acp-editor.js';

// These replay what Zed sends, as `crates/agent_servers/src/acp.rs` and `crates/acp_thread` have it.

const CAPABILITIES = {
  fs: { readTextFile: true, writeTextFile: true },
  terminal: true,
  auth: { terminal: true },
  session: { configOptions: { boolean: {} } },
  elicitation: { form: {}, url: {} },
  _meta: { terminal_output: true, 'terminal-auth': true },
};
const MODULE = `
import { tool } from ${JSON.stringify(new URL('../../dist/index.js', import.meta.url).href)};
export default [tool({ name: 'deploy', description: 'Deploys.', input: { type: 'object' }, approval: true, run: () => 'deployed' })];
`;
const REPLIES = {
  'Build.': call('shell', { command: 'echo building; until [ -e done ]; do sleep 0.05; done; echo built' }),
  'Deploy.': call('deploy'),
  'Ask.': call('ask_user', { question: 'Which account?' }),
  'Log in.': call('shell', { command: 'read -p "Name: " name; echo "Hello, $name"', interactive: true }),
  'Build and deploy.': calls([call('shell', { command: 'sleep 80' }), call('deploy')]),
};

let model: ScriptedModel;
let flags: string[];
let zed: Awaited<ReturnType<typeof startEditor>>;
beforeAll(async () => {
  model = await scriptedModel(({ message }) => REPLIES[message?.trim()] ?? (message ? 'Heard.' : 'Noted.'));
  flags = ['--tools', await scratchFile(model, 'tools.mjs', MODULE)];
  zed = await startEditor(model, flags, CAPABILITIES);
});
afterAll(async () => {
  await zed.quit();
  await model.close();
});

/** Zed dismisses every open request and cancels. It sends the new prompt once the old one is answered. */
async function speak(session, running: Promise<string>, text: string, { dismissesFirst = false } = {}) {
  const dismiss = () => {
    for (const { answer, toolCall } of session.questions())
      answer(toolCall ? { outcome: { outcome: 'cancelled' } } : { action: 'cancel' });
  };
  if (dismissesFirst) {
    dismiss();
    await new Promise(setImmediate);
  }
  await session.cancel();
  dismiss();
  expect(await running).toBe('cancelled');
  return { prompt: session.prompt(text) };
}

async function request(session, index: number) {
  await expect.poll(() => session.questions().length).toBeGreaterThan(index);
  return session.questions()[index];
}

const shown = (session) => JSON.stringify(session.calls()[0]?.content ?? []);

test('a job goes on when the user speaks, and Stop with no prompt after it ends a job', async () => {
  const [kept, stopped] = [await zed.open(), await zed.open()];
  const [first, second] = [kept.prompt('Build.'), stopped.prompt('Build.')];
  for (const session of [kept, stopped]) await expect.poll(() => shown(session)).toContain('building');
  const updatesBefore = kept.updates().length;
  const { prompt } = await speak(kept, first, 'How is it going?');
  await expect.poll(kept.text).toContain('Heard.');
  // Zed has marked the call as cancelled, so it must be told that the call still runs.
  expect(kept.updates().slice(updatesBefore)).toContainEqual(expect.objectContaining({ status: 'in_progress' }));

  await stopped.cancel();
  expect(await second).toBe('cancelled');
  await expect.poll(() => shown(stopped)).toContain('**Stopped**');

  await writeFile(join(kept.cwd, 'done'), '');
  expect(await prompt).toBe('end_turn');
  expect([kept.calls()[0].status, shown(kept)]).toEqual(['completed', expect.stringContaining('built')]);
});

test.each([
  ['an approval', 'Deploy.', choose('allow'), 'deployed'],
  ['a question', 'Ask.', { action: 'accept', content: { answer: 'Savings' } }, 'Savings'],
  ["a command's prompt", 'Log in.', { action: 'accept', content: { text: 'Ada' } }, 'Hello, '],
])('%s is asked again after each prompt that dismisses it', async (_, text, answer, result) => {
  const session = await zed.open();
  let prompt = session.prompt(text);
  for (const [index, dismissesFirst] of [false, true].entries()) {
    await request(session, index);
    ({ prompt } = await speak(session, prompt, 'One moment.', { dismissesFirst }));
    await expect.poll(() => session.text().split('Heard.').length).toBe(index + 2);
  }
  await request(session, 2);
  session.questions().at(-1).answer(answer);
  expect(await prompt).toBe('end_turn');
  expect([session.calls()[0].status, shown(session)]).toEqual(['completed', expect.stringContaining(result)]);
});

test('work that was cancelled just before the editor closed does not resume', async () => {
  const closing = await startEditor(model, flags, CAPABILITIES);
  onTestFinished(closing.quit);
  const session = await closing.open();
  const prompt = session.prompt('Build and deploy.');
  await request(session, 0);
  await session.cancel();
  await prompt;
  await closing.quit();
  const loaded = await zed.load(session);
  expect(loaded.calls().map(({ rawOutput }) => rawOutput?.ending)).toEqual(['stopped', 'stopped']);
  expect(loaded.questions()).toEqual([]);
});
