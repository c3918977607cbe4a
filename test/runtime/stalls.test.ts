import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { call, fail, pause, type Reply, rawCall, say } from '../../src/testing/index.js';
import { echo } from '../support/echo.js';
import { deferred, eventOf, heldTool, openOn, outline, resultsOf, setUp, startModel } from '../support/harness.js';

const never = new Promise(() => {});

async function editConfig(model, from: RegExp, to: string) {
  const path = join(model.codex.home, 'config.toml');
  await writeFile(path, (await readFile(path, 'utf8')).replace(from, to));
}

describe('a provider fault', () => {
  // A fault that may pass is tried four times in all, a rate limit thirteen times, and any other once.
  const faults = [
    ['unauthorized', 'not_signed_in', 1, 'meanwhile login'],
    ['usageLimit', 'usage_limit', 1, 'Wait for it to reset'],
    ['unknownModel', 'unknown_model', 1, '--model'],
    ['badRequest', 'provider_refused', 1, 'Scripted: bad request'],
    ['contextOverflow', 'context_overflow', 1, 'shorter message'],
    ['rateLimit', 'rate_limited', 13, 'Wait a little'],
    ['serverError', 'provider_error', 4, 'Wait a little'],
    ['disconnect', 'provider_error', 4, 'breaking off'],
  ];

  test('stalls with its own code and advice, keeps the input, and is left by retry', async () => {
    let reply: Reply;
    const { model, runtime } = await setUp((request) => reply ?? `Got ${request.message}`, { limits: { retryMs: 0 } });
    for (const [fault, code, tries, advice] of faults) {
      reply = fail(fault);
      const chat = await runtime.conversation(fault);
      await expect(chat.ask(fault), fault).rejects.toMatchObject({ code, message: expect.stringContaining(advice) });
      expect(chat.status()).toMatchObject({ state: 'stalled', stall: { code } });
      expect(model.requests.filter(({ message }) => message === fault)).toHaveLength(tries);
      reply = undefined;
      await chat.retry();
      await chat.settled();
      expect(outline(await chat.boxes())).toEqual([`User Message: ${fault}`, `Agent Response: Got ${fault}`]);
    }
  });

  test('gets the right code in each form that providers give it', async () => {
    const http = (status, body) => (response) => response.writeHead(status).end(JSON.stringify(body));
    const inStream = (code) => (response) => {
      const event = { type: 'response.failed', response: { id: 'r', error: { code, message: 'No.' } } };
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${JSON.stringify(event)}\n\n`);
    };
    const error = (code) => ({ error: { type: 'invalid_request_error', code, message: 'No.' } });
    const forms = [
      ['unknown_model', http(400, error('model_not_found'))],
      [
        'unknown_model',
        http(400, { detail: "The 'x' model is not supported when using Codex with a ChatGPT account." }),
      ],
      ['unknown_model', http(404, {})],
      ['context_overflow', http(400, error('context_length_exceeded'))],
      ['context_overflow', http(413, {})],
      ['usage_limit', http(402, {})],
      ['usage_limit', inStream('insufficient_quota')],
      ['provider_refused', http(403, {})],
      ['provider_error', http(502, {})],
      ['provider_error', inStream('server_error')],
      ['provider_error', (response) => response.destroy()],
      ['turn_failed', inStream('invalid_prompt')],
    ];
    let answer = forms[0][1];
    const server = createServer((request, response) => request.resume().on('end', () => answer(response)));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const shut = () => server.close().closeAllConnections();
    onTestFinished(shut);
    const model = await startModel([]);
    await editConfig(model, /127\.0\.0\.1:\d+/, `127.0.0.1:${server.address().port}`);
    const runtime = await openOn(model);
    for (const [index, [code, form]] of forms.entries()) {
      answer = form;
      const chat = await runtime.conversation(`form-${index}`);
      await expect(chat.ask('Hi.'), chat.id).rejects.toMatchObject({ code });
    }
    shut();
    await expect((await runtime.conversation('refused')).ask('Hi.')).rejects.toMatchObject({
      code: 'provider_unreachable',
      message: expect.stringContaining('Check the network'),
    });
  });

  test('that passes is recovered from unasked, and the count starts again after a good turn', async () => {
    const bad = [fail('serverError'), [say('Hal', { finished: false }), fail('disconnect')], fail('rateLimit')];
    const { chat } = await setUp([...bad, 'One.', ...bad, 'Two.']);
    expect([await chat.ask('1'), await chat.ask('2')]).toEqual(['One.', 'Two.']);
    expect(await chat.boxes()).toHaveLength(4);
  });

  test.each([
    ['usageLimit', 'usage_limit'],
    ['unauthorized', 'not_signed_in'],
  ])('%s after a call: the tool goes on, runs once, and the stall survives reopening', async (fault, code) => {
    const slow = heldTool('slow');
    const { model, runtime, chat } = await setUp(
      [['Starting.', call('slow')], fail(fault), ({ boxes }) => `Read: ${boxes.at(-2).contents.slice(-5)}`],
      { tools: [slow.tool] },
    );
    await expect(chat.ask('Go.')).rejects.toMatchObject({ code });
    slow.finish('built');
    await eventOf(chat, ({ box }) => box?.type === 'Tool Result');
    await runtime.close();

    const second = await openOn(model, { tools: [slow.tool] });
    expect(await second.resumeAll()).toEqual([]);
    const again = await second.conversation('chat');
    await expect(again.settled()).rejects.toMatchObject({ code });
    expect(model.requests).toHaveLength(2);
    expect(await again.ask('And now?')).toBe('Read: built');
    expect(slow.runs).toHaveLength(1);
  });
});

test('with nobody signed in, nothing is sent and the message is kept', async () => {
  const model = await startModel([]);
  await editConfig(model, /wire_api/, 'requires_openai_auth = true\nwire_api');
  const chat = await (await openOn(model)).conversation('chat');
  await expect(chat.ask('Hi.')).rejects.toMatchObject({
    code: 'not_signed_in',
    message: expect.stringContaining('meanwhile login'),
  });
  expect(model.requests).toEqual([]);
  expect(outline(await chat.boxes())).toEqual(['User Message: Hi.']);
});

test.each(['stop', 'failure'])('input that was steered in before a %s is in the next request once', async (end) => {
  const sent = deferred();
  const { model, chat } = await setUp(
    [
      [pause(sent.promise), call('echo', { text: 'result' })],
      end === 'stop' ? pause(never) : fail('usageLimit'),
      'Done.',
    ],
    { tools: [echo] },
  );
  await chat.send('Go.');
  await model.request(() => true);
  await chat.send('Steered.');
  sent.resolve();
  await model.request(({ message }) => message === 'Steered.');
  await (end === 'stop' ? chat.stop() : expect(chat.settled()).rejects.toMatchObject({ code: 'usage_limit' }));
  expect(await chat.ask('Again.')).toBe('Done.');
  expect(model.requests[2].text.match(/Steered\.|:\nresult/g)).toEqual(['Steered.', ':\nresult']);
});

test('a response that never ends stalls at the deadline, while a silent neighbour is left alone', async () => {
  const speak = deferred();
  const model = await startModel(({ message }) =>
    message === 'Endless.'
      ? ['Kept.', say('and on '.repeat(9999), { wordDelayMs: 100 })]
      : [pause(speak.promise), 'Hi.'],
  );
  const silent = (await (await openOn(model)).conversation('silent')).ask('Silent.');
  await model.request(() => true);
  const chat = await (await openOn(model, { limits: { responseMs: 4000 } })).conversation('endless');
  await expect(chat.ask('Endless.')).rejects.toMatchObject({
    code: 'turn_timeout',
    message: expect.stringContaining('responseMs'),
  });
  expect((await chat.boxes())[1].contents).toBe('Kept.');
  speak.resolve();
  expect(await silent).toBe('Hi.');
  expect(model.requests).toHaveLength(2);
});

describe('a runaway', () => {
  test('of malformed calls stalls after ten responses, each call with its result', async () => {
    const { model, chat } = await setUp(({ message }) =>
      message === 'Stop it.' ? 'Sorry.' : rawCall('call_ktool', '{}'),
    );
    await expect(chat.ask('Go.')).rejects.toMatchObject({
      code: 'runaway',
      message: expect.stringContaining('malformed'),
    });
    expect(model.requests).toHaveLength(10);
    expect(resultsOf(await chat.boxes())).toHaveLength(10);
    expect(await chat.ask('Stop it.')).toBe('Sorry.');
  });

  test('of calls that Codex rejects by itself stalls too', async () => {
    const { chat } = await setUp(() => rawCall('call_ktool', '{not json'));
    await expect(chat.ask('Go.')).rejects.toMatchObject({ code: 'runaway' });
    expect(resultsOf(await chat.boxes())).toHaveLength(10);
  });

  test('is not declared when a valid call comes between the malformed ones', async () => {
    const nine = Array(9).fill(rawCall('call_ktool', '{}'));
    const { chat } = await setUp([...nine, call('echo', { text: 'ok' }), ...nine, 'Done.'], { tools: [echo] });
    expect(await chat.ask('Go.')).toBe('Done.');
  });

  test('of valid calls stalls at the limit, and retry grants as many again', async () => {
    const { model, chat } = await setUp(() => call('echo', { text: 'more' }), {
      tools: [echo],
      limits: { unattendedRequests: 4 },
    });
    await expect(chat.ask('Go.')).rejects.toThrow(/unattendedRequests of 4/);
    expect(model.requests).toHaveLength(4);
    await chat.retry();
    await expect(chat.settled()).rejects.toMatchObject({ code: 'runaway' });
    expect(model.requests).toHaveLength(8);
  });
});
