import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { projectInstructions, standardTools } from '../../src/tools/index.js';
import { startModel } from '../support/harness.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';
import { caller, failure, inWorkspace } from '../support/tools.js';

const skill = (name, description = `Does ${name}.`) => `---\nname: ${name}\ndescription: ${description}\n---\nSteps.\n`;
const at = (name) => `.agents/skills/${name}/SKILL.md`;

/** A home that holds the repository `project`. The paths of `files` start from the home. */
async function homeWith(files) {
  const { outside: home, home: codexHome } = await inWorkspace();
  vi.stubEnv('HOME', home).stubEnv('XDG_CONFIG_HOME', join(home, '.config'));
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, contents] of Object.entries({ 'project/.git/HEAD': '', 'project/app/a': '', ...files })) {
    await mkdir(dirname(join(home, name)), { recursive: true });
    if (contents.linkTo) await symlink(join(home, contents.linkTo), join(home, name));
    else await writeFile(join(home, name), contents);
  }
  const workspace = join(home, 'project/app');
  const listed = () =>
    projectInstructions({ workspace }).replaceAll(home, '~').split('# Skills\n')[1].split('\n').slice(1);
  return { home, workspace, codexHome, listed };
}

test('the skills of the project and the home are listed without their steps, and the nearest of a name wins', async () => {
  const { listed } = await homeWith({
    [`project/app/${at('deploy')}`]: skill('deploy', '>\n  Ships the\n  app.'),
    [`project/${at('deploy')}`]: skill('deploy'),
    [`project/${at('team/review')}`]: Buffer.from(
      `\uFEFF\r\n${skill('Code Review').replaceAll('\n', '\r\n')}`,
      'utf16le',
    ),
    [at('notes')]: '---\ndescription:\u00a0"Notes: takes them."\n---',
    [at('notes/examples')]: skill('example'),
    [at('wipe')]: skill('wipe', 'Wipes.\ndisable-model-invocation: true'),
  });
  expect(listed()).toEqual([
    `- deploy: Ships the app. (~/project/app/${at('deploy')})`,
    `- code-review: Does Code Review. (~/project/${at('team/review')})`,
    `- notes: Notes: takes them. (~/${at('notes')})`,
  ]);
});

test.each([
  ['# Steps', /must start with a name and a description/],
  ['---\nname: a\n', /no closing line of ---\./],
  [`---\nname: ${'a'.repeat(1e6)}\n---`, /no closing line of --- within 16384 bytes/],
  ['---\nname: a\n---', /has no description/],
  [skill('a', 'Use when: asked'), /Line 3 is not valid YAML.*colon in quotes/],
  [skill('a', '[draft]'), /description must be text/],
  [skill('a', '*bold*'), /alias/],
  [skill('"?"'), /name must have 1 to 64/],
  [Buffer.from(skill('café'), 'latin1'), /line 2 .*save it as UTF-8/],
  [{ linkTo: 'missing' }, /no such file/],
  [{ linkTo: 'private/SKILL.md' }, /link that leads out of the project/],
])('malformed SKILL.md %# is named with its cause, and the others are listed', async (contents, cause) => {
  const { listed } = await homeWith({
    'private/SKILL.md': skill('private'),
    [`project/${at('bad')}`]: contents,
    [`project/${at('good')}`]: skill('good'),
  });
  const [good, bad, ...rest] = listed();
  expect([good, rest]).toEqual([expect.stringMatching(/^- good: /), []]);
  expect(bad).toContain(`~/project/${at('bad')} is left out`);
  expect(bad).toMatch(cause);
});

test('the list is bounded, and says how many it leaves out', async () => {
  const many = Array.from({ length: 40 }, (_, index) => [at(`s${index}`), skill(`s${index}`, 'word '.repeat(999))]);
  const lines = (await homeWith(Object.fromEntries(many))).listed();
  expect(lines.join('\n').length).toBeLessThan(16_500);
  expect(lines.at(-1)).toMatch(`(${41 - lines.length} more are not listed.`);
});

test('the tools read skills outside the workspace and run their scripts, but change none and see nothing else', async () => {
  const { home, workspace, codexHome } = await homeWith({
    [at('own')]: skill('own'),
    '.agents/skills/own/run.sh': 'echo own ran',
    '.agents/skills/own/key': { linkTo: 'private/key' },
    '.agents/skills/linked': { linkTo: 'dotfiles/linked' },
    'dotfiles/linked/SKILL.md': skill('linked'),
    'dotfiles/linked/run.sh': 'echo linked ran',
    'dotfiles/key': 'secret',
    '.agents/key': 'secret',
    'private/key': 'secret',
    'private/SKILL.md': skill('private'),
    [`project/${at('above')}`]: skill('above'),
    'project/.agents/skills/out': { linkTo: 'private' },
  });
  const use = caller(standardTools({ workspace, codex: { home: codexHome } }));
  for (const path of [`~/${at('own')}`, `~/${at('linked')}`, `../${at('above')}`]) {
    expect((await use('read_file', { path })).text).toContain('Steps.');
    expect(await use('write_file', { path, content: '' })).toEqual(failure(/outside the workspace/));
  }
  const secrets = ['~/.agents/skills/own/key', '~/dotfiles/key', '~/.agents/key', '../.agents/skills/out/key'];
  for (const path of secrets) expect(await use('read_file', { path })).toEqual(failure(/outside the workspace/));

  const scripts = `sh ${home}/.agents/skills/own/run.sh; sh ${home}/.agents/skills/linked/run.sh`;
  const others = `cat ${secrets.join(' ').replaceAll('~', home)}; echo > ${home}/${at('own')}`;
  const { text } = await use('shell', { command: `${scripts}; (${others}) 2>/dev/null; echo over` });
  expect(text).toContain('own ran\nlinked ran\nover');
  expect(await readFile(join(home, at('own')), 'utf8')).toBe(skill('own'));
});

terminalTest(
  'in the chat, /NAME is completed, is in /help and sends the skill, with a mentioned file only if it was typed',
  async () => {
    const { workspace } = await homeWith({
      [at('ship-it')]: skill('ship-it'),
      [at('jobs')]: skill('jobs'),
      [at('bad')]: '# Steps',
    });
    const model = await startModel(({ fresh }) => `Read ${fresh.filter(({ type }) => /^User/.test(type)).length}.`);
    const terminal = await openTerminal(model, meanwhile('chat', '/ship-it @a'), { cwd: workspace });
    await terminal.shows('Read 2.');
    expect(await terminal.everything('-J')).toMatch(/bad\/SKILL\.md is left out/);
    await terminal.type('/ship');
    await terminal.shows(/ship-it.*Does ship-it/);
    await terminal.press('Tab');
    await terminal.shows(/\n +\/ship-it\n/);
    await terminal.enter('@a to staging');
    await terminal.shows('Read 3.');
    expect(model.requests[1].boxes.slice(-3).map(({ contents }) => contents)).toEqual([
      expect.stringContaining('Use the skill ship-it, which is attached.\n\n@a to staging'),
      expect.stringMatching(/ship-it\/SKILL\.md\n.*Steps\./s),
      expect.stringContaining('Name: a\n'),
    ]);
    for (const line of ['/jobs ', '/help ', '/bad my words']) await terminal.enter(line);
    await terminal.shows(/! The skill.*\n +\/bad my words\n/s);
    const all = await terminal.everything();
    expect(all).toMatch(/\/ship-it \[TEXT\] +skill: Does ship-it\./);
    expect(all).not.toContain('Does jobs');
    expect(model.requests).toHaveLength(2);
  },
);
