import { execFileSync } from 'node:child_process';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { startModel } from '../support/harness.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

const PROJECT = {
  'sum.js': 'exports.sum = (a, b) => a - b;\n',
  'sum.test.js': "require('node:assert').equal(require('./sum.js').sum(2, 3), 5);\n",
  'server.js': `let served = 0;
require('node:http').createServer((_, reply) => reply.end('visit ' + ++served)).listen(3000, () => console.log('listening'));\n`,
  'migrate.sh':
    'printf "Apply migration? [y/N] "; read answer; [ "$answer" = y ] && echo 2 > schema.txt && echo migrated\n',
};

const shell = (command: string, more = {}) => calls([call('shell', { command, ...more })]);
const edit = (operator: string) =>
  calls([
    call('apply_patch', {
      patch: `*** Begin Patch\n*** Update File: sum.js\n@@\n-exports.sum = (a, b) => a - b;\n+exports.sum = (a, b) => a ${operator} b;\n*** End Patch`,
    }),
  ]);

const TASKS = {
  'Start the server.': shell('node server.js', { pattern: 'listening' }),
  'Call it.': shell(`node -e "fetch('http://127.0.0.1:3000').then((reply) => reply.text()).then(console.log)"`),
  'Migrate.': shell('sh migrate.sh', { interactive: true }),
  'Fix the sum.': edit('*'),
  'Add them.': edit('+'),
  'Commit.': shell('git add -A && git commit -qm "Fix the sum"', { git: true, reason: 'To save the fix.' }),
};

/** It runs the tests after each edit, reports each command's result, and leaves a prompt to the user. */
function developer({ message, results }) {
  if (message) return TASKS[message];
  const [result] = results;
  if (result?.name === 'apply_patch') return shell('node --test >/dev/null && echo passed || echo failed');
  return result ? `It says: ${result.text.replace(/\s+/g, ' ')}` : 'It is running.';
}

terminalTest('a whole piece of work: a server, a prompt, a closed terminal, an undone edit and a commit', async () => {
  const model = await startModel(developer);
  const home = join(model.data, '..', 'home');
  const cwd = join(home, 'project');
  const env = { HOME: home, XDG_CONFIG_HOME: join(home, '.config') };
  const git = (...words: string[]) =>
    execFileSync('git', words, { cwd, env: { ...process.env, ...env }, encoding: 'utf8' });
  const sum = () => readFile(join(cwd, 'sum.js'), 'utf8');
  await mkdir(cwd, { recursive: true });
  await writeFile(join(home, '.gitconfig'), '[user]\nname = Tester\nemail = tester@example.com\n');
  for (const [name, text] of Object.entries(PROJECT)) await writeFile(join(cwd, name), text);
  git('init', '-q');
  git('add', '-A');
  git('commit', '-qm', 'Start');

  const first = await openTerminal(model, meanwhile('chat', 'Start the server.'), { cwd, env });
  await first.shows(/It is running[\s\S]*shell #1 .*\n {2}listening/);
  await first.enter('Call it.');
  await first.shows(/It says: .*visit 1/);
  await first.enter('Migrate.');
  await first.shows(/Apply migration\? \[y\/N\]\s+\/input 3 TEXT/);
  await first.tmux('kill-server');

  const terminal = await openTerminal(model, meanwhile('chat', '--continue'), { cwd, env });
  await terminal.shows(/shell #1 \d+s node server\.js[\s\S]*\/input 3 TEXT/);
  await terminal.enter('/input 3 y');
  await terminal.shows(/It says: [\s\S]*migrated[\s\S]*\n\n. shell #1/);

  await terminal.enter('Fix the sum.');
  await terminal.shows(/It says: .*failed[\s\S]*\n {2}\/jobs/);
  expect(await sum()).toContain('a * b');
  await terminal.enter('/undo');
  const plan = await terminal.shows(/restore +sum\.js\n└\n\n· Take back 1 file\?/);
  expect(plan).toContain('“Fix the sum.”');
  await terminal.enter('/undo yes');
  await terminal.shows('Took back 1 file');
  expect(await sum()).toBe(PROJECT['sum.js']);

  await terminal.enter('Add them.');
  await terminal.shows(/It says: .*passed/);
  const told = model.requests.find(({ message }) => message === 'Add them.').fresh.map(({ contents }) => contents);
  expect(told.join('\n')).toMatch(/undo|undid|undone|taken back|took back/i);

  await terminal.enter('Commit.');
  await terminal.shows(/To save the fix\.[\s\S]*\/approve 8/);
  expect(git('log', '--format=%s')).toBe('Start\n');
  await terminal.enter('/approve 8');
  await terminal.shows(/✓ shell #8[\s\S]*It says/);
  expect(git('show', '--format=%an: %s', '--name-only')).toBe('Tester: Fix the sum\n\nschema.txt\nsum.js\n');
  expect(git('show', 'HEAD:sum.js')).toContain('a + b');

  await terminal.enter('Call it.');
  await terminal.shows(/It says: .*visit 2/);
  await terminal.enter('/stop');
  await terminal.shows('✗ shell #1 stopped');
  expect(git('status', '--porcelain')).toBe('');
});
