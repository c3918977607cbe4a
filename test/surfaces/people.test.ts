import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { scratchFile } from '../support/command.js';
import { setUpHosts } from '../support/hosts.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const TOOLS = `export default [{ name: 'refund', description: 'Refunds.', approval: true, run: ({ usd }) => 'paid ' + usd,
  input: { type: 'object', properties: { usd: { type: 'integer', maximum: 1000 } }, required: ['usd'] } }];`;
const holding = (part) => expect.stringContaining(part);

/** Asks which account, if it can, and then refunds. */
function clerk({ message, results, instructions }) {
  if (!instructions.includes('ask_user(')) return 'I cannot ask.';
  if (message) return calls([call('ask_user', { question: 'Which account?', choices: ['Main', 'Savings'] })]);
  return results[0].text === 'Savings' ? calls([call('refund', { usd: 900 })]) : `Done: ${results[0].text}`;
}

async function setUp() {
  const hosts = await setUpHosts({ script: clerk });
  return { ...hosts, tools: ['--tools', await scratchFile(hosts.model, 'refund.mjs', TOOLS)] };
}

test('commands show a question, answer it, and approve a call with an edit', async () => {
  const { command, tools } = await setUp();
  expect(await command('run', 'Go.', ...tools)).toMatchObject({ stdout: 'I cannot ask.\n' });
  await command('run', 'Go.', '-c', 'job', ...tools, '--background');
  const asked = '│ Which account?\n│ 1. Main\n│ 2. Savings\nTo answer: meanwhile answer job 1 TEXT';
  expect(await command('run', '-c', 'job')).toMatchObject({ code: 1, stderr: holding(asked) });
  expect((await command('list', '--state', 'needsAnswer')).stdout).toContain('needs an answer (ask_user)');
  expect(await command('answer', 'job', '1', '2')).toMatchObject({ code: 0, stderr: holding('│ usd: 900') });
  const edit = (usd) => command('approve', 'job', '2', '--input', `{"usd":${usd}}`, '--reason', 'Only a part.');
  expect(await edit(5000)).toMatchObject({ code: 2, stderr: expect.stringMatching(/still awaits a decision: .*1000/) });
  expect(await edit(600)).toMatchObject({ code: 0, stdout: 'Done: paid 600\n', stderr: holding('{"usd":600}') });
  expect(await command('deny', 'job', '2')).toMatchObject({ code: 1, stderr: holding('No call 2 waits for approval') });
});

terminalTest('in the chat, the next line answers a question, and /edit changes an input', async () => {
  const { model, tools } = await setUp();
  const terminal = await openTerminal(model, meanwhile('chat', 'Go.', '--no-workspace', ...tools));
  await terminal.shows(/│ 2\. Savings[\s\S]*Type your answer, or \/decline 1/);
  await terminal.enter('2');
  await terminal.shows('prints it again · /edit 2');
  await terminal.enter('/edit 2');
  await terminal.shows('/edit 2 {"usd":900}');
  await terminal.press('Left');
  await terminal.enter('0');
  await terminal.shows(/still awaits a decision[\s\S]*\/edit 2 \{"usd":9000\}/);
  await terminal.press('BSpace', 'BSpace', 'BSpace');
  await terminal.enter('} Only a part.');
  await terminal.shows('Done: paid 90');
  expect(model.requests.at(-1).text).toContain('The approver says: Only a part.');
});

terminalTest('a plain `run` asks a question at its terminal', async () => {
  const { model, tools } = await setUp();
  const terminal = await openTerminal(model, meanwhile('run', 'Go.', ...tools));
  await terminal.shows('Your answer (an empty line declines):');
  await terminal.enter('Neither');
  await terminal.shows('Done: Neither');
});
