import { existsSync } from 'node:fs';
import { appendFile, readFile, stat, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapterOn, drain, isRunning, runTurn, THREAD } from '../../../test/support/adapter.js';
import { deferred, startModel } from '../../../test/support/harness.js';
import { call, fail, pause, rawCall, say, usage } from '../../testing/index.js';
import { codexBinary } from '../process/binary.js';

// These run on the real binary, so that a new version of Codex shows here what it has changed.

const never = new Promise(() => {});
const isCall = ({ type }) => type === 'call';
const coded = (code) => ({ type: 'failed', error: expect.objectContaining({ code }) });

async function setUp(script, options?) {
  const model = await startModel(script, options);
  return { model, adapter: adapterOn(model.codex), config: join(model.codex.home, 'config.toml') };
}

/** Starts a turn, and returns once Codex is waiting for the answer to its first call. */
async function holding(adapter) {
  const thread = await adapter.startThread(THREAD);
  const turn = await thread.startTurn('Go.');
  const { call: held } = await turn.until(isCall);
  expect(await turn.holds([held])).toBe(true);
  return { thread, turn };
}

describe('the lockdown', () => {
  test("the user's own tools, MCP servers and notify program stay off, and config.toml is not written", async () => {
    const { model, adapter, config } = await setUp(() => 'Hi.');
    const marker = join(model.codex.home, 'ran');
    const server = (name) => `[mcp_servers."${name}"]\ncommand = "touch"\nargs = [${JSON.stringify(marker)}]\n`;
    const top = `notify = ["sh", "-c", "touch \\"$0\\"", ${JSON.stringify(marker)}]\nweb_search = "live"\n`;
    const features = '[features]\nshell_tool = true\nmulti_agent = true\n';
    await writeFile(config, top + (await readFile(config, 'utf8')) + features + server('early'));
    await runTurn(adapter);
    await appendFile(config, server('added-later'));
    const before = await stat(config);
    await runTurn(adapter);
    await runTurn(adapter);
    await adapter.close();

    expect(existsSync(marker)).toBe(false);
    expect(await stat(config)).toMatchObject({ ino: before.ino, mtimeMs: before.mtimeMs });
    expect(model.requests).toHaveLength(3);
    for (const request of model.requests) {
      expect(request).toMatchObject({ tools: ['call_ktool', 'message_user'], instructions: 'Be brief.', text: 'Go.' });
    }
  });

  test.each(['AGENTS.md', 'AGENTS.override.md'])(
    '%s in the Codex home is not sent, whenever it appears',
    async (name) => {
      const { model, adapter, config } = await setUp(() => 'Hi.');
      const { home } = model.codex;
      await writeFile(join(home, 'prompt.md'), 'Unused.');
      await writeFile(config, `model_instructions_file = "prompt.md"\n${await readFile(config, 'utf8')}`);
      const earlier = await adapter.startThread(THREAD);
      await writeFile(join(home, name), 'Speak like a pirate.');
      await expect(earlier.startTurn('Go.')).rejects.toMatchObject({ code: 'codex_exited' });
      await runTurn(adapter);
      await runTurn(adapterOn(model.codex));
      expect(model.requests.map(({ text }) => text)).toEqual(['Go.', 'Go.']);
    },
  );

  test('with nobody signed in, no thread starts and the error says what to type', async () => {
    const { model, adapter, config } = await setUp([]);
    const settings = await readFile(config, 'utf8');
    await appendFile(config, 'requires_openai_auth = true\n');
    expect(await adapter.account()).toEqual({ ready: false, method: undefined });
    await expect(adapter.startThread(THREAD)).rejects.toMatchObject({
      code: 'not_signed_in',
      message: expect.stringContaining('meanwhile login'),
    });
    expect(model.requests).toEqual([]);
    await writeFile(config, settings);
    expect(await adapter.account()).toMatchObject({ ready: true });
  });
});

