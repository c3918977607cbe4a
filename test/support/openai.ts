import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { readRequest } from '../../src/testing/request.js';
import { respond } from '../../src/testing/respond.js';
import { startModel } from './harness.js';

export const keyLogin = (key) => ({ auth_mode: 'apikey', OPENAI_API_KEY: key });

/** A made-up ChatGPT login, fresh enough that Codex does not try to renew it. */
export function chatgptLogin() {
  const claims = {
    email: 'user@example.com',
    exp: Math.floor(Date.now() / 1000) + 86_400,
    'https://api.openai.com/auth': { chatgpt_plan_type: 'plus', chatgpt_account_id: 'a', chatgpt_user_id: 'u' },
  };
  const token = `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.unsigned`;
  const tokens = { id_token: token, access_token: token, refresh_token: 'none', account_id: 'a' };
  return { auth_mode: 'chatgpt', tokens, last_refresh: new Date().toISOString() };
}

/**
 * Stands in for OpenAI on loopback, behind a throwaway home whose provider needs a login, unless `needsLogin` is false.
 * `models` answers for the plan's models, `turn` for the model, and `token` for a renewal. Everything else gets a 503.
 */
export async function startOpenAi({ login, models, turn, token, config = '', needsLogin = true, retries = 0 } = {}) {
  const { codex, data } = await startModel([]);
  const paths = [];
  const turns = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => '');
    const [path] = request.url.split('?');
    paths.push(path);
    if (path === '/v1/models' && models) return models(response);
    if (path === '/token' && typeof token === 'function') return token(response);
    if (path === '/token' && token) return response.end(JSON.stringify(token));
    if (path !== '/v1/responses' || !body) return response.writeHead(503).end();
    const asked = { key: request.headers.authorization?.replace('Bearer ', ''), body: JSON.parse(body) };
    turns.push(asked);
    const reply = turn ? turn(asked, response) : 'Hi.';
    if (!response.headersSent) await respond(response, reply, readRequest(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  await writeFile(
    join(codex.home, 'config.toml'),
    `model_provider = "mock"
chatgpt_base_url = "${url}/backend-api"
openai_base_url = "${url}/v1"
${config}
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
wire_api = "responses"
requires_openai_auth = ${needsLogin}
request_max_retries = 0
stream_max_retries = ${retries}
`,
  );
  const signIn = (auth) => writeFile(join(codex.home, 'auth.json'), JSON.stringify(auth));
  if (login) await signIn(login);
  return { codex, data, url, paths, turns, signIn };
}
