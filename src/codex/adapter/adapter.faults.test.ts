import { describe, expect, test } from 'vitest';
import { adapterOn, drain, isRunning, runTurn, THREAD } from '../../../test/support/adapter.js';
import { fakeCodex } from '../../../test/support/fake-codex.js';

const completed = { type: 'completed' };
const failure = (code, part) => expect.objectContaining({ code, message: expect.stringContaining(part) });

async function setUp(handlers, options = {}) {
  const { codex, received } = await fakeCodex(handlers);
  return { adapter: adapterOn({ ...codex, ...options }), received };
}

describe('odd output', () => {
  test('one byte at a time gives the same text', async () => {
    const { adapter } = await setUp({
      'turn/start': async (id, { lines, started, text, end }) => {
        for (const byte of Buffer.from(lines([started(id), text('é漢😀\u2028'), end()]))) {
          process.stdout.write(Buffer.of(byte));
          await new Promise((resolve) => setTimeout(resolve));
        }
      },
    });
    expect(await runTurn(adapter)).toEqual([{ type: 'text', text: 'é漢😀\u2028' }, completed]);
  });

  test('a line of 20 MiB is read whole', async () => {
    const { adapter } = await setUp({
      'turn/start': (id, { send, started, text, end }) => send(started(id), text('x'.repeat(20 << 20)), end()),
    });
    expect((await runTurn(adapter)).map(({ text }) => text?.length)).toEqual([20 << 20, undefined]);
  });

  test('an endless line ends the process at the stated limit', async () => {
    const { adapter } = await setUp({
      'turn/start': () => {
        const chunk = Buffer.alloc(1 << 20, 'x');
        const more = () => process.stdout.write(chunk, more);
        more();
      },
    });
    const { pid } = await adapter.inspect();
    await expect(runTurn(adapter)).rejects.toEqual(failure('codex_protocol', 'limit of 268435456 bytes'));
    expect(isRunning(pid)).toBe(false);
  });

  test('a line that is not JSON is a protocol error', async () => {
    const { adapter } = await setUp({ 'turn/start': () => console.log('Segmentation fault') });
    await expect(runTurn(adapter)).rejects.toEqual(failure('codex_protocol', 'unreadable'));
  });

  test('a list of models that cannot be read is a protocol error', async () => {
    const { adapter } = await setUp({}, { env: { FAKE_MODELS: 'usage: codex' } });
    await expect(adapter.account()).rejects.toEqual(failure('codex_protocol', 'models'));
  });

  test('8 MiB on stderr blocks nothing, and only its tail is kept for the error', async () => {
    const { adapter } = await setUp({
      'turn/start': () => process.stderr.write(`${'e'.repeat(8 << 20)} the last words`, () => process.exit(3)),
    });
    const error = await runTurn(adapter).catch((thrown) => thrown);
    expect(error).toEqual(failure('codex_exited', 'the last words'));
    expect(error.message.length).toBeLessThan(2100);
  });
});

describe('a process that fails', () => {
  test('a missing binary is named', async () => {
    const { adapter } = await setUp({}, { binary: './no-such-codex' });
    await expect(adapter.account()).rejects.toEqual(failure('codex_missing', 'no-such-codex'));
  });

  test('one that exits at start is tried three times, and the error holds its reason', async () => {
    const { adapter, received } = await setUp({
      initialize: () => process.stderr.write('database is locked', () => process.exit(7)),
    });
    await expect(adapter.account()).rejects.toEqual(failure('codex_exited', 'code 7. Its last output: database is'));
    expect(await received()).toHaveLength(3);
  });

  test('one that closes stdout and lives on is killed and replaced', async () => {
    const { adapter } = await setUp({
      'turn/start': (_id, { fs }) => {
        fs.closeSync(1);
        setInterval(() => {}, 1000);
      },
    });
    const { pid } = await adapter.inspect();
    await expect(runTurn(adapter)).rejects.toEqual(failure('codex_exited', 'closed its pipes'));
    expect(isRunning(pid)).toBe(false);
    expect((await adapter.inspect()).pid).not.toBe(pid);
  });

  test('a request with no answer ends at its deadline; the process is replaced only if it is silent', async () => {
    const options = { requestTimeoutMs: 3000 };
    const handlers = [() => {}, (_id, { send, note }) => send(note('warning'))];
    const survivors = handlers.map(async (handler) => {
      const { adapter } = await setUp({ 'turn/start': handler }, options);
      const { pid } = await adapter.inspect();
      await expect(runTurn(adapter)).rejects.toEqual(failure('codex_timeout', 'turn/start within 3000 ms'));
      return isRunning(pid);
    });
    expect(await Promise.all(survivors)).toEqual([false, true]);
  });
});

