import { execFileSync } from 'node:child_process';
import {
  chmod,
  link,
  lstat,
  mkdir,
  open,
  readdir,
  readFile,
  rename,
  symlink,
  truncate,
  writeFile,
} from 'node:fs/promises';
import { join } from 'node:path';
import { applyPatch } from 'diff';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { withEntry, writeEntry } from '../../src/tools/standard/disk.js';
import { RED_DOT } from '../support/images.js';
import { failure, inWorkspace } from '../support/tools.js';

async function withFile(contents) {
  const parts = await inWorkspace();
  const file = join(parts.workspace, 'a');
  await writeFile(file, contents);
  return { ...parts, file };
}

async function withReadFile(contents) {
  const parts = await withFile(contents);
  await parts.use('read_file', { path: 'a' }, { script: { resultChars: 1e7 } });
  return parts;
}

describe('read_file', () => {
  test.each([
    ['one\ntwo\n', {}, 'one\ntwo\n'],
    ['\uFEFFone\r\ntwo\r\n', {}, 'one\ntwo\n'],
    ['', {}, '(The file is empty.)'],
    ['1\n2\n3\n4', { offset: 2, limit: 2 }, '2\n3\n(Lines 2 to 3 of 4.)'],
    ['1\n2\n3\n4', { offset: 4, limit: 9 }, '4\n(Lines 4 to 4 of 4.)'],
    ['a\u2028b\n\nc\n', { limit: 2 }, 'a\u2028b\n\n(Lines 1 to 2 of 3.)'],
  ])('reads %j with %j', async (contents, range, text) => {
    const { use } = await withFile(contents);
    expect(await use('read_file', { path: 'a', ...range })).toEqual({ status: 'ok', text });
  });

  test('says where it stops in a long file or line, and refuses a huge file', async () => {
    const { use, file } = await withFile(`${'123456789\n'.repeat(5000)}${'x'.repeat(50_000)}`);
    expect((await use('read_file', { path: 'a' })).text.slice(-28)).toBe('9\n(Lines 1 to 4000 of 5001.)');
    expect((await use('read_file', { path: 'a', offset: 5001 })).text).toMatch(/^x{40000}\n\(Lines 5001 .* cut at/);
    expect(await use('read_file', { path: 'a', offset: 5002 })).toEqual(failure(/last line is 5001/));
    await truncate(file, 2 ** 30);
    expect(await use('read_file', { path: 'a' })).toEqual(failure(/over the limit/));
  });

  test('attaches an image', async () => {
    const { use } = await withFile(RED_DOT);
    const reading = use('read_file', { path: 'a' });
    await reading;
    expect(reading.said.attach).toEqual([{ name: 'a', data: RED_DOT }]);
  });

  test('names what is wrong with a path', async () => {
    const { use, workspace } = await inWorkspace();
    execFileSync('mkfifo', [join(workspace, 'pipe')]);
    await symlink('loop', join(workspace, 'loop'));
    const texts = await Promise.all(['x/y', '.', 'pipe', 'loop'].map((path) => use('read_file', { path })));
    expect(texts.map(({ text }) => text)).toEqual([
      'Cannot read x/y: no such file or directory.',
      'Cannot read .. It is a folder.',
      'Cannot read pipe. It is not a regular file.',
      'Cannot read loop. Its symbolic links form a loop.',
    ]);
  });
});

test.each([
  ['Latin-1', Buffer.from('café', 'latin1')],
  ['UTF-16 with no BOM', Buffer.from('cafe', 'utf16le')],
])('%s is neither read nor edited', async (_, bytes) => {
  const { use, file } = await withFile(bytes);
  expect(await use('read_file', { path: 'a' })).toEqual(failure(/not UTF-8 text/));
  expect(await use('edit_file', { path: 'a', old_text: 'c', new_text: 'd' })).toEqual(failure(/not UTF-8 text/));
  expect(await readFile(file)).toEqual(bytes);
});

describe('edit_file', () => {
  test.each([
    ['\uFEFFa\r\nb\r\nc', 'a\nb', 'x\ny\nz', '\uFEFFx\r\ny\r\nz\r\nc'],
    ['a\nb\r\nc\nd\r\n', 'b', 'x\ny', 'a\nx\r\ny\r\nc\nd\r\n'],
    ['a\r\nb\nc\r\nd\n', '\nb\nc', '', 'a\r\nd\n'],
    ['a\nb\n', 'a\r\nb', 'x\r\ny', 'x\ny\n'],
    ['a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
    ['cost: (.*)', '(.*)', "$& $' $$", "cost: $& $' $$"],
  ])('in %j turns %j into %j', async (before, old_text, new_text, after) => {
    const { use, file } = await withFile(before);
    await use('edit_file', { path: 'a', old_text, new_text });
    expect(await readFile(file, 'utf8')).toBe(after);
  });

  test('changes nothing unless the text is there once, or all are asked for', async () => {
    const { use, file } = await withFile('aaa\r\nb b\n');
    const edit = (old_text, more = {}) => use('edit_file', { path: 'a', old_text, new_text: 'x', ...more });
    expect(await edit('c')).toEqual(failure(/does not hold/));
    expect(await edit('aa')).toEqual(failure(/more than once/));
    expect(await edit('aaa', { new_text: '\ud83d' })).toEqual(failure(/lone surrogate/));
    expect(await edit('aaa\r\n', { new_text: 'aaa\n' })).toEqual(failure(/keeps line endings/));
    expect((await edit('b', { replace_all: true })).text).toBe('Made 2 replacements in a.');
    expect(await readFile(file, 'utf8')).toBe('aaa\r\nx x\n');
  });
});

describe('a name that only looks right', () => {
  test.each([
    ['Note 9.41\u202FAM.txt', 'Note 9.41 AM.txt'],
    ['cafe\u0301', 'caf\u00e9'],
    ['Ann\u2019s \u2013 plan\u200B', "Ann's - plan"],
  ])('finds %j to read and edit, and does not replace it or make a twin', async (real, typed) => {
    const { use, workspace } = await inWorkspace();
    await mkdir(join(workspace, real));
    await writeFile(join(workspace, real, real), 'one');
    const path = `${typed}/${typed}`;
    await use('edit_file', { path, old_text: 'one', new_text: 'two' });
    expect(await use('write_file', { path, content: '' })).toEqual(failure(/looks the same/));
    await use('write_file', { path: `${typed}/new`, content: '' });
    const [, name, text] = /^\(Its real name is ([ -~]+)\.\)\n(.*)/.exec((await use('read_file', { path })).text);
    expect([JSON.parse(name), text, await readdir(workspace)]).toEqual([`${real}/${real}`, 'two', [real]]);
  });

  test('names several, yields to an exact name, and stays inside the workspace', async () => {
    const { use, workspace, outside } = await inWorkspace();
    for (const name of ['a\u00A0b', 'a\u202Fb']) await writeFile(join(workspace, name), name);
    await symlink(outside, join(workspace, 'c\u00A0d'));
    expect(await use('read_file', { path: 'a b' })).toEqual(failure(/several.*"a\\u00a0b", "a\\u202fb"/));
    expect((await use('read_file', { path: 'a\u00A0b' })).text).toBe('a\u00A0b');
    expect(await use('write_file', { path: 'c d/new', content: '' })).toEqual(failure(/outside the workspace/));
  });
});

describe('the change that a call reports', () => {
  const changeBy = async (running) => (await running) && running.said.changed;

  test('tells a new file from a replaced and an edited one, and hides what reading hides', async () => {
    const { use } = await withReadFile('\uFEFFone\r\ntwo\r\n');
    expect(await changeBy(use('write_file', { path: './b/c', content: 'x' }))).toEqual([
      { path: 'b/c', kind: 'created', diff: '@@ -0,0 +1,1 @@\n+x\n\\ No newline at end of file\n' },
    ]);
    expect(await changeBy(use('write_file', { path: 'a', content: 'one\nTWO\n' }))).toEqual([
      { path: 'a', kind: 'replaced', diff: '@@ -1,2 +1,2 @@\n one\n-two\n+TWO\n' },
    ]);
    expect(await changeBy(use('edit_file', { path: 'a', old_text: 'one\n', new_text: '' }))).toEqual([
      { path: 'a', kind: 'edited', diff: '@@ -1,2 +1,1 @@\n-one\n TWO\n' },
    ]);
    expect(await changeBy(use('edit_file', { path: 'a', old_text: 'missing', new_text: '' }))).toEqual([]);
  });

  test.each([
    ['binary', RED_DOT],
    ['too_large', 'x\n'.repeat(2_100_000)],
  ])('says that the old file was %s', async (incomplete, contents) => {
    const { use } = await withReadFile(contents);
    const changes = await changeBy(use('write_file', { path: 'a', content: 'new' }));
    expect(changes).toEqual([{ path: 'a', kind: 'replaced', diff: '', incomplete }]);
  });

  test('is still right when the shortest diff would take minutes to find', async () => {
    const lines = (word) => Array.from({ length: 30_000 }, (_, index) => `${word} ${index}\n`).join('');
    const { use } = await withReadFile(lines('old'));
    const [{ diff }] = await changeBy(use('write_file', { path: 'a', content: lines('new') }));
    expect(applyPatch(lines('old'), diff) === lines('new')).toBe(true);
  });
});

describe('write_file', () => {
  test.each([
    ['\uFEFFone\r\ntwo\r\n', 'one\nTWO\n', '\uFEFFone\r\nTWO\r\n'],
    ['\uFEFFone\n', '\uFEFFtwo\n', '\uFEFFtwo\n'],
    ['a\r\nb\na\nc\n', 'a\nnew\nb\na\nc', 'a\r\nnew\nb\na\nc'],
    ['a\r\n', 'a\r\nb\n', 'a\r\nb\n'],
    ['\uFEFFa\r\n', '', ''],
  ])('over %j writes %j as %j', async (before, content, after) => {
    const { use, file } = await withReadFile(before);
    await use('write_file', { path: 'a', content });
    expect(await readFile(file, 'utf8')).toBe(after);
  });

  test('makes no folder named ~, and no file where a folder is meant', async () => {
    const { use, workspace, outside } = await inWorkspace();
    vi.stubEnv('HOME', outside);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await use('write_file', { path: '~/a', content: '' })).toEqual(failure(/outside the workspace/));
    expect(await use('write_file', { path: 'build/', content: '' })).toEqual(failure(/not a folder/));
    expect([await readdir(workspace), await readdir(outside)]).toEqual([[], []]);
  });

  test('swaps in a whole new file with the same permissions, and leaves nothing else', async () => {
    const { use, file, workspace } = await withReadFile('old');
    await chmod(file, 0o751);
    const reader = await open(file);
    await use('write_file', { path: file, content: 'new\r\n' });
    expect([await reader.readFile('utf8'), await readFile(file, 'utf8')]).toEqual(['old', 'new\r\n']);
    await reader.close();
    expect((await lstat(file)).mode & 0o777).toBe(0o751);
    expect(await readdir(workspace)).toEqual(['a']);
    await chmod(file, 0o444);
    expect(await use('write_file', { path: 'a', content: '' })).toEqual(failure(/read-only/));
  });

  test('calls take effect in order, also through another name for the file', async () => {
    const { use, workspace } = await inWorkspace();
    await symlink('..x/y/z', join(workspace, 'alias'));
    const calls = [use('write_file', { path: 'alias', content: '<0>' })];
    for (let n = 0; n < 12; n += 1) {
      calls.push(use('edit_file', { path: n % 2 ? 'alias' : '..x/y/z', old_text: `<${n}>`, new_text: `<${n + 1}>` }));
    }
    calls.push(use('read_file', { path: '..x/y/z' }));
    expect((await Promise.all(calls)).at(-1).text).toBe('<12>');
    expect((await lstat(join(workspace, 'alias'))).isSymbolicLink()).toBe(true);
  });
});

describe('the bounds of the workspace', () => {
  test('hold through .., absolute paths and links, dangling or not', async () => {
    const { use, workspace, outside } = await inWorkspace();
    const secret = join(outside, 'secret');
    await writeFile(secret, 'x');
    const links = {
      folder: outside,
      file: secret,
      dangling: '../outside/new',
      deep: '../outside/p/q',
      chain: 'dangling',
    };
    for (const [name, target] of Object.entries(links)) await symlink(target, join(workspace, name));
    const paths = ['../outside/secret', secret, `${workspace}-twin/a`, 'folder/secret', 'folder/n/m', 'deep/r'];
    for (const path of [...paths, 'file', 'dangling', 'chain', 'missing/../../outside/a']) {
      expect(await use('read_file', { path })).toEqual(failure(/outside the workspace/));
      expect(await use('write_file', { path, content: '' })).toEqual(failure(/outside the workspace/));
      expect(await use('edit_file', { path, old_text: 'x', new_text: '' })).toEqual(failure(/outside the workspace/));
    }
    await link(secret, join(workspace, 'hard'));
    await use('read_file', { path: 'hard' });
    await use('write_file', { path: 'hard', content: 'y' });
    expect([await readdir(outside), await readFile(secret, 'utf8')]).toEqual([['secret'], 'x']);
  });

  test('keep read-only what the sandbox keeps read-only', async () => {
    const { use, workspace } = await inWorkspace(({ workspace }) => ({ readOnly: [join(workspace, 'data')] }));
    await writeFile(join(workspace, '.git'), 'gitdir: repository\r\n');
    await symlink('repository/hooks', join(workspace, 'hooks'));
    await mkdir(join(workspace, 'data'));
    const paths = ['.git', '.GIT/hooks/a', 'repository/config', 'hooks/a', 'sub/.git/config', 'data/a'];
    for (const path of [...paths, '.codex/config.toml', '.agents/a', '.aws/config']) {
      expect(await use('write_file', { path, content: '' })).toEqual(failure(/read-only/));
    }
    expect(await use('read_file', { path: '.git' })).toMatchObject({ status: 'ok' });
    expect(await use('write_file', { path: '.github/a', content: '' })).toMatchObject({ status: 'ok' });
  });

  test.runIf(process.platform === 'linux')('hold when a folder becomes a link after the check', async () => {
    const { workspace, outside } = await inWorkspace();
    const write = (work) => withEntry(workspace, ['sub', 'a'], { create: true }, work);
    await write(async (entry) => {
      await rename(join(workspace, 'sub'), join(workspace, 'moved'));
      await symlink(outside, join(workspace, 'sub'));
      await writeEntry(entry, '');
    });
    await expect(write((entry) => writeEntry(entry, ''))).rejects.toThrow(/ENOTDIR|ELOOP/);
    expect([await readdir(join(workspace, 'moved')), await readdir(outside)]).toEqual([['a'], []]);
  });
});
