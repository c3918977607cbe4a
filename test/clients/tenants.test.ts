import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { MeanwhileError, tool } from '../../src/index.js';
import { limitedTo } from '../../src/server/access/limited-runtime.js';
import { createHandler } from '../../src/server/index.js';
import { call } from '../../src/testing/index.js';
import { delegation } from '../support/delegation.js';
import { deferred, eventOf, openOn, startModel } from '../support/harness.js';

const ACME = { tenant: 'acme' };
const RIVAL = { tenant: 'rival' };
const BASE = 'http://localhost:6326';
const APP = 'https://app.example';
const HISTORY = `${JSON.stringify({ id: 1, type: 'User Message', contents: 'secret', hiddenType: '', hiddenContents: '' })}\n`;

function byCookie(request) {
  const [, tenant] = /^session=(\w+)$/.exec(request.headers.get('Cookie') ?? '') ?? [];
  return tenant && { context: { tenant }, can: ['decide', 'resolve', 'import', 'settings'] };
}

/** `ours` belongs to acme, who sends the requests unless a test says otherwise, and `theirs` to a rival. */
async function setUp(options = {}, { script = [], ...openOptions } = {}) {
  const runtime = await openOn(await startModel(script), openOptions);
  await runtime.import('ours', HISTORY, { context: { ...ACME, plan: 'pro' } });
  await runtime.import('theirs', HISTORY, { context: RIVAL });
  const entries = [];
  const log = (fields) => entries.push(fields);
  const handler = createHandler(runtime, { authorize: byCookie, logger: { info: log, warn: log }, ...options });
  const request = (method, path, body?, headers = {}) =>
    handler(
      new Request(new URL(path, `${BASE}/v1/conversations/`), {
        method,
        body: body && JSON.stringify(body),
        headers: { Cookie: 'session=acme', 'Content-Type': 'application/json', ...headers },
      }),
    );
  const outcome = async (...args) => {
    const response = await request(...args);
    return response.ok ? response.status : `${response.status} ${(await response.json()).error.code}`;
  };
  const listed = async (filter = {}) => {
    const response = await request('GET', `/v1/conversations?${new URLSearchParams(filter)}`);
    return (await response.json()).conversations.map(({ id }) => id);
  };
  const { paths } = await (
    await createHandler(runtime, { token: 't' })(
      new Request(`${BASE}/v1/openapi.json`, { headers: { Authorization: 'Bearer t' } }),
    )
  ).json();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => [method.toUpperCase(), path]),
  );
  return { runtime, request, outcome, listed, routes, entries };
}

const pathOf = (pattern, id) => pattern.replace('{id}', id).replaceAll(/{\w+}/g, '1');

