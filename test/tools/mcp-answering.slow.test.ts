import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { scratchFile } from '../support/command.js';
import { deferred } from '../support/harness.js';
import { setUpHosts } from '../support/hosts.js';
import { everything } from '../support/mcp.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const holding = (part) => expect.stringContaining(part);
const ASK = call('s__trigger-elicitation-request');

function relay({ message, results }) {
  return message ? calls([ASK]) : (/- Name: \w+/.exec(results[0].text)?.[0] ?? 'Nothing.');
}

async function setUp(script) {
  const hosts = await setUpHosts({ script });
  const file = await scratchFile(hosts.model, 'mcp.json', JSON.stringify({ mcpServers: { s: everything } }));
  return { ...hosts, mcp: ['--mcp', file] };
}

test("a second command answers an MCP server's question", async () => {
  const { command, mcp } = await setUp(relay);
  await command('run', 'Sign me up.', '-c', 'job', ...mcp, '--background');
  expect(await command('run', '-c', 'job')).toMatchObject({ code: 1, stderr: holding('- name: String - Your full') });
  expect(await command('answer', 'job', '1', 'Plum')).toMatchObject({ stderr: holding("the form's fields: name") });
  expect(await command('answer', 'job', '1', '{"name":"Plum"}')).toMatchObject({
    code: 0,
    stdout: holding('- Name: Plum'),
  });
});

terminalTest("a chat offers a form to fill in for an MCP server's question", async () => {
  const { model, mcp } = await setUp(relay);
  const terminal = await openTerminal(model, meanwhile('chat', 'Sign me up.', '--no-workspace', ...mcp));
  await terminal.shows('/answer 1, or /decline 1');
  await terminal.enter('/answer 1');
  await terminal.shows('/answer 1 {"name":""}');
  await terminal.press('Left', 'Left');
  await terminal.enter('Plum');
  await terminal.shows(/✓ s__trigger-elicitation-request #1[\s\S]*Name: Plum/);
});

test("a plain `run` with no terminal declines an MCP server's question, and says so", async () => {
  const { command, mcp } = await setUp(({ message, results }) => (message ? calls([ASK]) : results[0].text));
  expect(await command('run', 'Sign me up.', ...mcp)).toMatchObject({
    code: 0,
    stdout: holding('User declined'),
    stderr: holding('Declined the question of s__trigger-elicitation-request #1: Please provide'),
  });
});

terminalTest('a plain `run` at a terminal asks for each field until it fits, or declines', async () => {
  const formOpen = deferred();
  let asked = 0;
  const { model, mcp } = await setUp(async ({ message, results }) => {
    if (message || results.length > 0) return ++asked <= 3 ? calls([ASK], { wait: 'none' }) : 'Done.';
    await formOpen.promise;
    return 'Waiting.';
  });
  const terminal = await openTerminal(model, meanwhile('run', 'Sign me up.', ...mcp));
  const lines = [
    [/#1 asks:\n│ Please provide.*\nAnswer it\? \[y\/N\]/, 'y'],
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
  expect(refused).toEqual([holding('User declined'), holding('User declined')]);
});
