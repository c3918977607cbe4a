import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readFileData } from '../../src/tools/attachment.js';
import { projectInstructions } from '../../src/tools/index.js';
import { RED_DOT } from '../support/images.js';
import { failure, inWorkspace } from '../support/tools.js';

const SAVED = {
  'UTF-8': (text) => Buffer.from(`\uFEFF${text}`),
  'UTF-16LE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
};

test.each(Object.entries(SAVED))('%s with a byte order mark is read, and every edit keeps it', async (_, save) => {
  const { use, workspace } = await inWorkspace();
  const holds = async (name, text) => expect(await readFile(join(workspace, name))).toEqual(save(text));
  await writeFile(join(workspace, 'a'), save('é漢😀\uFFFD\r\none\r\n'));
  expect(readFileData({ name: 'a', data: save('é漢😀\uFFFD\r\n') }, 99)).toMatchObject({ text: 'é漢😀\uFFFD\r\n' });
  expect(await use('read_file', { path: 'a' })).toMatchObject({ text: 'é漢😀\uFFFD\none\n' });

  const edit = use('edit_file', { path: 'a', old_text: 'one', new_text: 'two' });
  await edit;
  expect(edit.said.changed[0].diff).toContain('-one\n+two\n');
  await holds('a', 'é漢😀\uFFFD\r\ntwo\r\n');
  await use('write_file', { path: 'a', content: 'ü\nthree\n' });
  await holds('a', 'ü\r\nthree\r\n');
  await use('apply_patch', { patch: '*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-ü\n+ö\n*** End Patch' });
  await holds('b', 'ö\r\nthree\r\n');
});

test.each(Object.entries(SAVED))('an AGENTS.md in %s is read, wherever the limit cuts it', async (_, save) => {
  const { workspace } = await inWorkspace();
  const bytes = save('a😀漢b');
  await writeFile(join(workspace, 'AGENTS.md'), bytes);
  for (let maxBytes = 0; maxBytes < bytes.length; maxBytes += 1)
    expect(projectInstructions({ workspace, maxBytes })).toMatch(/AGENTS\.md\n(a(😀漢?)?\n)?\(Cut here/u);
  expect(projectInstructions({ workspace })).toMatch(/AGENTS\.md\na😀漢b$/);
});

test.each([
  ['prices.csv', Buffer.from('item\r\ncafé\r\n', 'latin1'), /line 2 is in another encoding.*save it as CSV UTF-8\.$/],
  ['notes.txt', Buffer.from('café', 'latin1'), /line 1 .*Windows-1252.*save it as UTF-8\.$/],
  ['bare.txt', Buffer.from('cafe', 'utf16le'), /NUL byte.*save it as UTF-8\.$/],
  ['cut.txt', SAVED['UTF-16LE']('a\nb').subarray(0, -1), /damaged: line 2 is not the UTF-16LE/],
])('%s is not attached, read or edited, and the message says how to save it', async (name, data, message) => {
  const { use, workspace } = await inWorkspace();
  await writeFile(join(workspace, name), data);
  expect(() => readFileData({ name, data }, 99)).toThrow(message);
  expect(await use('read_file', { path: name })).toEqual(failure(message));
  expect(await use('edit_file', { path: name, old_text: 'a', new_text: 'b' })).toEqual(failure(message));
  const patch = `*** Begin Patch\n*** Update File: ${name}\n@@\n-a\n+b\n*** End Patch`;
  expect(await use('apply_patch', { patch })).toEqual(failure(message));
  expect(await readFile(join(workspace, name))).toEqual(data);
});

test('read_file refuses half of a picture', async () => {
  const { use, workspace } = await inWorkspace();
  await writeFile(join(workspace, 'a.png'), RED_DOT.subarray(0, 45));
  expect(await use('read_file', { path: 'a.png' })).toEqual(failure(/a\.png\. It is a damaged PNG image: it is cut/));
});