describe('a scope', () => {
  test("every route needs credentials, and answers 404 for another tenant's conversation or nobody's", async () => {
    const { runtime, request, outcome, routes } = await setUp();
    await runtime.import('nobody/s 100%', HISTORY);
    const before = await runtime.list();
    const others = routes.filter(([, path]) => !path.startsWith('/v1/conversations/{id}'));
    // A route outside a conversation needs a test of its own.
    expect(others).toEqual([
      ['GET', '/health'],
      ['POST', '/v1/results'],
      ['GET', '/v1/about'],
      ['GET', '/v1/conversations'],
      ['POST', '/v1/imports'],
      ['GET', '/v1/activity'],
      ['GET', '/v1/activity/events'],
      ['GET', '/v1/usage'],
      ['GET', '/v1/schedules'],
      ['PUT', '/v1/schedules/{scheduleId}'],
      ['DELETE', '/v1/schedules/{scheduleId}'],
      ['POST', '/v1/schedules/{scheduleId}/release'],
    ]);
    expect(routes.length).toBeGreaterThanOrEqual(18);
    for (const [method, path] of routes.filter(([, path]) => path !== '/health')) {
      expect(await outcome(method, pathOf(path, 'ours'), undefined, { Cookie: '' }), path).toBe('401 unauthorized');
      if (!path.includes('{id}')) continue;
      expect(await outcome(method, pathOf(path, '%74heirs')), path).toBe('404 not_found');
      for (const id of ['theirs', 'nobody/s 100%']) {
        const response = await request(method, pathOf(path, encodeURIComponent(id)));
        const error = { code: 'not_found', message: `There is no conversation "${id}".` };
        expect([response.status, await response.json()], `${method} ${path}`).toEqual([404, { error }]);
      }
    }
    expect(await runtime.list()).toEqual(before);
    expect(await (await request('GET', 'ours/export?full=false')).text()).toBe(HISTORY);
    expect(await outcome('GET', 'theirs', undefined, { Cookie: 'session=rival' })).toBe(200);
  });

  test('the runtime that routes get refuses by itself too, in every method', async () => {
    const { runtime } = await setUp();
    const {
      list,
      export: exported,
      usage: _namesNoConversation,
      activity: _coversAll,
      activityPage: _coversAllToo,
      ...methods
    } = limitedTo(runtime, ({ id }) => id !== 'theirs');
    const uses = Object.entries(methods).map(
      ([name, method]) =>
        () =>
          method('theirs', { fork: 'copy', import: '' }[name]),
    );
    for (const use of [...uses, () => list({ parent: 'theirs' }), () => exported('theirs').next()]) {
      await expect(use()).rejects.toMatchObject({ code: 'not_found' });
    }
    expect(await runtime.list()).toHaveLength(2);
  });

  test('every tenant is told the same agents and limits, its rights, and nothing else', async () => {
    const { request } = await setUp();
    const about = async (headers) => (await request('GET', '/v1/about', undefined, headers)).json();
    expect(Object.keys(await about())).toEqual(['agents', 'can', 'limits']);
    expect(await about({ Cookie: 'session=rival' })).toEqual(await about());
  });

  test('a filter narrows a list and never widens it', async () => {
    const { listed, outcome } = await setUp();
    for (const filter of [{}, { context: '{}' }, { context: '{"plan":"pro"}' }, { query: 'secret' }, { limit: 1 }]) {
      expect(await listed(filter)).toEqual(['ours']);
    }
    for (const context of ['{"tenant":"rival"}', '{"tenant":null}', '{"plan":"free"}']) {
      expect(await listed({ context })).toEqual([]);
    }
    for (const parent of ['theirs', 'missing']) {
      expect(await outcome('GET', `/v1/conversations?parent=${parent}`)).toBe('404 not_found');
    }
  });

  test('new conversations and forks get it, and nothing changes or drops it', async () => {
    const { runtime, outcome } = await setUp();
    const contextOf = async (id) => (await runtime.describe(id)).context;
    expect([await outcome('PUT', 'bare'), await outcome('PUT', 'bare')]).toEqual([201, 200]);
    expect(await contextOf('bare')).toEqual(ACME);
    expect(await outcome('PUT', 'new', { context: { a: 1 } })).toBe(201);
    expect(await contextOf('new')).toEqual({ ...ACME, a: 1 });
    expect(await outcome('POST', 'ours/fork', { id: 'copy' })).toBe(201);
    expect(await contextOf('copy')).toEqual({ ...ACME, plan: 'pro' });
    expect(await outcome('POST', 'ours/fork', { id: 'copy' })).toBe('409 already_exists');
    expect(await outcome('POST', 'ours/fork', { id: 'theirs' })).toBe('404 not_found');

    for (const context of [RIVAL, { tenant: null }, { tenant: ['acme'] }]) {
      expect(await outcome('PUT', 'planted', { context })).toBe('400 invalid_argument');
      expect(await outcome('PATCH', 'ours', { context })).toBe('400 invalid_argument');
    }
    expect(await outcome('PATCH', 'ours', { title: 'Kept' })).toBe(200);
    expect(await contextOf('ours')).toEqual({ ...ACME, plan: 'pro' });
    expect(await outcome('PATCH', 'ours', { context: {} })).toBe(200);
    expect(await contextOf('ours')).toEqual(ACME);
    expect((await runtime.list({ context: RIVAL })).map(({ id }) => id)).toEqual(['theirs']);
  });

  test("an import moves into it, and keeps the rest of the export's context", async () => {
    const { runtime, request, outcome } = await setUp();
    const imported = (body) => outcome('POST', '/v1/imports', body, { Cookie: 'session=rival' });
    const history = await (await request('GET', 'ours/export?full=true')).text();
    expect(await imported({ id: 'moved', history })).toBe(201);
    expect(await runtime.describe('moved')).toMatchObject({ context: { ...RIVAL, plan: 'pro' }, boxCount: 1 });
    expect(await imported({ id: 'plain', history: HISTORY, context: { a: 1 } })).toBe(201);
    expect((await runtime.describe('plain')).context).toEqual({ ...RIVAL, a: 1 });
    expect(await imported({ id: 'planted', history, context: ACME })).toBe('400 invalid_argument');
    expect(await imported({ id: 'ours', history })).toBe('404 not_found');
    const damaged = await request('POST', '/v1/imports', { id: 'bad', history: `\n${HISTORY}{` });
    expect((await damaged.json()).error.message).toMatch(/^Line 3 /);
  });

  test('of two tenants who create one ID at once, one gets it and the other a 404', async () => {
    const { outcome } = await setUp();
    for (const [id, body] of [['bare'], ['titled', { title: 'Mine' }]]) {
      const racing = ['acme', 'rival'].map((tenant) => outcome('PUT', id, body, { Cookie: `session=${tenant}` }));
      expect((await Promise.all(racing)).sort()).toEqual([201, '404 not_found']);
    }
  });

  test("a child is its parent's tenant's, and cannot be reached through another parent", async () => {
    const { agents, script, deploy } = delegation();
    const { runtime, outcome, listed } = await setUp({}, { script, agents });
    const chat = await runtime.conversation('theirs');
    await chat.send('Go.');
    const { conversationId, callId } = await eventOf(chat, ({ type }) => type === 'approval');
    const approval = `calls/${callId.split('/').at(-1)}/approval`;
    for (const id of ['ours', 'theirs', conversationId]) {
      expect(await outcome('POST', `${id}/${approval}`, { approved: true, conversationId })).toBe('404 not_found');
    }
    expect(await listed()).toEqual(['ours']);
    expect(deploy.runs).toEqual([]);
    const asOwner = { Cookie: 'session=rival' };
    expect(await outcome('POST', `theirs/${approval}`, { approved: true, conversationId }, asOwner)).toBe(200);
    expect((await deploy.started).context).toEqual(RIVAL);
  });

  test("a call's token ends its own call without asking authorize, and does nothing else", async () => {
    const issued = deferred();
    const run = async (_input, { defer }) => issued.resolve((await defer()).token);
    const tools = [tool({ name: 'ci', description: 'Runs CI.', input: z.object({}), run })];
    const authorize = (request) => (request.headers.has('Authorization') ? JSON.parse('not a JWT') : byCookie(request));
    const { runtime, request, outcome } = await setUp({ authorize }, { script: [call('ci'), 'Passed.'], tools });
    await (await runtime.conversation('theirs')).send('Go.');
    const headers = { Cookie: '', Authorization: `Bearer ${await issued.promise}` };
    expect(await outcome('POST', 'theirs/calls/1/result', { result: 'forged' })).toBe('404 not_found');
    expect(await outcome('GET', 'theirs', undefined, headers)).toBe('500 internal');
    expect(await outcome('POST', 'ours/calls/1/result', { result: 'ok' }, headers)).toBe('500 internal');
    const response = await request('POST', 'theirs/calls/1/result', { result: 'ok' }, headers);
    expect(await response.json()).toEqual({ resolved: true });
  });
});