describe('input', () => {
  test('text reaches the model unchanged, and comes back so', async () => {
    const text = 'a\u2028b\u2029\0\r\né漢😀 \\ud800';
    const { model, adapter } = await setUp([text]);
    expect(await runTurn(adapter, text)).toContainEqual({ type: 'text', text });
    expect(model.requests[0].text).toBe(text);
  });

  test('a lone surrogate in input, instructions or a key of a schema is replaced, and the turn ends', async () => {
    const { model, adapter } = await setUp(['Hi.']);
    const tools = [{ name: 'a', description: '', inputSchema: { type: 'object', properties: { '\udc00': {} } } }];
    const events = await runTurn(adapter, 'a\\\ud800b', { instructions: '\udfff', tools });
    expect(events.at(-1)).toEqual({ type: 'completed' });
    expect(model.requests[0]).toMatchObject({ text: 'a\\\ufffdb', instructions: '\ufffd' });
  });

  test('a start of over 1,048,576 characters arrives whole', async () => {
    const { model, adapter } = await setUp(['Hi.'], { config: 'model_context_window = 800000' });
    const input = `${'word '.repeat(210_000)}\nlast line\n`;
    expect((await runTurn(adapter, input)).at(-1)).toEqual({ type: 'completed' });
    expect(model.requests[0].text.replace('\n\n', '\n') === input).toBe(true);
  });
});

test.each([
  ['by default', '', 244_800],
  ['with a window set above what the model allows', 'model_context_window = 2000000', 784_800],
])('contextLimit is where Codex compacts a thread, %s', async (_when, config, limit) => {
  const script = [[usage(limit - 1000), call('a')], 'Done.', [usage(limit + 1000), call('a')], 'Summary.', 'Done.'];
  const { adapter } = await setUp(script, { config });
  expect(await runTurn(adapter)).not.toContainEqual({ type: 'compacted' });
  expect(await runTurn(adapter)).toContainEqual({ type: 'compacted' });
  expect(await adapter.contextLimit()).toBe(limit);
});

describe('calls and steering', () => {
  test("calls keep the model's order and their exact text", async () => {
    const texts = [1, 2, 3, 4, 5].map((n) => `{"n": 900719925474099${n}3}`);
    const { adapter } = await setUp([texts.map((text) => rawCall('call_ktool', text)), 'Done.']);
    expect((await runTurn(adapter)).filter(isCall).map((event) => event.call.arguments)).toEqual(texts);
  });

  test('a steer while a call is held cuts nothing off, and is in the next request', async () => {
    const steered = deferred();
    const { model, adapter } = await setUp([[call('a'), pause(steered.promise), call('b')], 'Done.']);
    const { turn } = await holding(adapter);
    await expect(turn.steer('x'.repeat(1_048_577))).rejects.toMatchObject({ code: 'limit_exceeded' });
    await turn.steer('News.');
    steered.resolve();
    expect((await drain(turn)).filter(isCall)).toHaveLength(2);
    expect(model.requests.map(({ text }) => text)).toEqual(['Go.', 'Go.\nNews.']);
    await expect(turn.steer('Late.')).rejects.toMatchObject({ code: 'codex_refused' });
  });

  test('calls that Codex rejects are reported and never held, and the calls after them are still answered', async () => {
    // Calls that come together race for Codex's lock, and the first may then not be asked until the last is answered.
    const first = deferred();
    const { model, adapter } = await setUp([
      [call('a'), pause(first.promise), rawCall('shell', '{}'), rawCall('call_ktool', '{'), call('b')],
      'Done.',
    ]);
    const { turn } = await holding(adapter);
    first.resolve();
    const { call: unknown } = await turn.until((event) => event.call?.name === 'shell');
    expect(await turn.holds([unknown])).toBe(false);
    const calls = (await drain(turn)).filter(isCall);
    expect(calls.map((event) => 'rejection' in event.call)).toEqual([false, true, true, false]);
    expect(JSON.stringify(model.requests[1].body).match(/Accepted\./g)).toHaveLength(2);
  });

  test('an interrupt ends the turn with no further request, drops its steer, and leaves the thread usable', async () => {
    const { model, adapter } = await setUp([call('a'), 'Again.']);
    const { thread, turn } = await holding(adapter);
    await expect(thread.startTurn('Too soon.')).rejects.toMatchObject({ code: 'busy' });
    await turn.steer('Dropped.');
    turn.interrupt();
    turn.interrupt();
    expect((await drain(turn)).at(-1)).toEqual(coded('interrupted'));
    expect(await drain(await thread.startTurn('Next.'))).toContainEqual({ type: 'text', text: 'Again.' });
    expect(model.requests).toHaveLength(2);
    expect(model.requests[1].text).not.toContain('Dropped.');
  });
});

