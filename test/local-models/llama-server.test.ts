import { beforeAll, describe, expect, test } from 'vitest';
import { runCommand } from '../support/command.js';
import { openOn, outline } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { checkpointsIn, digits, homeWith, isMissing, recipe, startProgram, weather } from './support.js';
import { ASKS_FOR_A_CALL, JINJA_TEMPLATE } from './templates.js';

const INSTRUCTIONS = 'Speak like a sailor.';

describe.skipIf(isMissing('llama-server'))('llama-server', () => {
  let server: Awaited<ReturnType<typeof startProgram>>;

  beforeAll(async () => {
    const flags = '--model tiny.gguf --chat-template-file chat.jinja --ctx-size 4096 --parallel 1 --threads 1';
    server = await startProgram('llama-server', {
      args: (port) => `${flags} --offline --no-ui --host 127.0.0.1 --port ${port}`.split(' '),
      // With this, /slots has the last prompt.
      env: () => ({ LLAMA_SERVER_SLOTS_DEBUG: '1' }),
      files: { 'chat.jinja': JINJA_TEMPLATE },
      readyAt: '/health',
    });
    return () => server.stop();
  });

  const lastPrompt = async () => (await (await fetch(`${server.url}/slots`)).json())[0].prompt;

  async function newHome() {
    const config = await recipe('llama');
    return homeWith(config.replace(/(?<=base_url = ")http:\/\/[^/]+/, server.url));
  }

  async function newChat() {
    const home = await newHome();
    const runtime = await openOn(home, { instructions: INSTRUCTIONS, tools: [weather], scripts: false });
    const from = server.log.length;
    return {
      chat: await runtime.conversation('chat'),
      logged: (text) => server.log.slice(from).split(text).length - 1,
    };
  }

  test("the model reads its instructions, and the grammar lets it write a call's name before its arguments", async () => {
    const { chat } = await newChat();
    await chat.ask(ASKS_FOR_A_CALL);
    expect(outline(await chat.boxes())).toContain('Tool Result: ok Sleet in Oslo.');
    expect(await lastPrompt()).toMatch(
      /call_ktool.*<\|system\|>.*The weather in a city.*like a sailor.*Sleet in Oslo/s,
    );
  });

  test('a template that refuses a message after a call costs one request, and the model still reads the result', async () => {
    const { chat, logged } = await newChat();
    await chat.ask(`STRICT. ${ASKS_FOR_A_CALL}`);
    expect(await lastPrompt()).toContain('Sleet in Oslo.');
    await expect.poll(() => logged('got exception')).toBe(1);
  });

  test('a request that is refused for good is sent once, and the stall gives the reason', async () => {
    const { chat, logged } = await newChat();
    await expect(chat.ask('UNWELCOME')).rejects.toThrow('Refused for good.');
    await expect.poll(() => logged('got exception')).toBe(1);
  });

  test('a picture is left out for a model that cannot see, with a note', async () => {
    const { chat, logged } = await newChat();
    await chat.ask('What is this?', { attachments: [{ name: 'dot.png', data: RED_DOT }] });
    expect(await lastPrompt()).toMatch(/What is this\?.*this model cannot see pictures/s);
    expect(logged('got exception')).toBe(0);
  });

  test('the window is learned, and an overflow leads to a checkpoint', async () => {
    const { chat, logged } = await newChat();
    expect((await chat.models()).current.contextLimit).toBe(Math.floor(4096 * 0.9));
    await chat.ask(digits(500));
    await chat.ask(digits(2300));
    expect(logged('exceeds the available context size')).toBeGreaterThan(0);
    expect(checkpointsIn(await chat.boxes())).toHaveLength(1);

    await expect(chat.ask(digits(4000))).rejects.toThrow('does not fit');
    await chat.ask('Go on.');
    expect(await lastPrompt()).toMatch(/like a sailor.*Go on\./s);
  });

  test('doctor names a window that is too small, and says how to raise it', async () => {
    const { code, stdout } = await runCommand(await newHome(), ['doctor']);
    expect(stdout).toMatch(/✗ Model: local on llama-server has a window of 4,096 tokens.*--ctx-size 32768/);
    expect(code).toBe(1);
  });
});
