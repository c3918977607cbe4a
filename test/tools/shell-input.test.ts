import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/client/index.js';
import { call, calls } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { Prompts } from '../../src/tools/standard/shell/prompts.js';
import { TYPED, TypedFilter } from '../../src/tools/standard/shell/typed-filter.js';
import { eventOf, resultsOf } from '../support/harness.js';
import { collect } from '../support/histories.js';
import { onEachStore } from '../support/places.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { failure, inWorkspace } from '../support/tools.js';

const SECRET = 'hunter2-made-up';
const TOKEN_TEXT = Array.from({ length: 20 }, (_, at) => `made${at}up`).join('');
const MIGRATE = 'read -p "Apply migration? [y/N] " a; echo "applied: $a"';

/** It runs the JSON of a message as the shell's input, and types `answer`, if there is one, at each prompt. */
const modelThat =
  (answer?: string) =>
  ({ message, fresh, boxes }) => {
    if (message?.startsWith('{')) return calls([call('shell', JSON.parse(message))]);
    const command = boxes.findLast(({ type, contents }) => type === 'Tool Call' && contents.includes('shell'));
    const isAsked = message === 'Type.' || fresh.some(({ contents }) => contents.includes('wait for input'));
    return isAsked && answer ? calls([call('send_input', { call: command.id, text: answer })]) : 'Noted.';
  };

async function promptOf(chat, text: string) {
  const find = () => chat.status().calls.find(({ terminal }) => terminal?.prompt?.includes(text));
  await eventOf(chat, find);
  return find().callId;
}

onEachStore((newPlace, store) => {
  async function setUp(answer?: string) {
    const place = await newPlace(modelThat(answer));
    const { workspace } = await inWorkspace();
    const open = () => place.open({ tools: standardTools({ workspace, codex: place.model.codex }) });
    const runtime = await open();
    const chat = await runtime.conversation('chat');
    const run = (input) => chat.send(JSON.stringify({ interactive: true, ...input }));
    const texts = async () => resultsOf(await chat.boxes()).map(({ text }) => text);
    return { ...place, workspace, open, runtime, chat, run, texts };
  }

  test('what the user types from another process reaches the command, and no store, viewer or model', async () => {
    const { model, open, runtime, chat, run, texts, workspace, sql } = await setUp();
    const ask = `const lines = require('readline/promises').createInterface(process.stdin, process.stdout);
      lines.question('Token: ').then((token) => { require('fs').writeFileSync('token', token.toUpperCase()); console.log('using', token); lines.close(); })`;
    await writeFile(join(workspace, 'ask.cjs'), ask);
    const seen = [];
    void eventOf(chat, (event) => !seen.push(event)).catch(() => undefined);
    await run({ command: `TERM=xterm '${process.execPath}' ask.cjs; ${MIGRATE}` });
    const { url } = await serveRuntime(await open());
    const client = connect({ url, token: TOKEN });
    onTestFinished(() => client.close());
    const remote = await client.conversation('chat');
    const callId = await promptOf(remote, 'Token:');
    await remote.input(callId, SECRET);
    await promptOf(remote, 'Apply migration?');
    await chat.input(callId, 'y');
    await chat.settled();

    expect(await readFile(join(workspace, 'token'), 'utf8')).toBe(SECRET.toUpperCase());
    expect(await texts()).toEqual([
      `Exit code 0.\nToken: ${TYPED}\nusing ${TYPED}\nApply migration? [y/N] ${TYPED}\napplied: y\n`,
    ]);
    const files = await readdir(model.data, { recursive: true });
    const kept = [
      ...(await Promise.all(files.map((file) => readFile(join(model.data, file), 'latin1').catch(() => '')))),
      ...(await collect(runtime.export('chat'))),
      JSON.stringify([seen, model.requests, store === 'postgres' && (await sql('select * from commands'))]),
    ];
    expect(kept.join().includes('Apply migration?')).toBe(true);
    expect(kept.join().match(/[ -~]{0,60}hunt[ -~]{0,60}/g)).toBeNull();
    await expect(remote.input(callId, 'y')).rejects.toMatchObject({ code: 'invalid_state', message: /already ended/ });
    await expect(remote.input(callId.replace(/\d+$/, '9'), 'y')).rejects.toMatchObject({ code: 'not_found' });

    expect(await readdir(join(model.data, 'sandboxes'))).toHaveLength(1);
    await runtime.delete('chat');
    expect(await readdir(join(model.data, 'sandboxes'))).toEqual([]);
  });

  if (store !== 'sqlite') return;

  test('a prompt wakes the model once, and it answers by the box number', async () => {
    const { chat, run, texts } = await setUp('y');
    await run({ command: `${MIGRATE}; exit 3` });
    await chat.settled();
    await chat.ask('Type.');
    expect((await texts()).sort()).toEqual([
      'Exit code 3.\nApply migration? [y/N] y\napplied: y\n',
      'Nothing was typed: that command has already ended.',
      'Typed.',
    ]);
    expect((await chat.boxes()).filter(({ contents }) => contents.includes('wait for input'))).toHaveLength(1);
  });

  test("the model's input for a command with a permission needs approval, each time", async () => {
    const { chat, run, workspace } = await setUp('touch made');
    const request = async (name) => {
      const find = () => chat.status().calls.find((open) => open.name === name && open.approval);
      await eventOf(chat, find);
      return find();
    };
    await run({ command: 'sh', unsandboxed: true });
    await chat.decide((await request('shell')).callId, true);
    const first = await request('send_input');
    expect(first.approval.preview.text).toMatch(/typed into a command.*\nsh$/);
    await chat.decide(first.callId, false);
    await chat.send('Type.');
    const second = await request('send_input');
    expect(await readdir(workspace)).toEqual([]);
    await chat.decide(second.callId, true);
    expect((await request('send_input')).callId).not.toBe(second.callId);
    expect(await readdir(workspace)).toEqual(['made']);
    await chat.stop();
  });

  test('a command with no terminal refuses input, and says how to get one', async () => {
    const { chat, run, texts, workspace } = await setUp();
    await run({ command: 'printf "Go on? [y/N] "; until [ -e go ]; do sleep 0.05; done; read a', interactive: false });
    const { callId } = await eventOf(chat, ({ type }) => type === 'output');
    await expect(chat.input(callId, 'y')).rejects.toThrow('not started with `interactive`');
    await expect(chat.input(callId, 'y'.repeat(5000))).rejects.toMatchObject({ code: 'invalid_argument' });
    await writeFile(join(workspace, 'go'), '');
    await chat.settled();
    expect(await texts()).toEqual([expect.stringMatching(/run it again with interactive/)]);
  });
});

