import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/command.js';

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

test('each command line in the manual names a command, and only flags of that command', () => {
  const pages = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));
  const manual = pages.map((page) => readFileSync(join(ROOT, 'docs', page), 'utf8')).join('\n');
  const lines = [...manual.matchAll(/(?<=^|`|\| |\$\()meanwhile ([a-z][a-z-]+)([^`#|\n]*)/gm)];
  const wrong = lines.filter(([, name, rest]) => {
    const command = commands.find((each) => each.name() === name);
    // `login` passes its flags on to Codex.
    const flags = name === 'login' ? [] : (rest.match(/--[a-z-]+/g) ?? []);
    return !command || flags.some((flag) => !flagsOf(command).includes(flag));
  });
  expect(lines.length).toBeGreaterThan(20);
  expect(wrong.map(([line]) => line)).toEqual([]);
});
