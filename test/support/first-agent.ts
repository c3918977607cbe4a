import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { ROOT, runCommand } from './command.js';
import { startModel } from './harness.js';

/** The first program in the README. */
export const FIRST_AGENT = /```js\n(.*?)```/s.exec(await readFile(join(ROOT, 'README.md'), 'utf8'))[1];

/** Runs a copy or a bundle of that program. Its model calls the tool `build` once directly, and once from a script. */
export async function expectFirstAgentToRun(folder: string, main: string) {
  const code = "return (await tools.build({ target: 'site' })).toUpperCase();";
  const model = await startModel(({ boxes }) => {
    if (!boxes.some(({ type }) => type === 'Tool Call'))
      return calls([call('build', { target: 'docs' }), call('script', { code })], { wait: 'none' });
    const results = boxes.filter(({ type }) => type === 'Tool Result');
    const done = results.map(({ contents }) => /built \w+/i.exec(contents)?.[0].split(' ')[1]);
    return results.length < 2 ? '42.' : `42, and I built ${done.sort().join(' and ')}.`;
  });
  const ended = await runCommand(model, [], { cwd: folder, main });
  expect(ended).toMatchObject({ code: 0, stdout: '42, and I built SITE and docs.\n', stderr: '' });
}
