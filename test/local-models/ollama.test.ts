import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { runCommand } from '../support/command.js';
import { openOn, outline } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import {
  checkpointsIn,
  digits,
  homeWith,
  isMissing,
  prose,
  providerAt,
  recipe,
  startProgram,
  weather,
} from './support.js';
import { ASKS_FOR_A_CALL, GO_TEMPLATES, withGoCue } from './templates.js';
import { ANSWER } from './tiny-model.js';

const INSTRUCTIONS = 'Speak like a sailor.';

describe.skipIf(isMissing('ollama'))('Ollama', () => {
  let server: Awaited<ReturnType<typeof startProgram>>;

  beforeAll(async () => {
    server = await startProgram('ollama', {
      args: () => ['serve'],
      // At this level the log has each prompt. Ollama's usual window is stated, as it is larger with a large GPU.
      env: (port) => ({
        OLLAMA_HOST: `127.0.0.1:${port}`,
        OLLAMA_NO_CLOUD: '1',
        OLLAMA_DEBUG: '2',
        OLLAMA_CONTEXT_LENGTH: '4096',
      }),
      files: { Modelfile: 'FROM ./tiny.gguf\nPARAMETER num_thread 1\n' },
      readyAt: '/api/version',
    });
    await promisify(execFile)('ollama', ['create', 'bare'], server.options);
    await create('tiny', { template: GO_TEMPLATES['tools-first'] });
    return () => server.stop();
  });

  async function create(model: string, fields: object) {
    const body = JSON.stringify({ model, from: 'bare', stream: false, ...fields });
    const response = await fetch(`${server.url}/api/create`, { method: 'POST', body });
    if (!response.ok) throw new Error(await response.text());
  }

  async function homeFor(model: string) {
    const config = (await recipe('ollama')).replace(/(?<=^model = ")[^"]+/m, model);
    return homeWith(config, { CODEX_OSS_BASE_URL: `${server.url}/v1` });
  }

  /** `prompts` gives what the model has been sent since then. */
  async function chatOn(home) {
    const runtime = await openOn(home, { instructions: INSTRUCTIONS, tools: [weather], scripts: false });
    const from = server.log.length;
    const prompts = () =>
      Array.from(server.log.slice(from).matchAll(/msg="completion request" prompt=(".*")$/gm), ([, text]) =>
        JSON.parse(text),
      );
    return { chat: await runtime.conversation('chat'), prompts };
  }

  test.for(Object.entries(GO_TEMPLATES))(
    'under %s, the model reads its instructions and calls a tool',
    async ([name, template]) => {
      await create(name, { template: withGoCue(template) });
      const { chat, prompts } = await chatOn(await homeFor(name));
      await chat.ask(ASKS_FOR_A_CALL);
      expect(outline(await chat.boxes())).toContain('Tool Result: ok Sleet in Oslo.');
      await expect.poll(prompts).toHaveLength(2);
      for (const prompt of prompts()) {
        for (const part of [INSTRUCTIONS, 'The weather in a city.', '"name":"call_ktool"', ASKS_FOR_A_CALL])
          expect(prompt).toContain(part);
      }
      expect(prompts()[1]).toContain('Sleet in Oslo.');
    },
  );

  test('under the formats that are built into Ollama, the model reads its instructions and its tools', async () => {
    const { chat, prompts } = await chatOn(await homeFor('tiny'));
    const formats = { 'glm-4.7': '<|user|>', 'qwen3.5': '<|im_start|>user', 'qwen3-coder': '<|im_start|>user' };
    for (const [at, [format, mark]] of Object.entries(formats).entries()) {
      await create(format, { renderer: format, parser: format });
      await chat.update({ model: format });
      await chat.ask('Hello.');
      await expect.poll(prompts).toHaveLength(at + 1);
      for (const part of [mark, INSTRUCTIONS, 'The weather in a city.', 'message_user'])
        expect(prompts()[at]).toContain(part);
    }
  });

  test("in a window of 4,096 tokens, checkpoints come before Ollama would cut a prompt, also behind the user's own provider", async () => {
    const { chat, prompts } = await chatOn(await homeWith(providerAt(server.url)));
    for (const text of [prose(400), prose(400), prose(400), digits(1500), digits(1500)]) await chat.ask(text);
    expect((await chat.models()).current.contextLimit).toBe(Math.floor(4096 * 0.9));
    expect(checkpointsIn(await chat.boxes()).length).toBeGreaterThan(1);

    await expect(chat.ask(digits(4000))).rejects.toMatchObject({ message: expect.stringContaining('does not fit') });
    await chat.ask('Go on.', { attachments: [{ name: 'dot.png', data: RED_DOT }] });
    await expect.poll(() => prompts().at(-1)).toContain('this model cannot see pictures');
    for (const prompt of prompts()) expect(prompt).toMatch(/Speak like a sailor|You write the summary/);
    expect(server.log).not.toContain('truncating input');
  });

  test('a mistyped model lists the right names, and works once config.toml is corrected', async () => {
    const home = await homeFor('tyni');
    const { chat } = await chatOn(home);
    await expect(chat.ask('Hello.')).rejects.toThrow('Ollama has no model tyni');
    const file = join(home.codex.home, 'config.toml');
    const mistyped = await readFile(file, 'utf8');
    await writeFile(file, mistyped.replace('tyni', 'tiny'));
    expect(await chat.ask('Again.')).toBe(ANSWER);
    await writeFile(file, mistyped);
    const names = (await chat.models()).available.map(({ model }) => model);
    expect(names).toContain('tiny:latest');
    expect(names).not.toContain('gpt-5.5');
  });

  test('doctor names a window that is too small, a model without tools and one that is not there', async () => {
    await create('roomy', { template: GO_TEMPLATES['tools-first'], parameters: { num_ctx: 32_768 } });
    const home = await homeFor('tiny');
    const run = (...args: string[]) => runCommand(home, args, { env: home.codex.env });
    expect(await run('doctor')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(
        /✗ Model: tiny on Ollama has a window of 4,096 tokens.*OLLAMA_CONTEXT_LENGTH=32768/,
      ),
    });
    expect((await run('doctor', '--model', 'bare')).stdout).toContain('✗ Model: bare on Ollama cannot call tools');
    expect((await run('doctor', '--model', 'absent')).stdout).toContain('✗ Model: Ollama has no model absent');
    expect(await run('doctor', '--model', 'roomy')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('✓ Model: roomy on Ollama has a window of 32,768 tokens'),
    });
    expect(await run('run', '--model', 'roomy', 'Hello.')).toMatchObject({ code: 0, stdout: `${ANSWER}\n` });
  });
});
