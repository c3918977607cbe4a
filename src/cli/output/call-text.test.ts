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

test("a job's timer leaves out its waits and its earlier runs", () => {
  expect(runTime(0, {}, 65_000)).toBe('1m 5s');
  expect(runTime(0, { approved: { startedAt: 60_000 } }, 65_000)).toBe('5s');
  expect(runTime(0, { approved: {} }, 65_000)).toBe('approved');
  expect(runTime(0, { approved: {}, delayed: {} }, 65_000)).toBe('queued');
  expect(runTime(0, { delayed: { startedAt: 60_000, earlierRuns: [0] } }, 65_000)).toBe('5s');
});
