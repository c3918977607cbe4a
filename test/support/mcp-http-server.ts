import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

const json = (response, status, value) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));

/** An authorization server that demands PKCE and the resource's name, and takes each refresh token once. */
function authorization(origin: string, url: string) {
  const state = {
    access: undefined,
    refresh: undefined,
    grants: [],
    asked: undefined,
    denies: false,
    callsNeed: undefined,
  };
  const routes = {
    '/about-resource': (response) => json(response, 200, { resource: url, authorization_servers: [origin] }),
    '/.well-known/oauth-authorization-server': (response) =>
      json(response, 200, {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        response_types_supported: ['code'],
        code_challenge_methods_supported: ['S256'],
      }),
    '/register': (response, body) => json(response, 201, { ...JSON.parse(body), client_id: 'registered' }),
    '/authorize'(response, _body, query) {
      state.asked = Object.fromEntries(query);
      const outcome = state.denies ? 'error=access_denied' : 'code=the-code';
      response.writeHead(302, { location: `${state.asked.redirect_uri}?${outcome}&state=${state.asked.state}` }).end();
    },
    '/token'(response, body) {
      const form = Object.fromEntries(new URLSearchParams(body));
      state.grants.push(form.grant_type);
      const proof = createHash('sha256')
        .update(form.code_verifier ?? '')
        .digest('base64url');
      const valid = form.code ? proof === state.asked.code_challenge : form.refresh_token === state.refresh;
      if (!valid || form.resource !== url) return json(response, 400, { error: 'invalid_grant' });
      Object.assign(state, { access: randomUUID(), refresh: randomUUID() });
      json(response, 200, { token_type: 'Bearer', access_token: state.access, refresh_token: state.refresh });
    },
  };
  return { state, routes };
}

/**
 * An MCP server on loopback, whose tools reply with their arguments as the response's fields. `framing` is `json` or
 * `events` for streamable HTTP, or `sse` for the older transport.
 */
export async function httpServer({
  framing = 'json',
  listings = [{ name: 'reply' }],
  instructions = '',
  listingsFor = (_headers) => listings,
  oauth = false,
  needsVersionHeader = false,
} = {}) {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  const url = `${origin}/mcp`;
  const { state, routes } = authorization(origin, url);
  const calls = [];
  const requests = [];
  const serverInfo = { name: 'http', version: '1' };
  const methods = {
    initialize: ({ protocolVersion }) => ({
      result: { protocolVersion, capabilities: { tools: {} }, serverInfo, instructions },
    }),
    'tools/list': (_params, headers) => ({
      result: { tools: listingsFor(headers).map((tool) => ({ inputSchema: { type: 'object' }, ...tool })) },
    }),
    'tools/call': (params) => calls.push(params.name) && params.arguments,
  };
  const openStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
  const streams = [];

  server.on('request', async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    const body = await text(request);
    if (routes[pathname]) return routes[pathname](response, body, searchParams);
    if (needsVersionHeader && !request.headers['mcp-protocol-version']) return response.writeHead(400).end();
    if (oauth && request.headers.authorization !== `Bearer ${state.access}`) {
      const challenge = `Bearer resource_metadata="${origin}/about-resource", scope="notes"`;
      return response.writeHead(401, { 'www-authenticate': challenge }).end('Who are you?');
    }
    if (framing === 'sse' && request.method === 'GET') {
      streams.push(openStream(response));
      return response.write('event: endpoint\ndata: /messages\n\n');
    }
    if (request.method !== 'POST' || (framing === 'sse' && pathname === '/mcp')) return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    if (method === 'tools/call' && state.callsNeed && !state.asked.scope.split(' ').includes(state.callsNeed)) {
      const challenge = `Bearer error="insufficient_scope", scope="${state.callsNeed}"`;
      return response.writeHead(403, { 'www-authenticate': challenge }).end();
    }
    requests.push({ method, authorization: request.headers.authorization });
    if (id === undefined) return response.writeHead(202).end();
    const message = { jsonrpc: '2.0', id, ...(methods[method]?.(params, request.headers) ?? { result: {} }) };
    // A string such as "#12" is sent as the number 12, with every digit.
    const written = JSON.stringify(message, null, 1).replace(/"#(\d+)"/g, '$1');
    if (framing === 'json') return response.writeHead(200, { 'content-type': 'application/json' }).end(written);
    const event = `${written.replace(/(^|\n)/g, '$1data: ')}\n\n`;
    if (framing === 'events') return openStream(response).end(event);
    streams.at(-1).write(event);
    response.writeHead(202).end();
  });
  return { url, calls, requests, oauth: state };
}
