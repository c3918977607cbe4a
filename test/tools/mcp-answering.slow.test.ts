import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { scratchFile } from '../support/command.js';
import { deferred } from '../support/harness.js';
import { setUpHosts } from '../support/hosts.js';
import { everything } from '../support/mcp.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const holding = (part) => expect.stringContaining(part);
const ASK = call('s__trigger-elicitation-request');

/** Asks the user what the server asks, and passes on their next message. */
function relay({ message, text, results }) {
  if (message === 'Sign me up.') return ASK;
  const question = /the question "(\w+)"/.exec(text)?.[1];
  if (message) return call('s__answer_question', { question, action: 'accept', content: { name: message } });
  return /- Name: \w+/.exec(text)?.[0] ?? (results.length > 0 ? 'Sent.' : 'What is your name?');
}

async function setUp(script) {
  const hosts = await setUpHosts({ script });
  const file = await scratchFile(hosts.model, 'mcp.json', JSON.stringify({ mcpServers: { s: everything } }));
  return { ...hosts, mcp: ['--mcp', file] };
}

test("a second command answers an MCP server's question", async () => {
  const { command, start, mcp } = await setUp(relay);
  await command('run', 'Sign me up.', '-c', 'job', ...mcp, '--background');
  await start('run', '-c', 'job').printed(/What is your name\?/);
  expect(await command('run', 'Plum', '-c', 'job')).toMatchObject({ code: 0, stdout: holding('- Name: Plum') });
});

terminalTest("the next message in a chat answers an MCP server's question", async () => {
  const { model, mcp } = await setUp(relay);
  const terminal = await openTerminal(model, meanwhile('chat', 'Sign me up.', '--no-workspace', ...mcp));
  await terminal.shows('• What is your name?');
  await terminal.enter('Plum');
  await terminal.shows(/✓ s__trigger-elicitation-request #1[\s\S]*Name: Plum/);
});

test("a plain `run` with no terminal declines an MCP server's question, and says so", async () => {
  const { command, mcp } = await setUp(({ message, results }) => (message ? calls([ASK]) : results[0].text));
  expect(await command('run', 'Sign me up.', ...mcp)).toMatchObject({
    code: 0,
    stdout: holding('User declined'),
    stderr: holding('Declined a question from the MCP server "s": Please provide'),
  });
});

terminalTest('a plain `run` at a terminal asks for each field until it fits, or declines, or cancels', async () => {
  const formOpen = deferred();
  let asked = 0;
  const { model, mcp } = await setUp(async ({ message, results }) => {
    if (message || results.length > 0) return ++asked <= 3 ? calls([ASK], { wait: 'none' }) : 'Done.';
    await formOpen.promise;
    return 'Waiting.';
  });
  const terminal = await openTerminal(model, meanwhile('run', 'Sign me up.', ...mcp));
  const lines = [
    [/"s" asks:\n│ Please provide.*\nAnswer it\? \[y\/N\]/, 'y'],
    [/legal name:/, ''],
    [/it is required\.\n.*legal name:/, 'Plum'],
    [/\(y or n; optional\):/, 'n'],
    [/stormy night\."\):/, ''],
    [/String with email format/, 'nowhere'],
    [/must match format "email"/, ''],
    [/uri format/, ''],
    [/date format/, ''],
    [/Integer/, '101'],
    [/must be <= 100/, '7'],
    [/Number in range/, 'many'],
    [/must be number/, '0'],
    [/one of Monica, Rachel/, 'Joey'],
    [/any of Guitar, Piano/, 'Piano, Bass'],
    [/one of Superman/, 'Wonder Woman'],
    [/any of Tuna/, 'Trout'],
    [/one of Cats/, 'Dogs'],
    [/✓ \S+ #1[\s\S]*Answer it/, ''],
    [/✓ \S+ #2[\s\S]*Answer it/, 'y'],
  ] as const;
  for (const [prompt, line] of lines) {
    await expect.poll(() => terminal.everything('-J')).toMatch(prompt);
    if (line === 'Plum') formOpen.resolve();
    await terminal.enter(line);
  }
  await terminal.shows(/y\n.*legal name:$/);
  await terminal.press('C-d');
  await terminal.shows('[exit 0');
  expect(await terminal.everything('-J')).toMatch(/: Dogs\nWaiting\./);
  const [accepted, ...refused] = model.requests.flatMap(({ results }) => results.map(({ text }) => text));
  expect(JSON.parse(accepted.slice(accepted.indexOf('{'))).content).toEqual({
    name: 'Plum',
    check: false,
    firstLine: 'It was a dark and stormy night.',
    integer: 7,
    number: 0,
    untitledSingleSelectEnum: 'Joey',
    untitledMultipleSelectEnum: ['Piano', 'Bass'],
    titledSingleSelectEnum: 'hero-3',
    titledMultipleSelectEnum: ['fish-3'],
    legacyTitledEnum: 'pet-2',
  });
  expect(refused).toEqual([holding('User declined'), holding('User cancelled')]);
});
