import { Hono } from 'hono';
import { mount } from 'hono/mount';
import { describe, expect, test, vi } from 'vitest';
import { openOn, startModel } from '../../test/support/harness.js';
import { writeAttachment } from '../boxes/attachment.js';
import { handlerWithRoutes } from './handler.js';
import { createHandler } from './index.js';

const TOKEN = 'token-secret';
const BASE = 'http://localhost:6326';

/** A handler with one empty conversation, `chat`, called with no socket in between. */
async function setUp(options = {}) {
  const runtime = await openOn(await startModel([]));
  await runtime.create('chat');
  const entries = [];
  const log = (fields, message) => entries.push({ ...fields, message });
  const handler = createHandler(runtime, { token: TOKEN, logger: { info: log, warn: log }, ...options });
  const request = (method, path, { body, headers, base = BASE } = {}) =>
    handler(
      new Request(base + path, {
        method,
        body,
        duplex: 'half',
        headers: { Authorization: `Bearer ${TOKEN}`, 'Content-Type': 'application/json', ...headers },
      }),
    );
  const outcome = async (...args) => {
    const response = await request(...args);
    return response.ok ? response.status : `${response.status} ${(await response.json()).error.code}`;
  };
  return { runtime, handler, request, outcome, entries };
}

const lines = (boxes) => boxes.map((box, index) => JSON.stringify({ id: index + 1, ...box })).join('\n');
const message = (contents) => ({ type: 'User Message', contents, hiddenType: '', hiddenContents: '' });

describe('in a framework', () => {
  test('the Host header counts, where the URL has the address that the framework listens on', async () => {
    const { outcome } = await setUp({ token: undefined, authorize: () => ({ context: {} }) });
    const stop = (headers, base?) => outcome('POST', '/v1/conversations/chat/stop', { headers, base });
    const own = { Host: '127.0.0.1:6326', Origin: 'http://127.0.0.1:6326' };
    expect(await stop(own)).toBe(204);
    expect(await stop(own, 'http://0.0.0.0:3000')).toBe(204);
    expect(await stop({ ...own, Origin: BASE })).toBe('403 forbidden_origin');
    expect(await stop({ Host: 'other.example:6326' })).toBe('403 forbidden_host');
    expect(await stop({ Host: 'two words' })).toBe('400 invalid_argument');
  });

  test('basePath is taken off each URL, and nothing is served outside it', async () => {
    const { runtime, outcome } = await setUp({ basePath: '/api/büro/' });
    const body = '{"title":"Plans"}';
    expect(await outcome('PUT', '/api/büro/v1/conversations/a%2Fb', { body })).toBe(201);
    expect(await runtime.describe('a/b')).toMatchObject({ title: 'Plans' });
    expect(await outcome('GET', '/api/büro/v1/conversations?limit=none')).toBe('400 invalid_argument');
    for (const path of ['/health', '/api/bürohealth']) expect(await outcome('GET', path)).toBe('404 not_found');
    for (const basePath of ['agent', '//agent', '/agent/*', '/agent?a'])
      expect(() => createHandler(runtime, { token: TOKEN, basePath })).toThrow('such as /agent');
  });
});