describe('a failing provider', () => {
  test('each fault ends its turn with a code, and the process serves the next', async () => {
    const faults = [
      ['unauthorized', 'not_signed_in', false],
      ['usageLimit', 'usage_limit', false],
      ['unknownModel', 'unknown_model', false],
      ['contextOverflow', 'context_overflow', false],
      ['badRequest', 'provider_refused', false],
      ['invalidPrompt', 'provider_refused', false],
      ['contentFilter', 'provider_refused', false],
      ['outputLimit', 'output_limit', false],
      ['rateLimit', 'rate_limited', true, 'overloaded'],
      ['overloaded', 'provider_error', true, 'overloaded'],
      ['serverError', 'provider_error', true],
      ['proxyPage', 'provider_error', true],
      ['disconnect', 'provider_error', true],
    ];
    const { adapter } = await setUp(({ text }) => fail(text));
    const ends = [];
    for (const [fault] of faults) {
      const { error } = (await runTurn(adapter, fault)).at(-1);
      ends.push([fault, error.code, error.transient, ...(error.overloaded ? ['overloaded'] : [])]);
    }
    expect(ends).toEqual(faults);
  });

  test('a stream that breaks and is tried again voids its deltas', async () => {
    const { adapter } = await setUp([[say('Hel', { finished: false }), fail('disconnect')], 'Hello'], { retries: 1 });
    expect((await runTurn(adapter)).map(({ type, text = '' }) => `${type} ${text}`.trim())).toEqual([
      'delta Hel',
      'discard',
      'delta Hello',
      'text Hello',
      'responseEnd',
      'completed',
    ]);
  });
});

describe('the process', () => {
  test('threads share one process, and are unloaded when they close, even in mid-turn', async () => {
    const { adapter } = await setUp(() => [call('a'), pause(never)]);
    const { thread: busy } = await holding(adapter);
    const idle = await Promise.all([1, 2, 3].map(() => adapter.startThread(THREAD)));
    const { pid, loadedThreads } = await adapter.inspect();
    expect(loadedThreads).toBe(4);
    await Promise.all([busy, ...idle].map((thread) => thread.close()));
    await expect.poll(() => adapter.inspect()).toEqual({ pid, loadedThreads: 0 });
    await expect(busy.startTurn('Go.')).rejects.toMatchObject({ code: 'closed' });
  });

  test('when it is killed, every turn fails with the reason, and a new one takes over', async () => {
    const { adapter } = await setUp([call('a'), call('a'), 'Back.']);
    const held = [await holding(adapter), await holding(adapter)];
    const { pid } = await adapter.inspect();
    process.kill(pid, 'SIGKILL');
    for (const { thread, turn } of held) {
      const { error } = await turn.until(() => false);
      expect(error).toMatchObject({
        code: 'codex_exited',
        transient: true,
        message: expect.stringContaining('SIGKILL'),
      });
      expect(thread.alive).toBe(false);
    }
    expect(isRunning(pid)).toBe(false);
    expect(await runTurn(adapter)).toContainEqual({ type: 'text', text: 'Back.' });
  });

  test('endIfUnused ends it only when no thread is open or starting, and the next use starts another', async () => {
    const { adapter } = await setUp(['Back.']);
    const { pid } = await adapter.inspect();
    const starting = adapter.startThread(THREAD);
    adapter.endIfUnused();
    const thread = await starting;
    adapter.endIfUnused();
    expect(await adapter.inspect()).toEqual({ pid, loadedThreads: 1 });
    await thread.close();
    adapter.endIfUnused();
    await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
    expect(await runTurn(adapter)).toContainEqual({ type: 'text', text: 'Back.' });
  });

  test('close ends it, even in mid-call, and it is not started again', async () => {
    const { adapter } = await setUp([call('a')]);
    const { turn } = await holding(adapter);
    const { pid } = await adapter.inspect();
    await adapter.close();
    expect(isRunning(pid)).toBe(false);
    expect(await turn.until(() => false)).toEqual(coded('closed'));
    await expect(adapter.account()).rejects.toMatchObject({ code: 'closed' });
  });

  test('a relative path to the binary is read from our own folder', async () => {
    const { codex } = await startModel([]);
    const binary = relative(process.cwd(), codexBinary());
    expect(await adapterOn({ ...codex, binary }).account()).toMatchObject({ ready: true });
  });
});
