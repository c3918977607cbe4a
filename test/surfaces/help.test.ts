import { createRequire } from 'node:module';
import { expect, test } from 'vitest';

const require = createRequire(import.meta.url);
const program = require('../../dist/cli/program.cjs');
const details: Record<string, string> = require('../../dist/cli/help.cjs');

const commands = [program, ...program.commands];
const flagsOf = (command) => ['--help', ...command.options.map(({ long }) => long)];

test('the details of --help belong to commands, and name only flags that exist', () => {
  expect(commands.map((command) => command.name())).toEqual(expect.arrayContaining(Object.keys(details)));
  const named = Object.values(details).flatMap((text) => text.match(/--[a-z-]+/g) ?? []);
  expect(commands.flatMap(flagsOf)).toEqual(expect.arrayContaining(named));
});