describe('guards', () => {
  test('a body of a million values is refused unparsed, and an error lists only the first problems', async () => {
    const { outcome, request } = await setUp();
    const path = '/v1/conversations/chat/messages';
    const withFiles = (count) => ({
      body: JSON.stringify({ text: ',[{'.repeat(50_000), attachments: Array(count).fill({}) }),
    });
    expect(await outcome('POST', path, withFiles(1_000_000))).toBe('413 limit_exceeded');
    expect((await (await request('POST', path, withFiles(100))).json()).error.message).toMatch(
      /^.{1,1000}and \d+ more\.$/,
    );
  });

  test('a page that is sent as it is read holds the same JSON as a short one', async () => {
    const { runtime, request } = await setUp();
    await runtime.import('long', lines(['a', '"é\n'.repeat(30_000), 'c', 'd'].map(message)));
    const get = async (path) => (await request('GET', `/v1/conversations/long/${path}`)).json();
    for (const limit of [1, 3]) {
      expect(await get(`boxes?limit=${limit}`)).toEqual({ boxes: await runtime.read('long', { limit }) });
      expect(await get(`history?limit=${limit}`)).toEqual({ events: await runtime.history('long', { limit }) });
    }
    expect(await get('boxes?after=9')).toEqual({ boxes: [] });
  });

  test('every route of the API is in the OpenAPI document, and all but health need the token', async () => {
    const { request, handler, runtime } = await setUp();
    const { paths } = await (await request('GET', '/v1/openapi.json')).json();
    const routes = Object.entries(paths).flatMap(([path, methods]) => Object.keys(methods).map((m) => [m, path]));
    routes.push(['get', '/v1/openapi.json']);
    const open = [];
    for (const [method, path] of routes) {
      const url = BASE + path.replace('{id}', 'chat').replace(/{\w+}/, '1');
      if ((await handler(new Request(url, { method: method.toUpperCase() }))).status !== 401) open.push(path);
    }
    let app: Hono;
    handlerWithRoutes(runtime, { token: TOKEN }, (routed) => {
      app = routed;
    });
    const served = app.routes.filter(({ method, path }) => method !== 'ALL' && !/^\/(?:$|assets\/)/.test(path));
    expect(new Set(routes.map(([method, path]) => `${method.toUpperCase()} ${path}`))).toEqual(
      new Set(served.map(({ method, path }) => `${method} ${path.replace(/:(\w+)/g, '{$1}')}`)),
    );
    expect(open).toEqual(['/health']);
  });

  test('only the exact token, as a bearer token, will do', async () => {
    const { outcome, request } = await setUp();
    for (const Authorization of ['', 'Bearer', TOKEN, `Basic ${TOKEN}`, `Bearer ${TOKEN}x`, 'Bearer token']) {
      const path = `/v1/conversations?token=${TOKEN}`;
      expect(await outcome('GET', path, { headers: { Authorization } })).toBe('401 unauthorized');
    }
    const refused = await request('GET', '/v1/conversations', { headers: { Authorization: '' } });
    expect(refused.headers.get('WWW-Authenticate')).toBe('Bearer');
    expect(await outcome('GET', '/v1/conversations', { headers: { Authorization: `bearer ${TOKEN}` } })).toBe(200);
  });

  test('it answers only to its own host names and origins', async () => {
    const { outcome } = await setUp({ allowedHosts: ['Agent.Example', '127.0.0.1'] });
    const from = (base, Origin) => outcome('GET', '/v1/conversations', { base, headers: Origin && { Origin } });
    expect(await from('http://[::1]:1')).toBe(200);
    expect(await from(BASE, BASE)).toBe(200);
    expect(await from('http://agent.example', 'https://agent.example')).toBe(200);
    expect(await from(BASE, 'https://agent.example')).toBe(200);
    expect(await from('http://localhost.other.example')).toBe('403 forbidden_host');
    expect(await outcome('GET', '/', { base: 'http://other.example' })).toBe('403 forbidden_host');
    for (const origin of ['http://other.example', 'http://localhost:3000', 'http://127.0.0.1:3000', 'null']) {
      expect(await from(BASE, origin)).toBe('403 forbidden_origin');
    }
  });

  test('a body over the limit is refused, even one that never ends', async () => {
    const { outcome } = await setUp({ maxBodyBytes: 100 });
    const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(64)) });
    for (const body of [JSON.stringify({ text: 'x'.repeat(100) }), endless]) {
      expect(await outcome('POST', '/v1/conversations/chat/messages', { body })).toBe('413 limit_exceeded');
    }
  });

  test('the page may load only its own files, and everything else is sandboxed', async () => {
    const { request, outcome } = await setUp();
    const policyOf = async (path) => (await request('GET', path)).headers.get('Content-Security-Policy');
    expect(await policyOf('/')).toMatch(/^default-src 'none'; script-src 'self';.* trusted-types 'none'$/);
    expect(await policyOf('/v1/conversations')).toContain('sandbox');
    expect(await policyOf('/nowhere')).toContain('sandbox');
    expect(await outcome('GET', '/assets/..%2F..%2Findex.js')).toBe('404 not_found');
  });
});

