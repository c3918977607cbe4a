import { expect, test } from 'vitest';
import { createHandler } from '../../src/server/index.js';
import { call } from '../../src/testing/index.js';
import { eventOf, heldTool, openOn, resultsOf, setUp } from '../support/harness.js';
import { TOKEN } from '../support/server.js';

/** The conversation `chat` with two deferred calls, whose tokens are `tokens`, and a third that awaits approval. */
async function setUpJobs(options = {}) {
  const tokens = [];
  const run = async (_input, { defer, callId }) => {
    tokens[callId.split('/')[1] - 1] = (await defer()).token;
  };
  const tools = [heldTool('job', { run }).tool, heldTool('deploy', { approval: true }).tool];
  const script = ({ message }) => (message ? [call('job'), call('job'), call('deploy')] : 'Noted.');
  const entries = [];
  const log = (fields, message) => entries.push({ ...fields, message });
  const logger = { info: log, warn: log };
  const { model, runtime, chat } = await setUp(script, { tools, logger, limits: { resultChars: 1000 } });
  await chat.send('Go.');
  await eventOf(
    chat,
    ({ status }) => status?.state === 'waiting' && status.calls.filter((c) => c.deferred).length === 2,
  );
  await expect.poll(() => tokens.filter(Boolean)).toHaveLength(2);
  const clientOn = (served) => {
    const handler = createHandler(served, { token: TOKEN, logger, ...options });
    return async (token, path, body, method = 'POST') => {
      const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
      const sent = body instanceof ReadableStream ? body : JSON.stringify(body);
      const response = await handler(
        new Request(`http://localhost${path}`, { method, headers, body: sent, duplex: 'half' }),
      );
      return { status: response.status, body: await response.json().catch(() => undefined) };
    };
  };
  const restart = async () => {
    await runtime.close();
    const next = await openOn(model, { tools });
    return { runtime: next, send: clientOn(next) };
  };
  return { runtime, chat, tokens, entries, restart, send: clientOn(runtime) };
}

const hook = (sequence, id = 'chat') => `/v1/conversations/${id}/calls/${sequence}/result`;
const resolved = (value) => ({ status: 200, body: { resolved: value } });

test("a call's token or the server's resolves it once, also after a restart, and neither is logged", async () => {
  const { tokens, entries, restart } = await setUpJobs();
  const { runtime, send } = await restart();
  expect(await send(tokens[0], hook(1), { result: { passed: 9 } })).toEqual(resolved(true));
  expect(await send(tokens[0], hook(1), { error: 'Too late.' })).toEqual(resolved(false));
  expect(await send(TOKEN, hook(2), { error: 'The build broke.' })).toEqual(resolved(true));
  expect(await send(tokens[1], hook(2), { result: null })).toEqual(resolved(false));
  expect((await send(tokens[0], hook(2), { result: 1 })).status).toBe(401);
  const chat = await runtime.conversation('chat');
  await chat.stop();
  expect(resultsOf(await chat.boxes()).slice(0, 2)).toMatchObject([
    { status: 'ok', text: '{"passed":9}' },
    { status: 'error', text: 'The build broke.' },
  ]);
  const route = '/v1/conversations/:id/calls/:sequence/result';
  expect(entries.filter((entry) => entry.route === route).map(({ status }) => status)).toEqual([
    200, 200, 200, 200, 401,
  ]);
  for (const token of [...tokens, TOKEN]) expect(JSON.stringify(entries)).not.toContain(token);
});

