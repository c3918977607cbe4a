import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { projectInstructions, projectRoot } from '../../src/tools/index.js';
import { inWorkspace } from '../support/tools.js';

async function project(files) {
  const { workspace: root, outside } = await inWorkspace();
  for (const [name, contents] of Object.entries({ '.git/HEAD': 'ref: refs/heads/fix/é\n', ...files })) {
    await mkdir(dirname(join(root, name)), { recursive: true });
    await writeFile(join(root, name), contents);
  }
  return {
    root,
    outside,
    told: (folder = '.', more = {}) => projectInstructions({ workspace: join(root, folder), ...more }),
  };
}

test('the rules come from the root down to the workspace, with an override in place of its neighbour', async () => {
  const { root, outside, told } = await project({
    '../AGENTS.md': 'unread: above',
    'AGENTS.md': '\uFEFFtop\r\nrule\r\n',
    'a/AGENTS.md': 'unread: overridden',
    'a/AGENTS.override.md': 'middle',
    'a/b/AGENTS.md': ' \n',
    'a/b/c/AGENTS.md': 'unread: below',
  });
  const text = told('a/b');
  expect(text).toContain(`Workspace: ${root}/a/b\nRepository: ${root}\nSystem: `);
  expect(text).toMatch(/Shell: (ba)?sh\nGit branch at the start: fix\/é\n/);
  expect(text.slice(text.indexOf('## '))).toBe(
    `## ${root}/AGENTS.md\ntop\nrule\n\n## ${root}/a/AGENTS.override.md\nmiddle`,
  );
  expect(told('a/b')).toBe(text);
  expect([projectRoot(join(root, 'a/b')), projectRoot(outside)]).toEqual([root, outside]);
  expect(projectInstructions({ workspace: outside })).not.toMatch(/unread|Git|rules/);
});

test('the limit is shared, splits no character, and leaves a note wherever it cuts', async () => {
  const { told } = await project({ 'AGENTS.md': 'ab😀cd', 'a/AGENTS.md': 'later' });
  expect(told('a', { maxBytes: 4 })).toMatch(
    /AGENTS.md\nab\n\(Cut here.* 4 bytes.*\n\n.*a\/AGENTS.md\n\(Cut here.*\)$/,
  );
  expect(told('a', { maxBytes: 13 })).toMatch(/later$/);
});

test('a link is followed only to the files of the project, and what is not read is named', async () => {
  const files = {
    'CLAUDE.md': 'shared',
    '../outside/notes': 'private',
    '.git/config': 'private',
    'a/b/c/AGENTS.md': '\0',
  };
  const { root, outside, told } = await project(files);
  await symlink('CLAUDE.md', join(root, 'AGENTS.md'));
  await symlink(join(outside, 'notes'), join(root, 'a/AGENTS.md'));
  await symlink('../../.git/config', join(root, 'a/b/AGENTS.md'));
  expect(told('a/b/c')).toMatch(
    /shared\n(\n.*\n\(Not read. It is a link.*\n){2}\n.*\n\(Not read. It is not UTF-8 text.*\)$/,
  );
});

test.each([
  ['ref: refs/heads/topic\r\n', 'topic'],
  [`${'a'.repeat(40)}\n`, 'none (detached HEAD)'],
  ['ref: refs/heads/.invalid\n', undefined],
  ['something else\n', undefined],
])('a worktree whose HEAD is %j has the branch %s', async (head, branch) => {
  const { told } = await project({ 'tree/.git': 'gitdir: ../.git/worktrees/t\n', '.git/worktrees/t/HEAD': head });
  expect(/start: (.*)/.exec(told('tree'))?.[1]).toBe(branch);
});

test('a folder that is missing, and an unknown option, are refused', async () => {
  const { told } = await project({});
  expect(() => told('missing')).toThrow(/is not a folder/);
  expect(() => told('.', { max: 1 })).toThrow(/options are not valid/);
});
