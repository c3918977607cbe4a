import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { checkRule, covers, ruleFor, suggestRule } from './rule.js';
import { simpleCommand } from './simple-command.js';

test.each([
  'npm test',
  '  npm\ttest  ',
  'npm test -- --grep "two words" --reporter=dot',
  `npm 'test' 'a;b|c*' HEAD~1 größe`,
])('the rule `npm test` covers %j', (command) => {
  expect(ruleFor({ command }, ['git push', 'npm test'])).toBe('npm test');
});

test('it covers no other words, and nothing but one simple command', () => {
  const endings = [
    'ing',
    ':e2e',
    '; a',
    ' && a',
    ' | a',
    ' &',
    ' > a',
    ' < a',
    ' <(a)',
    ' $(a)',
    ' `a`',
    ' $A',
    ' "$A"',
  ];
  endings.push(" 'a[$(b)]'", ' *', ' ?', ' [a]', ' {a,b}', ' ~', ' a=~', ' #a', ' \\a', " 'a", '\n', '\na', " 'a\nb'");
  endings.push('\ra', '\u00a0a', " '\u202e'");
  const others = ['', 'npm', 'A=1 npm test', './npm test', '"npm test"', '(npm test)', '! npm test', 'time npm test'];
  const commands = [...endings.map((ending) => `npm test${ending}`), ...others];
  expect(commands.filter((command) => ruleFor({ command }, ['npm test', '', 'npm *', 'time', 'A=1']))).toEqual([]);
});

test.each(['', ' ', 'npm *', 'a; b', 'A=1 a', 'a\nb', '""', 'exactly:', 'exactly: a; b'])(
  '%j is refused as a rule',
  (rule) => {
    expect(() => checkRule(rule)).toThrow('is not a rule');
  },
);

const asking = (input) => ({ name: 'shell', arguments: JSON.stringify({ ...input, unsandboxed: true }) });

test.each(['rm -rf build', 'make', 'git push origin main', 'node "my tools/a.js" 1', 'npm run'])(
  'the rule that is offered for %j covers that command alone',
  (command) => {
    const rule = suggestRule(asking({ command }));
    expect([rule, checkRule(rule)]).toEqual([`exactly: ${command}`, rule]);
    const same = [{ command }, { command: ` ${command} `, workdir: '.' }];
    const others = [' ../precious', ' --force', 'x', ' && ls'].map((more) => ({ command: command + more }));
    const all = [...same, ...others, { command, workdir: 'src' }, { command: `exactly: ${command}` }];
    expect(all.filter((input) => covers(rule, asking(input)))).toEqual(same);
  },
);

test.each([
  [{ git: true }, '[git]'],
  [{ network: true, git: null }, '[network]'],
  [{ network: true, git: true, write: true }, '[write, git, network]'],
])('the rule that is offered for %j records those permissions', (fields, list) => {
  const call = { name: 'shell', arguments: JSON.stringify({ command: 'git pull', reason: 'To update.', ...fields }) };
  expect([suggestRule(call), covers(suggestRule(call), call)]).toEqual([`${list} exactly: git pull`, true]);
});

test('a rule covers a command only if it allows all that the command asks for', () => {
  const asks = [{ git: true }, { network: true }, { git: true, network: true }, { git: true, unsandboxed: true }];
  const covered = (rule) => asks.map((fields) => ruleFor({ command: 'git pull', ...fields }, [rule]) !== undefined);
  expect(covered('[git] git')).toEqual([true, false, false, false]);
  expect(covered('[network git] git')).toEqual([true, true, true, false]);
  expect(covered('git')).toEqual([true, true, true, true]);
  expect(checkRule(' [network,git]exactly: git  pull')).toBe('[git, network] exactly: git pull');
  for (const rule of ['[] git', '[net] git', '[git, unsandboxed] git', '[git git', '[git]']) {
    expect(() => checkRule(rule)).toThrow('is not a rule');
  }
});

test.each([{ command: 'npm test && ls' }, { command: 'rm -rf *' }, { command: 'make', workdir: 'src' }])(
  'no rule is offered for %j',
  (input) => {
    expect(suggestRule(asking(input))).toBeUndefined();
  },
);

test('no rule is offered for another tool, or for arguments that are not those of the shell', () => {
  expect(suggestRule({ name: 'deploy', arguments: '{"command":"make","unsandboxed":true}' })).toBeUndefined();
  expect(suggestRule({ name: 'shell', arguments: '{' })).toBeUndefined();
});

test('for a command that a rule covers, bash runs that program once, with the same words, and does nothing else', () => {
  const cwd = mkdtempSync(join(tmpdir(), 'meanwhile-rules-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, 'a'), '');
  const probe = `probe() { printf '%s\\0' probe "$@"; printf end; }\n`;
  const special = fc.constantFrom(...'\t\n\r;&|<>()$`\\"\'*?[]{},~#!=:%^@+-\u00a0', '$a', '{a,b}', '[a]', 'a=~', ' ~');
  const plain = fc.constantFrom(' ', ' ', 'a', 'é', 'probe');
  const quoted = fc
    .tuple(fc.constantFrom('"', "'"), fc.array(fc.oneof(special, plain), { maxLength: 3 }))
    .map(([quote, parts]) => quote + parts.join('') + quote);
  const commands = fc
    .tuple(
      fc.constantFrom('probe ', ' "probe" ', 'probe', 'a=a probe '),
      fc.array(fc.oneof(special, plain, quoted), { minLength: 1, maxLength: 5 }),
    )
    .map(([start, parts]) => start + parts.join(''))
    .filter((command) => ruleFor({ command }, ['probe']) !== undefined);

  fc.assert(
    fc.property(commands, (command) => {
      const options = { cwd, env: { PATH: cwd, HOME: cwd }, encoding: 'utf8' } as const;
      const { stdout, stderr } = spawnSync('/bin/bash', ['--norc', '-c', probe + command], options);
      const words = simpleCommand(command).map(({ value }) => value);
      expect([stdout.split('\0'), stderr, readdirSync(cwd)]).toEqual([[...words, 'end'], '', ['a']]);
    }),
    { seed: 14, numRuns: 400 },
  );
});
