import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { lastConversation, openConversation } from '../../src/cli/host/conversation.js';
import { editorAgentOf, newConversationId } from '../../src/cli/host/names.js';
import { ProjectRules, rulesFolder } from '../../src/cli/rules/project-rules.js';
import { call, calls } from '../../src/testing/index.js';
import { runCommand } from '../support/command.js';
import { openOn, outline, resultsOf, startModel } from '../support/harness.js';

/** Two repositories in a home folder of their own, which also holds the rules. */
async function setUp(script) {
  const model = await startModel(script);
  const home = join(model.data, '..', 'home');
  const [project, other] = [join(home, 'project'), join(home, 'other')];
  for (const folder of [join(project, '.git'), join(project, 'src'), join(other, '.git')]) {
    await mkdir(folder, { recursive: true });
  }
  vi.stubEnv('HOME', home).stubEnv('XDG_CONFIG_HOME', join(home, '.config'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const command = (...args) => runCommand(model, args, { cwd: project });
  return { model, home, project, other, command };
}

const unsandboxed = (command) => call('shell', { command, unsandboxed: true });

test('an agent with a workspace knows the project, and so does its sub-agent, down to the depth limit', async () => {
  const { model, project, command } = await setUp(({ message, results }) =>
    message ? call('subagent', { task: 'Go.' }) : results[0]?.text,
  );
  await writeFile(join(project, 'AGENTS.md'), 'Indent with tabs.');
  await writeFile(join(model.codex.home, 'AGENTS.md'), 'Speak like a pirate.');
  const flags = ['-c', 'c', '--workspace', 'src', '--search', '--instructions', 'Be brief.', '--context', '{"pr":7}'];
  const first = await command('run', 'Go.', ...flags);
  expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining('limit subagentDepth') });
  for (const { instructions, tools, text } of model.requests) {
    expect(text).not.toContain('pirate');
    expect(instructions).toMatch(/\nshell\(.*like a pirate.*Indent with tabs\.\n\nBe brief\.$/s);
    expect(tools).toContain('web.run');
  }

  // The project in its context is no difference from what was typed, and outlasts a new context.
  expect(await command('run', ...flags)).toMatchObject({ code: 0 });
  expect(await command('update', 'c', '--context', '{"pr":8}')).toMatchObject({ code: 0 });
  const runtime = await openOn(model);
  expect((await runtime.describe('c')).context).toEqual({ pr: 8, meanwhileProject: project });
  expect(await runtime.list({ parent: 'c' })).toMatchObject([{ context: { pr: 7, meanwhileProject: project } }]);
});

test("the conversation to continue is the project's last, or one with no project, and never a child or an editor's", async () => {
  const { model, project, other } = await setUp([]);
  const runtime = await openOn(model);
  const history = JSON.stringify({ id: 1, type: 'User Message', contents: 'Hi.', hiddenType: '', hiddenContents: '' });
  const last = (folder) => lastConversation(runtime, { folder });
  // Of two that changed in the same millisecond, either may be listed first.
  const add = async (id, options) => {
    const { updatedAt } = await runtime.import(id, history, options);
    await vi.waitUntil(() => Date.now() > updatedAt, { interval: 1 });
  };
  await add('ours', { context: { meanwhileProject: project } });
  await expect(last(other)).rejects.toThrow(`no conversation to continue in ${other}`);
  await add('old', { agent: 'editor-in-chief' });
  await add('theirs', { context: { meanwhileProject: other } });
  await add('editor', { agent: editorAgentOf(newConversationId()) });
  const modules = { tools: [], agents: [] };
  await openConversation(runtime, 'empty', {}, { modules, create: true, workspace: join(project, 'src') });
  expect((await runtime.describe('empty')).context).toEqual({ meanwhileProject: project });
  expect([await last(project), await last(other), await last(undefined)]).toEqual(['old', 'theirs', 'theirs']);
  await runtime.delete('old');
  expect(await last(join(project, 'src'))).toBe('ours');

  const infos = await runtime.list();
  const child = { ...infos.find(({ id }) => id === 'ours'), id: 'child', parent: 'ours' };
  const pages = [[child], infos];
  expect(await lastConversation({ list: async () => pages.shift() }, { folder: project })).toBe('ours');
});

test('a rule of the flags or of the project allows a command, from the moment that it is added', async () => {
  // A call that needs approval ends a wait, so the results can come in any number of requests.
  let ended = 0;
  const { model, project, other, command } = await setUp(({ message, results }) => {
    if (message) return calls(['touch given', 'touch given && touch chained', 'touch early'].map(unsandboxed));
    ended += results.length;
    if (ended !== 3 || results.length === 0) return 'Noted.';
    new ProjectRules(join(project, 'src')).add('touch');
    return calls([unsandboxed('touch late'), call('write_file', { path: 'written', content: '' })]);
  });
  new ProjectRules(other).add('touch');
  const flags = ['--workspace', '.', '--allow', 'touch given', '--approve-changes'];
  expect(await command('run', 'Go.', '-c', 'c', ...flags)).toMatchObject({ code: 0 });
  const made = ['given', 'chained', 'early', 'late', 'written'].filter((name) => existsSync(join(project, name)));
  expect(made).toEqual(['given', 'late']);
  const history = outline(await (await openOn(model)).read('c')).join('\n');
  expect(history.match(/Allowed by the rule: [\w ]+/g)).toEqual(
    ['touch given', 'touch'].map((rule) => `Allowed by the rule: ${rule}`),
  );
  expect(new ProjectRules(project).list()).toEqual(['touch']);
});

test('the tools cannot write rules, even where the workspace holds their folder and it is new', async () => {
  const { model, home, command } = await setUp(({ message }) => {
    const { file } = new ProjectRules(home);
    const write = `mkdir -p ${dirname(file)}; echo touch > ${file}`;
    const afterMoving = (folder, to) => `mv ${join(file, folder)} ${to}; ${write}`;
    const commands = [write, afterMoving('../..', 'parent'), afterMoving('../../..', 'grandparent'), 'touch control'];
    const writes = [
      call('write_file', { path: file, content: 'touch' }),
      ...commands.map((command) => call('shell', { command })),
    ];
    return message ? calls(writes) : 'Done.';
  });
  expect(await command('run', 'Go.', '-c', 'c', '--workspace', home)).toMatchObject({ code: 0 });
  // `mv` leaves a copy where it cannot rename, so what counts is that the folder has stayed, and is empty.
  expect(readdirSync(rulesFolder())).toEqual([]);
  expect(existsSync(join(home, 'control'))).toBe(true);
  expect(resultsOf(await (await openOn(model)).read('c'))).toHaveLength(5);
  expect(new ProjectRules(home).list()).toEqual([]);
});

test('`rules` lists, adds and removes, and keeps what a person wrote in the file', async () => {
  const { project, command } = await setUp([]);
  const rules = new ProjectRules(project);
  rules.add('make');
  await writeFile(rules.file, '\ufeffmake\r\n# Mine\r\nnpm *\r\ngit  push');
  const changed = await command('rules', '--add', 'npm   test', '--add', 'make', '--remove', 'git push');
  expect(changed).toMatchObject({
    code: 0,
    stdout: 'make\nnpm test\n',
    stderr: expect.stringMatching(/Ignored.*npm \*/),
  });
  expect(await readFile(rules.file, 'utf8')).toBe('make\n# Mine\nnpm *\nnpm test\n');

  const refusals = await Promise.all([
    command('rules', '--remove', 'absent'),
    command('run', 'Go.', '--workspace', '.', '--allow', 'a; b'),
    command('run', 'Go.', '--approve-changes'),
  ]);
  expect(refusals).toMatchObject([
    { code: 1, stderr: expect.stringContaining('There is no rule "absent"') },
    { code: 2, stderr: expect.stringContaining('"a; b" is not a rule') },
    { code: 2, stderr: expect.stringContaining('--approve-changes is for the standard tools') },
  ]);
});
