import { chmod, mkdir, readdir, readFile, stat, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { KnownFiles } from '../../src/tools/standard/known-files.js';
import { carryOut } from '../../src/tools/standard/patch/patch-tool.js';
import { failure, inWorkspace } from '../support/tools.js';

async function withFiles(files, options?) {
  const parts = await inWorkspace(options);
  const at = (name) => join(parts.workspace, name);
  for (const [name, contents] of Object.entries(files)) await writeFile(at(name), contents);
  for (const path of Object.keys(files)) await parts.use('read_file', { path });
  return {
    ...parts,
    at,
    read: (name) => readFile(at(name), 'utf8'),
    list: async () => (await readdir(parts.workspace, { recursive: true })).sort(),
    patch: (...hunks) => parts.use('apply_patch', { patch: ['*** Begin Patch', ...hunks, '*** End Patch'].join('\n') }),
  };
}

const update = (path, from, to, moveTo?) =>
  `*** Update File: ${path}\n${moveTo ? `*** Move to: ${moveTo}\n` : ''}@@\n-${from}\n+${to}`;
const oneLine = (from, to) => `@@ -1,1 +1,1 @@\n-${from}\n+${to}\n`;

test('a patch adds, edits, moves, replaces and deletes, and keeps marks, line ends and permissions', async () => {
  const files = { windows: '\uFEFFone\r\ntwo\r\n', script: 'a\r\n', old: 'x\n', image: '\0', 'it’s': 'p\n' };
  const { patch, at, read, list } = await withFiles(files);
  await chmod(at('script'), 0o755);
  const running = patch(
    `*** Add File: ${at('new/é 1')}\n+hi`,
    '*** Delete File: image',
    update('windows', 'one', 'ONE\n+more'),
    update('script', 'a', 'b', 'bin/run'),
    '*** Add File: old\n+y',
    update("it's", 'p', 'q'),
  );
  expect((await running).text).toBe(
    'Applied the patch.\ncreated new/é 1\nedited windows\nmoved script to bin/run\nreplaced old\nedited it’s\ndeleted image',
  );
  expect(running.said.changed).toEqual([
    { path: 'new/é 1', kind: 'created', diff: '@@ -0,0 +1,1 @@\n+hi\n' },
    { path: 'windows', kind: 'edited', diff: '@@ -1,2 +1,3 @@\n-one\n+ONE\n+more\n two\n' },
    { path: 'bin/run', kind: 'edited', movedFrom: 'script', diff: oneLine('a', 'b') },
    { path: 'old', kind: 'replaced', diff: oneLine('x', 'y') },
    { path: 'it’s', kind: 'edited', diff: oneLine('p', 'q') },
    { path: 'image', kind: 'deleted', diff: '', incomplete: 'binary' },
  ]);
  expect(await list()).toEqual(['bin', 'bin/run', 'it’s', 'new', 'new/é 1', 'old', 'windows']);
  expect([await read('windows'), await read('bin/run')]).toEqual(['\uFEFFONE\r\nmore\r\ntwo\r\n', 'b\r\n']);
  expect((await stat(at('bin/run'))).mode & 0o777).toBe(0o755);
});

test('a move to the same file loses nothing, and a move over another shows what is lost', async () => {
  const { patch, read, list } = await withFiles({ a: '1\n', b: 'b\n', c: 'c\n', doc: '*** Add File: z\nx\n' });
  const running = patch(
    update('a', '1', '2', './a'),
    update('b', 'b', 'B', 'c'),
    '*** Update File: doc\n@@\n *** Add File: z\n-x\n+y',
  );
  expect((await running).text).toBe('Applied the patch.\nreplaced c\nedited a\nedited doc\ndeleted b');
  expect(running.said.changed[0].diff).toBe(oneLine('c', 'B'));
  expect([await list(), await read('a'), await read('c')]).toEqual([['a', 'c', 'doc'], '2\n', 'B\n']);
});

test('a part that does not match, or is not a patch, changes no file', async () => {
  const { patch, use, read, list } = await withFiles({ a: '1\n', b: '1\n' });
  const running = patch('*** Add File: sub/new\n+x', update('a', '1', '2'), update('b', 'missing', '2'));
  expect(await running).toEqual(failure(/^No file was changed. Failed to find expected lines in b:\nmissing$/));
  expect(await use('apply_patch', { patch: '--- a\n+++ a' })).toEqual(failure(/^No file was changed.*Begin Patch/));
  expect([running.said.changed, await list(), await read('a')]).toEqual([[], ['a', 'b'], '1\n']);
});

test('a write that fails half-way says which files changed', async () => {
  const { patch, list } = await withFiles({ keep: 'x\n' });
  const running = patch('*** Delete File: keep', '*** Add File: a\n+1', '*** Add File: a/b\n+2');
  expect(await running).toEqual(failure(/only in part.\ncreated a\nThe rest was not. Cannot write a\/b: not a dir/));
  expect([running.said.changed.map(({ path }) => path), await list()]).toEqual([['a'], ['a', 'keep']]);
});

test('a failure half-way loses no text that was moved from a name which the patch uses again', async () => {
  const { patch, read } = await withFiles({ a: '1\n' });
  const running = patch('*** Add File: z\n+x', update('a', 1, 2, 'z/b'), '*** Add File: a\n+new');
  expect(await running).toEqual(failure(/The rest was not/));
  expect(await read('z/b')).toBe('2\n');
});

test('a file that changed while Codex worked on its copy is left alone', async () => {
  const { workspace, read } = await withFiles({ a: 'newer' });
  const steps = [{ names: ['a'], old: { text: 'older' }, text: 'patched', change: { path: 'a', kind: 'edited' } }];
  const call = { signal: new AbortController().signal };
  await expect(carryOut(workspace, steps, new KnownFiles(workspace, call, false), call)).rejects.toThrow(
    /else changed a/,
  );
  expect(await read('a')).toBe('newer');
});

test('a patch is confined as the other file tools are, in every kind of path that it holds', async () => {
  const files = { a: '1\n', locked: '1\n', binary: '1\n\0' };
  const { patch, at, read, outside } = await withFiles(files, ({ workspace }) => ({ readOnly: [`${workspace}/data`] }));
  await mkdir(at('data'));
  await chmod(at('locked'), 0o444);
  await symlink(outside, at('out'));
  await symlink('a', at('alias'));
  const closed = ['.git/config', 'sub/.git/config', '.codex/a', 'data/a', 'locked'];
  for (const path of ['../outside/a', `${outside}/a`, 'out/a', ...closed]) {
    const forms = [
      `*** Add File: ${path}\n+x`,
      ` *** Delete File: ${path}\r`,
      update(path, 1, 2),
      update('a', 1, 2, path),
    ];
    for (const form of forms) {
      expect(await patch(form)).toEqual(failure(closed.includes(path) ? /read-only/ : /outside the workspace/));
    }
  }
  expect(await patch('*** Delete File: alias')).toEqual(failure(/symbolic link/));
  expect(await patch(update('alias', 1, 2, 'b'))).toEqual(failure(/symbolic link/));
  expect(await patch(update('binary', 1, 2))).toEqual(failure(/not UTF-8/));
  expect([await readdir(outside), await read('a')]).toEqual([[], '1\n']);
});

test('a patch takes its turn among file calls and commands, and can be larger than a command line', async () => {
  const { patch, use } = await withFiles({});
  const calls = [
    use('write_file', { path: 'a', content: '1\n' }),
    patch(update('a', '1', '2'), `*** Add File: big${'\n+123456789'.repeat(30_000)}`),
    use('edit_file', { path: 'a', old_text: '2', new_text: '3' }),
    use('shell', { command: 'cat a; wc -c < big' }),
  ];
  expect((await Promise.all(calls)).at(-1).text).toBe('Exit code 0.\n3\n300000\n');
});

test('a patch with other indentation than the file is refused, and one with the same is applied', async () => {
  const files = {
    'tabs.py': 'def f():\n\tif a:\n\t\treturn 1\n',
    'four.yml': '\uFEFFa:\r\n    b: 1\r\n',
    'both.py': 'def f():\n\t"""\n    Text.\n\t"""\n\treturn 1\n',
    Makefile: 'A = a \\\n  b\n',
  };
  const { patch, read } = await withFiles(files);
  const hunk = (path, ...lines) => [`*** Update File: ${path}`, '@@', ...lines].join('\n');
  const refused = [
    [hunk('tabs.py', '     if a:', '-        return 1', '+        return 2'), /not indented as in the file.*with tabs/],
    [hunk('tabs.py', ' def f():', '+    print(1)'), /indented with tabs, and the patch adds lines with spaces/],
    [hunk('four.yml', '   b: 1', '+  c: 2'), /not indented as in the file\./],
    [hunk('four.yml', '     b: 1', '+\tc: 2'), /indented with spaces/],
    [hunk('both.py', '-    return 1', '+    return 2'), /not indented as in the file\./],
  ];
  for (const [text, reason] of refused) expect(await patch(text)).toEqual(failure(reason));
  for (const [name, text] of Object.entries(files)) expect(await read(name)).toBe(text);

  await patch(
    hunk('tabs.py', ' \tif a:', '-\t\treturn 1', '+\t\treturn 2'),
    hunk('Makefile', '   b', '+all:', '+\tcc a.c'),
  );
  expect([await read('tabs.py'), await read('Makefile')]).toEqual([
    'def f():\n\tif a:\n\t\treturn 2\n',
    'A = a \\\n  b\nall:\n\tcc a.c\n',
  ]);
});

test('a patch replaces or deletes no file that has changed since it was read', async () => {
  const { patch, at, read, list } = await withFiles({ a: '1\n', b: '1\n' });
  await writeFile(at('b'), 'saved\n');
  await writeFile(at('unread'), 'mine\n');
  const replacing = (path) => [
    `*** Add File: ${path}\n+x`,
    update('a', 1, 2, path),
    `*** Delete File: ${path}\n*** Add File: ${path}\n+x`,
  ];
  for (const text of [...replacing('b'), '*** Delete File: b']) {
    expect(await patch(text)).toEqual(failure(/^No file was changed.* b\. It has changed since you read it/));
  }
  for (const text of replacing('unread')) expect(await patch(text)).toEqual(failure(/you have not read it/));
  expect([await list(), await read('b'), await read('unread')]).toEqual([['a', 'b', 'unread'], 'saved\n', 'mine\n']);
});