test('a sub-agent is told that the user does not see its prompt', async () => {
  const { use } = await inWorkspace();
  const terminals = { isSubAgent: true, open() {}, prompted() {} };
  const running = use('shell', { command: MIGRATE, interactive: true }, { terminals });
  await expect.poll(() => running.said.notify.join()).toMatch(/does not see the prompt.*Apply migration/s);
});

test("the model's answer is held back if the user has answered first, and Ctrl+C interrupts", async () => {
  const { use } = await inWorkspace();
  const terminals = { open: vi.fn(), prompted() {} };
  const running = use('shell', { command: `${MIGRATE}; sleep 90`, interactive: true }, { terminals });
  await expect.poll(() => running.said.notify).toHaveLength(1);
  const [[terminal]] = terminals.open.mock.calls;
  terminal.type('n\r', 'user');
  expect(() => terminal.type('y\r', 'model')).toThrow('the user has answered');
  await expect.poll(() => running.said.show.at(-1)).toContain('applied: n');
  terminal.type('\x03', 'model');
  expect(await running).toEqual(failure(/^Exit code 130/));
});

describe('with a fake clock', () => {
  const useFakeClock = () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
  };

  test.each([
    [
      'an echo in parts, and a later repeat',
      'secret',
      ['sec', 'ret\r\nok se', 500, 't: se', 'cret!'],
      `${TYPED}\nok set: ${TYPED}!`,
    ],
    [
      'a line that is drawn after each key',
      'abcd',
      [...'abcd'].map((_, at) => `\r\x1b[K> ${'abcd'.slice(0, at + 1)}`),
      `> ${TYPED}`,
    ],
    [
      'the part of a long line that an editor shows',
      TOKEN_TEXT,
      [`\r<${TOKEN_TEXT.slice(30)}\r\nok`],
      `\r<${TYPED}\r\nok`,
    ],
    ['a short answer, only as its echo', 'y', ['y\r\nmy y\r\n', 500, 'y\n'], `${TYPED}\nmy y\ny\n`],
    ['nothing if there is no echo', 'y', ['\r\nready\r\n'], '\r\nready\r\n'],
  ])('the filter hides %s', (_, typed, steps, expected) => {
    useFakeClock();
    let passed = '';
    const filter = new TypedFilter((text) => (passed += text));
    filter.typed(`${typed}\r`);
    for (const step of [...steps, 500]) typeof step === 'number' ? vi.advanceTimersByTime(step) : filter.add(step);
    expect(passed).toBe(expected);
  });

  test('a menu is a prompt, a log line is none, and a slow progress line is reported only a few times', () => {
    useFakeClock();
    const reportsOf = (texts, pauseMs) => {
      const reports = [];
      const prompts = new Prompts((prompt) => reports.push(prompt));
      for (const text of texts) {
        prompts.add(text);
        vi.advanceTimersByTime(pauseMs);
      }
      return reports;
    };
    expect(reportsOf(['? Which one\n> a\n  b\n', '\x1b[?25l'], 100_000)).toEqual(['? Which one\n> a\n  b']);
    expect(reportsOf(['Listening on 3000\n'], 100_000)).toEqual([]);
    expect(reportsOf([...Array(1000).fill('.'), '\nGo on? ', ...Array(5).fill('')], 3000)).toHaveLength(4);
  });
});
