import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { call, fail, pause, say, think, usage } from '../../src/testing/index.js';
import { READY, startChat } from '../support/chat.js';
import { ROOT, runCommand, scratchFile } from '../support/command.js';
import { deferred, openOn, outline, startModel } from '../support/harness.js';
import { exportOf } from '../support/histories.js';
import { RED_DOT } from '../support/images.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';

terminalTest('npm start opens a chat where it was typed: a long command, talk meanwhile, and a wake-up', async () => {
  const command = 'echo compiling; until [ -e go ]; do sleep 0.1; done; echo linked | tee built.txt';
  const model = await startModel(({ message, results }) => {
    if (message === 'Build it.') return ['Starting the build.', call('shell', { command })];
    if (message) return 'It is **42**.';
    return results.length > 0 ? `The build ended with: ${results[0].text.trim().split('\n').at(-1)}` : undefined;
  });
  const project = join(model.data, '..', 'project');
  await mkdir(project);
  const start = [process.execPath, join(ROOT, 'dist/cli/start.js')];
  const terminal = await openTerminal(model, start, { env: { INIT_CWD: project } });
  await terminal.shows(READY);
  await terminal.enter('Build it.');
  await terminal.shows(/^[⠋-⠿⠇] shell #1 [1-9]\d*s echo compiling.*\n {2}compiling$/m);
  await terminal.enter('What is 6 times 7?');
  await terminal.shows(/• It is 42\.\n\n. shell #1/);

  await writeFile(join(project, 'go'), '');
  const screen = await terminal.shows(
    /• The build ended with: linked\n\n── \S+.* · context \d+% ─+\n\n─{80}\n {2}\/help +tokens: /,
  );
  expect(screen).toMatch(/^✓ shell #1 \d+s$/m);
  expect(existsSync(join(project, 'built.txt'))).toBe(true);
  await terminal.press('C-d');
  await terminal.shows(/To continue: meanwhile chat --conversation [^[]+\[exit 0, terminal restored\]/);
  expect(await terminal.ask('#{cursor_flag}')).toBe('1');
});

terminalTest('a reply streams as Markdown, while a paste waits as queued and a draft stays put', async () => {
  const held = deferred();
  const reply = '# Plan\n\n- **one**\n- `two`\n\n| a | b |\n|---|---|\n| 1 | 2 |';
  const { model, terminal } = await startChat(
    [[usage(12_300), say(reply, { wordDelayMs: 1 }), pause(held.promise)], [usage(0), 'Got both lines.'], 'Again.'],
    ['Plan it.', '--model', 'gpt-5.5'],
  );
  expect(await terminal.shows('│ 1 │ 2 │')).toContain('• Plan\n\n  - one\n  - two\n');
  await terminal.paste('first é漢😀\nsecond');
  await terminal.press('Enter');
  await terminal.type('half a thou');
  await terminal.shows(/› queued: first é漢😀 second\n─.+\n {2}half a thou/);

  held.resolve();
  const screen = await terminal.shows(/› first é漢😀\n {2}second\n\n• Got both lines\.\n\n─.+\n {2}half a thou/);
  expect(screen).not.toContain('queued');
  expect(screen).toContain('tokens: 12.3K in');
  await terminal.press('C-c', 'Up', 'Up', 'Up', 'Enter');
  await terminal.shows('• Again.');
  expect(model.requests.map(({ message }) => message)).toEqual(['Plan it.', 'first é漢😀\nsecond', 'Plan it.']);
  expect(model.requests[0].model).toBe('gpt-5.5');
});

terminalTest(
  'Esc stops the model and spares the jobs, /jobs shows and cancels them, and /stop ends the rest',
  async () => {
    const { terminal } = await startChat(
      ({ message, results }) => {
        if (results.length > 0) return undefined;
        if (message === 'Go.') return [call('watch', { say: 'left' }), call('watch', { say: 'old\nright' })];
        return message && [think('**Pondering**\n\nIt is hard.'), pause(deferred().promise)];
      },
      ['Go.'],
    );
    await terminal.shows(/watch #1 \d+s left\n {2}left\n. watch #2 \d+s old right\n {2}right/);
    await terminal.enter('Think.');
    await terminal.shows('Working: Pondering\n  It is hard.');
    await terminal.press('Escape');
    await terminal.shows(/Stopped the model\. 2 jobs still running.*\n\n. watch #1/);
    await terminal.enter('/jobs');
    await terminal.shows(/^watch #2 \d+s old right\n {2}old\n {2}right$/m);
    await terminal.enter('/jobs cancel 1');
    await terminal.shows(/✗ watch #1 cancelled[\s\S]*\n\n. watch #2 \d/);
    await terminal.enter('/stop');
    await terminal.shows(/✗ watch #2 stopped/);
    expect(await terminal.ask('#{window_bell_flag}')).toBe('0');
    await terminal.press('C-c');
    expect(await terminal.shows('[exit 0, terminal restored]')).not.toContain('Still running');
  },
);

terminalTest('the header names the model in use, /model switches it, and code is highlighted', async () => {
  const { model, terminal } = await startChat(() => [usage(50_000), '```py\nreturn 42\n```']);
  const [, first] = /^── (\S+)/m.exec(await terminal.shows(/^── \S+/m));
  await terminal.enter('One.');
  await terminal.shows(/return 42[\s\S]* · context [1-9]\d% [\s\S]*\n {2}\/help/);
  expect(await terminal.everything('-e')).toContain('\x1b[35mreturn\x1b[39m \x1b[33m42');

  await terminal.enter('/model');
  await terminal.shows(`In use: ${first}`);
  const [, other] = /^ {2}(gpt-[\w.-]+)/m.exec(await terminal.everything());
  await terminal.type(`/model ${other} high\rTwo.\r`);
  await terminal.shows(new RegExp(`› Two\\.[\\s\\S]*return 42[\\s\\S]*── ${other} high`));
  expect(model.requests).toMatchObject([{ model: first }, { model: other, body: { reasoning: { effort: 'high' } } }]);
});

terminalTest('a change is a diff before and after its approval, and /always keeps a rule for the project', async () => {
  const model = await startModel(({ message }) => {
    if (message?.startsWith('Write')) return call('write_file', { path: 'a.txt', content: `${message}\n` });
    return message && call('shell', { command: `echo ${message}`, unsandboxed: true });
  });
  const home = join(model.data, '..');
  await mkdir(join(home, 'project'));
  const options = { cwd: join(home, 'project'), env: { HOME: home, XDG_CONFIG_HOME: join(home, 'config') } };
  const terminal = await openTerminal(model, meanwhile('chat', '--approve-changes', 'Write one'), options);
  await terminal.shows(/│ Creates new file a\.txt \(\+1 -0\)\n│ @@.*\n│ \+Write one\n└[\s\S]*\/approve 1/);
  await terminal.enter('/approve 1');
  await terminal.shows(
    /▸ write_file #1 a\.txt\n[\s\S]*✓ write_file #1.*\n {2}Created new file a\.txt \(\+1 -0\)\n {2}@@.*\n {2}\+Write one/,
  );
  await terminal.enter('Write two');
  await terminal.shows(/│ Replaces a\.txt \(\+1 -1\)[\s\S]*\/approve 2/);
  const coloured = await terminal.everything('-e');
  for (const line of ['\x1b[31m-Write one', '\x1b[32m+Write two']) expect(coloured).toContain(line);
  expect(await terminal.ask('#{window_bell_flag}')).toBe('1');

  await terminal.type('/always 2\r/deny 2\r');
  await terminal.shows(/No rule can cover write_file #2[\s\S]*✗ write_file #2 denied/);
  await terminal.enter('hello there');
  await terminal.shows('/always 3 always allows in this project: exactly: echo hello there');
  await terminal.enter('/always 3');
  await terminal.shows('✓ shell #3');
  await terminal.enter('hello there');
  await terminal.shows('✓ shell #4');
  await terminal.enter('hello there again');
  await terminal.shows('/approve 5');
  await terminal.type('/rules\r/rules remove exactly: echo hello there\r');
  await terminal.shows(/Always allowed in this project:\n +exactly: echo hello there\n\n· This project has no rules/);
});

terminalTest('an approval shows the whole call, outlives the chat, and yields only to its command', async () => {
  const steps = Array.from({ length: 40 }, (_, index) => `step ${index}`);
  const { model, terminal, command, folder } = await startChat(
    ({ message }) => {
      if (message !== 'Ship.') return message && `Heard ${message}.`;
      return [call('deploy', { to: 'a', script: steps.join('\n') }), call('deploy', { to: 'b' })];
    },
    ['Ship.'],
  );
  await terminal.shows('/approve 2 or /deny 2');
  expect(await terminal.everything()).toContain(`│ to: a\n│ script:\n${steps.map((s) => `│     ${s}\n`).join('')}└`);
  await terminal.type('\ry\r/approve\r/approve 1 or not\r');
  await terminal.shows('Heard y.');
  await terminal.shows('Nothing was approved.');
  await terminal.enter('/quit');
  await terminal.shows('[exit 0');
  expect(existsSync(join(folder, 'a'))).toBe(false);

  const second = await openTerminal(model, [...command.slice(0, -1), '--continue']);
  await second.shows('/approve 2 or /deny 2');
  await second.enter('/show 2');
  await second.shows('┌ deploy #2\n│ to: b\n└');
  await second.type('/deny 2 Not on a Friday.\r/approve 1\r');
  await second.shows(/✓ deploy #1.*\n {2}live/);
  expect(await second.everything()).toContain('Not on a Friday.');
  expect([existsSync(join(folder, 'a')), existsSync(join(folder, 'b'))]).toEqual([true, false]);
});

terminalTest('files are attached, mistakes are explained, and a stall gives its remedy and is retried', async () => {
  const { model, terminal } = await startChat([fail('usageLimit'), 'A red dot.']);
  await scratchFile(model, 'red dot.png', RED_DOT);
  await terminal.type('/he');
  await terminal.shows('list the commands and keys');
  await terminal.press('Enter');
  await terminal.shows('Ctrl+J');
  await terminal.type("/nope\r/attach missing.png\r/attach 'red dot.png'\r");
  const screen = await terminal.shows('+ red dot.png goes with your next message');
  expect(screen).toMatch(/There is no command \/nope[\s\S]*missing\.png cannot be attached/);
  await terminal.enter('/tmp/x is what?');
  await terminal.shows(/Wait for it to reset[\s\S]*Stalled \(usage_limit\).*\/retry/);
  await terminal.shows(/^── .* · 5h limit 100%, resets in 59m/m);
  await terminal.enter('/retry');
  expect(await terminal.shows('• A red dot.')).not.toContain('Stalled');
  expect(model.requests[1]).toMatchObject({ message: '/tmp/x is what?', images: [expect.stringContaining('png')] });
});

terminalTest('no text from the model or a tool drives the terminal, and NO_COLOR leaves no colour', async () => {
  const text = '\x1b]2;taken\x07\x1b[31mred\x9b2J\x1b[?1049h';
  const reply = `${text} &#27;]2;taken&#7; [docs](https://example.com/x)`;
  const { terminal, folder } = await startChat(
    [[call('watch', { say: text }), call('echo', { text }), call('deploy', { to: text })], reply],
    [],
    { env: { NO_COLOR: '1' } },
  );
  await writeFile(join(folder, `to${text}`), '');
  await terminal.enter('Go.');
  await terminal.shows('example.com/x');
  await terminal.type('see to\t');
  await terminal.shows('see tools.mjs');
  const everything = await terminal.everything();
  // Three calls, an approval, a log line, a result, the reply, and a running call with its latest line.
  expect(everything.match(/\]2;taken\\u/g)).toHaveLength(9);
  expect(await terminal.ask('#{pane_title} #{alternate_on}')).not.toMatch(/taken|1$/);
  const styles = (await terminal.everything('-e')).replaceAll('\x1b', '⎋');
  expect(styles).toContain('⎋[1m');
  expect(styles).not.toMatch(/⎋\[(\d+;)*(3[0-8]|9[0-7])[;m]/);

  await terminal.resize(20, 12);
  await terminal.shows(/^─.{19}\n {2}see tools/m);
});

terminalTest('resizing keeps what the terminal held before, and every line of the chat', async () => {
  const rows = (word, length) => Array.from({ length }, (_, index) => `${word} ${index} is a line of some length.`);
  const model = await startModel(['Short.', rows('Reply', 30).join('\n\n')]);
  const chat = meanwhile('chat', '--no-workspace', 'Hello');
  const terminal = await openTerminal(model, [
    'sh',
    '-c',
    'echo "$0"; exec "$@"',
    rows('Earlier', 60).join('\n'),
    ...chat,
  ]);
  const resize = async (columns, lines) => {
    // A frame that is on its way to the terminal has the old width, and no program can take it back.
    await terminal.shows(/context \d+% ─+\n\n─+\n {2}\/help +tokens: .*$/);
    await terminal.resize(columns, lines);
    await terminal.type('x');
    await terminal.shows(new RegExp(`^─.{${columns - 1}}\\n {2}x.*\\n─{${columns}}\\n.*$(?![^])`, 'm'));
    await terminal.press('BSpace');
  };
  const shown = async (word) => (await terminal.everything('-J')).match(new RegExp(`${word} \\d+`, 'g'));
  const numbered = (word, length) => Array.from({ length }, (_, index) => `${word} ${index}`);
  await terminal.shows('• Short.');
  for (const size of [
    [60, 24],
    [100, 30],
    [50, 20],
  ])
    await resize(...size);
  expect((await terminal.everything()).match(/› Hello|• Short/g)).toEqual(['› Hello', '• Short']);
  await terminal.enter('More');
  await terminal.shows('Reply 29');
  await resize(50, 25);
  const rowCount = async () => (await terminal.everything()).split('\n').length;
  const before = await rowCount();
  await resize(50, 30);
  expect(await rowCount()).toBe(before);
  await resize(90, 16);
  await resize(80, 24);
  expect(await shown('Earlier')).toEqual(numbered('Earlier', 60));
  // The terminal wraps rows into its scrollback before the chat hears of the new size, so a few can be there twice.
  const replies = await shown('Reply');
  expect([...new Set(replies)]).toEqual(numbered('Reply', 30));
  expect(replies.length).toBeLessThan(36);
});

terminalTest('a long history opens at its end, and a signal gives the terminal back', async () => {
  const model = await startModel([]);
  const runtime = await openOn(model);
  await runtime.import('long', exportOf(5000));
  const terminal = await openTerminal(model, meanwhile('chat', '--no-workspace', '-c', 'long'));
  await terminal.shows('• Line 5000.');
  expect(await terminal.everything()).toMatch(/Older history is not shown.*\n\n› Line 4901\./);
  process.kill(terminal.pid(), 'SIGTERM');
  await terminal.shows('[exit 143, terminal restored]');
  expect(outline(await runtime.read('long'))).toHaveLength(5000);
});

terminalTest('a chat in which nothing was said leaves no conversation', async () => {
  const { model, terminal } = await startChat([]);
  await terminal.press('C-d');
  await terminal.shows('[exit 0, terminal restored]');
  expect(await (await openOn(model)).list()).toEqual([]);
});

terminalTest('with nobody signed in, it says so and does not open', async () => {
  const model = await startModel([]);
  await writeFile(join(model.codex.home, 'config.toml'), '');
  const terminal = await openTerminal(model, meanwhile('chat'), { env: { OPENAI_API_KEY: '', CODEX_API_KEY: '' } });
  expect(await terminal.shows('[exit 1')).toMatch(/^meanwhile: Codex is not signed in\. Run `meanwhile login`/);
});

test('with no terminal, it points to run', async () => {
  expect(await runCommand(await startModel([]), ['chat'])).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/needs a terminal.*meanwhile run/),
  });
});