test("a call's token opens no other route, method, call or conversation", async () => {
  const { runtime, tokens, send } = await setUpJobs();
  await runtime.fork('chat', 'copy');
  const { paths } = (await send(TOKEN, '/v1/openapi.json', undefined, 'GET')).body;
  const urls = Object.keys(paths).map((path) => path.replace('{id}', 'chat').replace(/{\w+}/, '1'));
  const others = [
    '/v1/openapi.json',
    hook(2),
    hook(3),
    hook(1, 'copy'),
    `${hook(1)}/x`,
    `${hook(1)}?session=${'ab'.repeat(12)}`,
    '/v1/conversations/chat/stop?/calls/1/result',
  ];
  const passed = [];
  for (const url of [...urls, ...others]) {
    for (const method of ['GET', 'HEAD', 'PUT', 'PATCH', 'POST', 'DELETE']) {
      if ((await send(tokens[0], url, undefined, method)).status !== 401) passed.push(`${method} ${url}`);
    }
  }
  expect(passed).toEqual(['GET /health', 'HEAD /health', `POST ${hook(1)}`]);
  expect((await runtime.describe('chat')).status.calls).toHaveLength(3);
});

test('a wrong token gets one answer whatever exists, and its body is not read', async () => {
  const { send, tokens } = await setUpJobs();
  let reads = 0;
  const body = () => new ReadableStream({ pull: (stream) => stream.close(reads++) }, { highWaterMark: 0 });
  const paths = [hook(1), hook(3), hook(99), hook('x'), hook(1, 'nobody'), hook(1, 'a%0Ab'), hook(1, 'caf%E9')];
  const expected = await send('', hook(1), {});
  expect(expected).toMatchObject({ status: 401, body: { error: { code: 'unauthorized' } } });
  for (const path of paths) expect(await send(`${tokens[0]}x`, path, body()), path).toEqual(expected);
  expect(reads).toBe(0);
});

test('a bad result gets its status and code, and the call stays open', async () => {
  const { runtime, send, tokens } = await setUpJobs({ maxBodyBytes: 2000 });
  const cases = [
    [tokens[0], hook(1), {}, '400 invalid_argument'],
    [tokens[0], hook(1), { result: 1, error: 'Both.' }, '400 invalid_argument'],
    [tokens[0], hook(1), { result: 1, status: 'ok' }, '400 invalid_argument'],
    [tokens[0], hook(1), { error: 5 }, '400 invalid_argument'],
    [tokens[0], hook(1), { result: 'x'.repeat(1500) }, '413 limit_exceeded'],
    [tokens[0], hook(1), { padding: 'x'.repeat(2000) }, '413 limit_exceeded'],
    [TOKEN, hook(3), { result: 1 }, '409 invalid_state'],
    [TOKEN, hook(4), { result: 1 }, '404 not_found'],
    [TOKEN, hook(1, 'nobody'), { result: 1 }, '404 not_found'],
  ];
  for (const [token, path, sent, expected] of cases) {
    const { status, body } = await send(token, path, sent);
    expect(`${status} ${body.error?.code}`, JSON.stringify(sent)).toBe(expected);
  }
  expect((await send(TOKEN, hook(1), undefined, 'GET')).status).toBe(405);
  expect((await runtime.describe('chat')).status.calls).toHaveLength(3);
});

test('a result keeps the digits that were sent, and a context that would lose some is refused', async () => {
  const { chat, tokens, send } = await setUpJobs();
  const raw = (text) => new Response(text).body;
  const result = '{ "id": 1234567890123456789, "eth": [0.123456789012345678, 1.50], "note": "caf\\u00e9 1" }';
  expect(await send(tokens[0], hook(1), raw(`{"result": ${result}}`))).toEqual(resolved(true));
  expect(await send(tokens[1], hook(2), raw('{"result":1234567890123456789}'))).toEqual(resolved(true));
  await chat.stop();
  expect(resultsOf(await chat.boxes()).slice(0, 2)).toMatchObject([
    { text: '{"id":1234567890123456789,"eth":[0.123456789012345678,1.50],"note":"café 1"}' },
    { text: '1234567890123456789' },
  ]);
  const context = '{"tenant":1234567890123456789}';
  for (const [path, body, method] of [
    ['/v1/conversations/new', raw(`{"context":${context}}`), 'PUT'],
    ['/v1/conversations/chat', raw(`{"context":${context}}`), 'PATCH'],
    [`/v1/conversations?context=${context}`, undefined, 'GET'],
  ])
    expect((await send(TOKEN, path, body, method)).body.error.message).toContain('would be rounded');
});