describe('requests', () => {
  test('each bad one gets its status and code, and changes nothing', async () => {
    const { outcome, runtime } = await setUp();
    const cases = [
      ['GET', '/nobody', undefined, '404 not_found'],
      ['GET', '/nobody/boxes', undefined, '404 not_found'],
      ['GET', '/nobody/events', undefined, '404 not_found'],
      ['GET', '/nobody/export', undefined, '404 not_found'],
      ['DELETE', '/nobody', undefined, '404 not_found'],
      ['POST', '/nobody/messages', '{"text":"hi"}', '404 not_found'],
      ['POST', '/nobody/stop', undefined, '404 not_found'],
      ['GET', '/chat/attachments/1', undefined, '404 not_found'],
      ['POST', '/chat/calls/1/cancel', undefined, '404 not_found'],
      ['GET', '/chat/nowhere', undefined, '404 not_found'],
      ['GET', '/chat/messages', undefined, '405 method_not_allowed'],
      ['POST', '', '{}', '405 method_not_allowed'],
      ['PUT', '/caf%E9', undefined, '400 invalid_argument'],
      ['POST', '/chat/messages', Buffer.from('{"text":"café"}', 'latin1'), '400 invalid_argument'],
      ['POST', '/chat/fork', '{"id":".."}', '400 invalid_argument'],
      ['GET', '/chat/events?after=1', undefined, '400 invalid_argument'],
      ['PUT', '/a%0Ab', undefined, '400 invalid_argument'],
      ['GET', '?after=nonsense', undefined, '400 invalid_argument'],
      ['GET', '?limit=1001', undefined, '400 invalid_argument'],
      ['GET', '/chat/boxes?after=-1', undefined, '400 invalid_argument'],
      ['GET', '/chat/boxes?after=1e3', undefined, '400 invalid_argument'],
      ['POST', '/chat/messages', '{"text":', '400 invalid_argument'],
      ['POST', '/chat/messages', undefined, '400 invalid_argument'],
      ['POST', '/chat/messages', '{"text":" "}', '400 invalid_argument'],
      ['POST', '/chat/messages', '{"text":"hi","role":"system"}', '400 invalid_argument'],
      ['POST', '/chat/messages', '{"text":"","attachments":[{"name":"a","base64":"?"}]}', '400 invalid_argument'],
      ['POST', '/chat/messages', JSON.stringify({ text: 'x'.repeat(500_001) }), '413 limit_exceeded'],
      ['POST', '/chat/calls/1/approval', '{"approved":"false"}', '400 invalid_argument'],
      ['POST', '/chat/fork', '{"id":"copy","at":5}', '400 invalid_argument'],
      ['POST', '/chat/fork', '{"id":"chat"}', '409 already_exists'],
    ];
    for (const [method, path, body, expected] of cases) {
      expect(await outcome(method, `/v1/conversations${path}`, { body }), `${method} ${path}`).toBe(expected);
    }
    const form = { body: 'text=hi', headers: { 'Content-Type': 'application/x-www-form-urlencoded' } };
    expect(await outcome('POST', '/v1/conversations/chat/messages', form)).toBe('415 unsupported_media_type');
    expect(await runtime.list()).toMatchObject([{ id: 'chat', boxCount: 0 }]);
  });

  test.each(['a/b c?#', '100%', '%2F', 'é漢😀'])('the ID %j is created once, found and deleted', async (id) => {
    const { outcome, request } = await setUp();
    const path = `/v1/conversations/${encodeURIComponent(id)}`;
    expect([await outcome('PUT', path), await outcome('PUT', path)]).toEqual([201, 200]);
    expect(await (await request('GET', path)).json()).toMatchObject({ id });
    expect([await outcome('DELETE', path), await outcome('GET', path)]).toEqual([204, '404 not_found']);
  });

  test('lists and boxes come in pages, and a fork and an export hold the same boxes', async () => {
    const { request, runtime } = await setUp();
    await runtime.import('long', lines(['one', 'two', 'three'].map(message)));
    const get = async (path) => (await request('GET', `/v1/conversations${path}`)).json();
    const [first] = (await get('?limit=1')).conversations;
    const rest = (await get(`?after=${first.cursor}`)).conversations;
    expect([first, ...rest].map(({ id }) => id).sort()).toEqual(['chat', 'long']);
    expect(await get('/long/boxes?after=1&limit=1')).toEqual({ boxes: [{ id: 2, ...message('two') }] });

    await request('POST', '/v1/conversations/long/fork', { body: '\uFEFF{"id":"copy","at":2}\r\n' });
    const exported = await request('GET', '/v1/conversations/copy/export?full=false');
    expect(await exported.text()).toBe(`${lines(['one', 'two'].map(message))}\n`);
  });

  test('an attachment never comes back as markup, whatever its box claims', async () => {
    const { request, runtime } = await setUp();
    const markup = '<svg onload="alert(1)"/>';
    const files = [
      { kind: 'text', name: 'a"; b\'.html', mediaType: 'text/html', text: markup },
      { kind: 'image', name: 'b.svg', mediaType: 'image/svg+xml', base64: btoa(markup) },
    ];
    await runtime.import('files', lines(files.map(writeAttachment)));
    const [text, image] = await Promise.all(
      [1, 2].map((n) => request('GET', `/v1/conversations/files/attachments/${n}`)),
    );
    expect(Object.fromEntries(text.headers)).toMatchObject({
      'content-type': 'text/plain; charset=utf-8',
      'content-disposition': "attachment; filename*=UTF-8''a%22%3B%20b%27.html",
      'x-content-type-options': 'nosniff',
    });
    expect(image.headers.get('Content-Type')).toBe('application/octet-stream');
    expect([await text.text(), await image.text()]).toEqual([markup, markup]);
  });

  test('it works under a prefix of another app', async () => {
    const app = new Hono().all('/agent/*', mount((await setUp()).handler));
    const page = await (await app.request('/agent/')).text();
    const script = new URL(/src="(.+?)"/.exec(page)[1], 'http://localhost/agent/');
    expect((await app.request(script)).headers.get('Content-Type')).toMatch(/^text\/javascript/);
    const headers = { Authorization: `Bearer ${TOKEN}` };
    expect(await (await app.request('/agent/v1/conversations/chat', { headers })).json()).toMatchObject({ id: 'chat' });
  });
});

describe('operation', () => {
  test('a closed runtime fails the health check and takes no work', async () => {
    const { outcome, runtime } = await setUp();
    expect(await outcome('GET', '/health', { base: 'http://node.example' })).toBe(200);
    await runtime.close();
    expect(await outcome('GET', '/health')).toBe('503 store_failed');
    expect(await outcome('POST', '/v1/conversations/chat/messages', { body: '{"text":"hi"}' })).toBe('503 closed');
  });

  test("an unexpected error's text reaches neither the client nor the log, and nor does a URL", async () => {
    const { request, runtime, entries } = await setUp();
    vi.spyOn(runtime, 'list').mockRejectedValue(new TypeError('a secret\nand another secret'));
    const response = await request('GET', '/v1/conversations');
    await request('GET', `/${TOKEN}?token=${TOKEN}`);
    expect(entries).toMatchObject([
      { status: 500, code: 'internal', error: { name: 'TypeError', stack: expect.stringContaining('handler.test') } },
      { status: 404, code: 'not_found' },
    ]);
    expect(JSON.stringify(entries) + (await response.text())).not.toContain('secret');
  });
});