describe('the protocol', () => {
  test('a request that meets an overload twice is sent until it is taken, and no more', async () => {
    const { adapter, received } = await setUp({
      'turn/start': (id, fake) => {
        fake.count += 1;
        if (fake.count <= 2) fake.send({ id, error: { code: -32001, message: 'Overloaded.' } });
        else fake.send(fake.started(id), fake.end());
      },
    });
    expect(await runTurn(adapter)).toEqual([completed]);
    const starts = (await received()).filter(({ method }) => method === 'turn/start');
    expect(starts.map(({ params }) => params.input[0].text)).toEqual(['Go.', 'Go.', 'Go.']);
  });

  test('at most 32 requests are in flight', async () => {
    const { adapter } = await setUp({
      'thread/loaded/list': (id, fake) => {
        fake.count += 1;
        const data = Array(fake.count).fill(0);
        setTimeout(() => {
          fake.count -= 1;
          fake.send({ id, result: { data } });
        }, 50);
      },
    });
    const answers = await Promise.all(Array.from({ length: 100 }, () => adapter.inspect()));
    expect(Math.max(...answers.map(({ loadedThreads }) => loadedThreads))).toBeLessThanOrEqual(32);
  });

  test('a call with the ID of our own request, its answer and a notification in one read each count once', async () => {
    const { adapter, received } = await setUp({
      'turn/start': (id, { send, started, note, text }) => {
        const item = { type: 'function_call', call_id: 'c', name: 'call_ktool', arguments: '{}' };
        const request = { id, ...note('item/tool/call', { callId: 'c' }) };
        send(note('rawResponseItem/completed', { item }), request, started(id), text('Hi.'));
      },
      'turn/steer': (id, { send, note, end }) => {
        const stray = note('item/agentMessage/delta', { delta: 'Stray.' });
        send(
          { id, result: {} },
          { id, result: {} },
          { ...stray, params: { ...stray.params, turnId: 'old' } },
          end(),
          stray,
        );
      },
    });
    const turn = await (await adapter.startThread(THREAD)).startTurn('Go.');
    const { call } = await turn.next();
    expect(await turn.holds([call])).toBe(true);
    turn.respond(call, { success: true, output: 'Once.' });
    turn.respond(call, { success: true, output: 'Twice.' });
    await turn.steer('End it.');
    await adapter.inspect();
    expect(await drain(turn)).toEqual([{ type: 'text', text: 'Hi.' }, completed]);
    expect((await received()).filter(({ method }) => !method).map(({ result }) => result)).toEqual([
      { success: true, contentItems: [{ type: 'inputText', text: 'Once.' }] },
    ]);
  });

  test('an approval, an elicitation, an unknown request and a call that was never made each get one refusal', async () => {
    const { adapter, received } = await setUp({
      'turn/start': (id, { send, started, note, end }) => {
        const methods = [
          'item/commandExecution/requestApproval',
          'mcpServer/elicitation/request',
          'new',
          'item/tool/call',
        ];
        send(started(id), ...methods.map((method, index) => ({ id: index, ...note(method) })), end());
      },
    });
    expect(await runTurn(adapter)).toEqual([completed]);
    await adapter.inspect();
    const answers = (await received()).filter(({ method }) => !method);
    expect(answers.map(({ id, error, result }) => [id, Boolean(error) || !result.success])).toEqual(
      [0, 1, 2, 3].map((id) => [id, true]),
    );
  });

  test('a turn settles through unknown fields, items, notifications and errors', async () => {
    const { adapter } = await setUp({
      'turn/start': (id, { send, note, end }) =>
        send(
          { id, result: { turn: { id: 'turn', novel: 1 } }, novel: 1 },
          null,
          { method: 'novel/event', params: 7 },
          note('item/completed', { item: { type: 'hologram', text: 7 } }),
          note('rawResponseItem/completed', { item: null }),
          note('item/completed', { item: { type: 'agentMessage', text: 'Hi.', novel: {} } }),
          note('rawResponse/completed', { usage: null }),
          end({ status: 'novel', error: { message: 'Sunspots.', codexErrorInfo: { solarFlare: {} } } }),
        ),
    });
    expect(await runTurn(adapter)).toEqual([
      { type: 'text', text: 'Hi.' },
      { type: 'responseEnd', usage: { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 } },
      { type: 'failed', error: failure('turn_failed', 'Sunspots.') },
    ]);
  });
});