describe('authorize', () => {
  test('a failure or an unusable scope lets nobody in, and leaks nothing', async () => {
    let answer = () => {};
    const { request, outcome, entries } = await setUp({ authorize: async (given) => answer(given) });
    for (const error of [new Error('hunter2'), new MeanwhileError('not_found', 'hunter2'), 'hunter2']) {
      answer = () => Promise.reject(error);
      const response = await request('GET', 'ours');
      expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining('hunter2')]);
    }
    expect(entries[0].error.stack).toContain('tenants.test.ts');
    expect(JSON.stringify(entries)).not.toContain('hunter2');
    const contexts = [
      undefined,
      'acme',
      [],
      new Map(),
      { tenant: undefined },
      { tenant: null },
      { tenant: Number.NaN },
    ];
    for (const verdict of [true, ACME, ...contexts.map((context) => ({ context }))]) {
      answer = () => verdict;
      expect(await outcome('GET', '/v1/conversations')).toBe('500 internal');
    }
    answer = async (given) => (await given.text()) === '' && { context: {} };
    expect(await outcome('PATCH', 'theirs', { title: 'An empty scope holds everything' })).toBe(200);
  });

  test('options that are ambiguous or too wide are refused', async () => {
    const { runtime } = await setUp();
    const wide = ['*', 'null', 'https://*.example', 'app.example', `${APP}/chat`];
    const cases = [{}, { token: 't', authorize: byCookie }, { authorize: true }];
    for (const options of [...cases, ...wide.map((origin) => ({ token: 't', cors: [origin] }))]) {
      expect(() => createHandler(runtime, options)).toThrow(/^Invalid server options/);
    }
  });
});

