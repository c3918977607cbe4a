import { expect, test } from 'vitest';
import { briefArguments, runTime } from './call-text.js';

const patch = '*** Begin Patch\n*** Add File: a.txt\n+*** Delete File: no\n*** Update File: b/c.ts\n*** End Patch';

test.each([
  ['shell', { command: 'make\nall', workdir: 'lib' }, 'make all workdir="lib"'],
  ['write_file', { content: 'Long text', path: 'a.txt' }, 'a.txt'],
  ['apply_patch', { patch }, 'a.txt, b/c.ts'],
  ['apply_patch', { patch: 'no patch' }, 'no patch'],
  ['upload', { path: 'a.txt', to: 'ana' }, 'a.txt to="ana"'],
])('a call of %s with %j is given at a glance', (name, input, brief) => {
  expect(briefArguments({ name, arguments: JSON.stringify(input) })).toBe(brief);
});

test("a job's timer leaves out its wait for approval", () => {
  expect(runTime(0, undefined, 65_000)).toBe('1m 5s');
  expect(runTime(0, { startedAt: 60_000 }, 65_000)).toBe('5s');
  expect(runTime(0, {}, 65_000)).toBe('approved');
});
