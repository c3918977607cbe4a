import { expect, test } from 'vitest';
import { adapterOn, runTurn } from '../../../test/support/adapter.js';
import { openOn } from '../../../test/support/harness.js';
import { chatgptLogin, keyLogin, startOpenAi } from '../../../test/support/openai.js';
import { RateLimits } from '../process/rate-limits.js';

// These run on the real binary, with made-up logins and a stand-in for OpenAI on loopback.

async function setUp(options) {
  return adapterOn((await startOpenAi({ login: keyLogin('sk-stored'), ...options })).codex);
}

test('a second allowance does not hide the first, though Codex passes on only the last of a response', async () => {
  let responses = 0;
  const turn = (_asked, response) => {
    response.setHeader('x-codex-primary-used-percent', 97 + responses);
    if (responses++ === 0) return 'Hi.';
    response.setHeader('x-codex-bengalfox-primary-used-percent', 0);
    response.setHeader('x-codex-bengalfox-primary-window-minutes', 300);
    return 'Hi.';
  };
  const adapter = await setUp({ turn });
  await runTurn(adapter);
  await runTurn(adapter);
  expect((await adapter.models({})).rateLimits).toEqual([
    { usedPercent: 97 },
    { usedPercent: 0, limitId: 'codex_bengalfox', windowMinutes: 300 },
  ]);
});

test('the reset time is that of the allowance that was reported last', () => {
  const limits = new RateLimits();
  limits.update({ rateLimits: { limitId: 'other', primary: { usedPercent: 100, resetsAt: 9 } } });
  limits.update({ rateLimits: { limitId: 'codex', primary: { usedPercent: 100, resetsAt: 5 } } });
  expect(limits.resetTime()).toBe(5000);
});

test("after Codex's own tries at an HTTP 429, the next one waits as long as Retry-After asks", async () => {
  const turn = (_asked, response) => response.writeHead(429, { 'retry-after': '1' }).end();
  const { error } = (await runTurn(await setUp({ turn, retries: 1 }))).at(-1);
  expect(error.code).toBe('rate_limited');
  expect(error.retryAfterMs).toBeGreaterThan(500);
});

test('raw reasoning is shown, as a local model sends it', async () => {
  const item = { type: 'reasoning', id: 'rs', summary: [] };
  const delta = (text, index) => ({ type: 'response.reasoning_text.delta', delta: text, content_index: index });
  const events = [
    { type: 'response.output_item.added', item },
    ...[delta('One', 0), delta(' two.', 0), delta('Three.', 1)],
    { type: 'response.output_item.done', item },
    { type: 'response.completed', response: { id: 'r' } },
  ];
  const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
  const turn = (_asked, response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(body);
  const shown = (await runTurn(await setUp({ turn }))).filter(({ type }) => type === 'reasoning');
  expect(shown.map(({ text }) => text).join('')).toBe('One two.\n\nThree.');
});

/** A conversation whose login is refused until it is renewed. `token` answers for the token endpoint. */
async function withOldLogin(token) {
  const login = chatgptLogin();
  const renewed = { ...login, tokens: { ...login.tokens, access_token: `${login.tokens.access_token}2` } };
  const turn = ({ key }, response) => (key === renewed.tokens.access_token ? 'Hi.' : response.writeHead(401).end());
  const openai = await startOpenAi({ login, turn, token: (response) => token(response, renewed, openai) });
  const env = { CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${openai.url}/token` };
  return (await openOn(openai, { codex: { ...openai.codex, env } })).conversation('chat');
}

const refuseAsUsed = (response) =>
  response.writeHead(401).end(JSON.stringify({ error: { code: 'refresh_token_reused' } }));

test('a token endpoint that answers 503, and then drops the connection, is tried again', async () => {
  const faults = [(response) => response.writeHead(503).end(), (response) => response.destroy()];
  const chat = await withOldLogin((response, { tokens }) =>
    faults.length > 0 ? faults.shift()(response) : response.end(JSON.stringify(tokens)),
  );
  expect([await chat.ask('Hello.'), faults]).toEqual(['Hi.', []]);
});

test('a runtime that is second to renew a login goes on with what the first has stored', async () => {
  const chat = await withOldLogin((response, renewed, { signIn }) =>
    signIn(renewed).then(() => refuseAsUsed(response)),
  );
  expect(await chat.ask('Hello.')).toBe('Hi.');
});

test('a used-up login that nobody has renewed stalls', async () => {
  const chat = await withOldLogin(refuseAsUsed);
  await expect(chat.ask('Hello.')).rejects.toMatchObject({ code: 'not_signed_in' });
});