describe('other origins', () => {
  const corsOf = ({ headers }) =>
    Object.fromEntries([...headers].filter(([name]) => name.startsWith('access-control')));
  const preflight = (Origin) => ({
    Origin,
    Cookie: '',
    'Access-Control-Request-Method': 'PATCH',
    'Access-Control-Request-Headers': 'authorization,idempotency-key',
  });

  test('a listed page passes its preflight, and can read answers, streams and refusals', async () => {
    const { request } = await setUp({ cors: ['https://App.example:443/'] });
    const allowed = { 'access-control-allow-origin': APP, 'access-control-allow-credentials': 'true' };
    const asked = await request('OPTIONS', 'ours', undefined, preflight(APP));
    expect(asked.status).toBe(204);
    expect(corsOf(asked)).toMatchObject({
      ...allowed,
      'access-control-allow-methods': expect.stringContaining('PATCH'),
      'access-control-allow-headers': 'authorization,idempotency-key',
    });
    for (const [path, status, Cookie = 'session=acme'] of [
      ['ours/events', 200],
      ['theirs', 404],
      ['ours', 401, ''],
      ['http://rebound.example/v1/conversations', 403],
    ]) {
      const response = await request('GET', path, undefined, { Origin: APP, 'Sec-Fetch-Site': 'cross-site', Cookie });
      expect([response.status, corsOf(response), response.headers.get('Vary')]).toMatchObject([
        status,
        allowed,
        'Origin',
      ]);
      await response.body.cancel();
    }
  });

  test('with a token, a listed page is not invited to send cookies', async () => {
    const { request } = await setUp({ authorize: undefined, token: 't', cors: [APP] });
    const response = await request('GET', 'theirs', undefined, { Origin: APP, Authorization: 'Bearer t' });
    expect([response.status, corsOf(response)['access-control-allow-origin']]).toEqual([200, APP]);
    expect(corsOf(response)).not.toHaveProperty('access-control-allow-credentials');
  });

  test("no other page can use a user's cookie", async () => {
    const { request, outcome } = await setUp({ cors: [APP], allowedHosts: ['agent.example'] });
    const refused = await request('OPTIONS', 'ours', undefined, preflight('https://other.example'));
    expect([refused.status, corsOf(refused)]).toEqual([403, {}]);
    const origins = ['https://other.example', 'null', `${APP}:8443`, 'http://app.example', 'http://agent.example:8080'];
    for (const headers of [
      ...origins.map((Origin) => ({ Origin })),
      { Origin: 'http://agent.example', 'Sec-Fetch-Site': 'cross-site' },
      { 'Sec-Fetch-Site': 'same-site' },
    ]) {
      expect(await outcome('POST', 'ours/stop', undefined, headers)).toBe('403 forbidden_origin');
      expect(await outcome('GET', 'ours/export', undefined, headers)).toBe('403 forbidden_origin');
    }
    for (const headers of [{ Origin: BASE }, { Origin: 'https://agent.example', 'Sec-Fetch-Site': 'same-origin' }]) {
      expect(await outcome('POST', 'ours/stop', undefined, headers)).toBe(204);
    }
    expect(await outcome('GET', '/', undefined, { 'Sec-Fetch-Site': 'cross-site' })).toBe(200);
  });
});
