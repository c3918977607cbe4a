import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { MentionCompletion, mentionedFiles } from './mentions.js';
import { ownCommandIn } from './own-commands.js';
import { asTyped, commandIn, messageIn } from './slash/commands.js';

const top = mkdtempSync(join(tmpdir(), 'mentions-'));
const project = join(top, 'project');
for (const path of [
  'secret',
  'project/src/main.ts',
  'project/my notes.md',
  'project/node_modules/x/main.js',
  'project/out/main.o',
]) {
  mkdirSync(dirname(join(top, path)), { recursive: true });
  writeFileSync(join(top, path), 'text');
}
symlinkSync(join(top, 'secret'), join(project, 'link'));
afterAll(() => rmSync(top, { recursive: true }));

test.each([
  ['@src/main.ts', ['src/main.ts']],
  ['See (@src/main.ts), and again @./src/main.ts.', ['src/main.ts']],
  ['Read @"my notes.md"\n@src/main.ts?', ['my notes.md', 'src/main.ts']],
  ['Install @types/node in @src, and mail me@src/main.ts', []],
  [`@../secret @${join(top, 'secret')} @link`, []],
])('%j mentions %j', async (message, files) => {
  expect(await mentionedFiles(message, project)).toEqual(files);
});

test('a mention is completed from the files of the folder, less those that git ignores', async () => {
  const values = async (typed) =>
    (await new MentionCompletion().suggest(typed, project))?.items.map(({ value }) => value);
  expect((await values('see @main')).sort()).toEqual(['@out/main.o', '@src/main.ts']);
  expect(await values('@note')).toEqual(['@"my notes.md"']);
  expect(await values('@src/main.ts')).toEqual([]);
  expect(await values('me@main')).toBeUndefined();

  execFileSync('git', ['init', '-q'], { cwd: project });
  writeFileSync(join(project, '.gitignore'), 'out\nnode_modules\n');
  expect(await values('see @main')).toEqual(['@src/main.ts']);
});

test.each(['!rm -rf build', '!!ls', '/stop', '/etc/hosts', '![a](b.png)', '!', '!!!', '\\n', 'plain'])(
  'the recalled message %j is sent as it was, and runs nothing',
  (message) => {
    const line = asTyped(message);
    expect([ownCommandIn(line), commandIn(line), messageIn(line)]).toEqual([undefined, undefined, message]);
  },
);
