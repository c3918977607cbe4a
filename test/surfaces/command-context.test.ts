import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { ROOT, runCommand, scratchFile } from '../support/command.js';
import { startModel } from '../support/harness.js';

const OFFICE = `
import { agent, tool } from '${pathToFileURL(join(ROOT, 'dist/index.js'))}';
export default agent({
  name: 'office',
  instructions: async ({ context }) => \`You work for \${context.tenant}.\\u001b[2J\`,
  tools: async ({ context }) => [
    tool({ name: 'books', description: 'Reads the books.', input: { type: 'object' }, run: () => context.tenant }),
  ],
});`;

test("a module's functions get --context, the model reads --time-zone, and `instructions` prints what it was told", async () => {
  const model = await startModel([calls([call('books')]), ({ results }) => results[0].text]);
  const origin = ['--tools', await scratchFile(model, 'office.mjs', OFFICE), '--context', '{"tenant":"acme"}'];
  const run = (zone: string) => runCommand(model, ['run', 'Read.', '-c', 'a', ...origin, '--time-zone', zone]);
  expect(await run('Tokyo')).toMatchObject({ code: 2, stderr: expect.stringContaining('such as Europe/Berlin') });
  expect(await run('Asia/Tokyo')).toMatchObject({ code: 0, stdout: 'acme\n' });
  expect(JSON.stringify(model.requests[0].body.input)).toContain('+09:00]');

  const [latest, early] = await Promise.all([
    runCommand(model, ['instructions', 'a']),
    runCommand(model, ['instructions', 'a', '--at', '1']),
  ]);
  expect(latest.stdout).toBe(`${model.requests[0].instructions.replace('\u001b', String.raw`\u001b`)}\n`);
  expect(early).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('No instructions') });
});
