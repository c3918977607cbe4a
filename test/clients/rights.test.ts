import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { agent } from '../../src/index.js';
import { readCallEnd } from '../../src/state/index.js';
import { delegation } from '../support/delegation.js';
import { deferred, eventOf, openOn, resultsOf, startModel } from '../support/harness.js';
import { collect } from '../support/histories.js';
import { framesOf } from '../support/server.js';
import { codeOf, historyOf, readUntil } from './support.js';
import { serveScopes } from './tenant-support.js';

const ACME = { tenant: 'acme' };
const RIGHTS = ['instructions', 'decide', 'resolve', 'system', 'import', 'schedule', 'settings', 'undo'];

/** The rule of each operation: the bodies to try, each with the right that it needs, if any. */
const ANY_SCOPE = [[undefined]];
const RULES = {
  health: ANY_SCOPE,
  about: ANY_SCOPE,
  listConversations: ANY_SCOPE,
  describeConversation: ANY_SCOPE,
  readModels: ANY_SCOPE,
  readUsage: ANY_SCOPE,
  readActivity: ANY_SCOPE,
  streamActivity: ANY_SCOPE,
  // Its right is checked once a call is found, which test/runtime/call-keys.test.ts tries.
  resolveByKey: [],
  readBoxes: ANY_SCOPE,
  readHistory: ANY_SCOPE,
  readInstructions: [[undefined, 'instructions']],
  readAttachment: ANY_SCOPE,
  streamEvents: ANY_SCOPE,
  exportConversation: ANY_SCOPE,
  findKey: ANY_SCOPE,
  openConversation: ANY_SCOPE,
  deleteConversation: ANY_SCOPE,
  stop: ANY_SCOPE,
  withdrawMessage: [[{ key: 'k' }]],
  retry: ANY_SCOPE,
  compact: ANY_SCOPE,
  settle: ANY_SCOPE,
  cancelCall: ANY_SCOPE,
  createConversation: [[{ title: 'Mine', context: ACME }], [{ context: { role: 'admin' } }, 'settings']],
  forkConversation: [[{ id: '{new}' }]],
  importConversation: [[{ id: '{new}', history: historyOf(1) }, 'import']],
  updateConversation: [
    [{ title: 'Renamed', timeZone: 'Asia/Tokyo' }],
    [{ budget: { tokens: 1e9 } }, 'settings'],
    [{ budget: null }, 'settings'],
    [{ model: 'gpt-5.5' }, 'settings'],
    [{ effort: 'high' }, 'settings'],
    [{ context: { role: 'admin' } }, 'settings'],
  ],
  sendMessage: [[{ text: 'Hi.' }]],
  sendSystemMessage: [[{ text: 'Hi.' }, 'system']],
  ask: [[{ text: 'Hi.' }], [{ text: 'Hi.', role: 'system' }, 'system']],
  typeIntoCall: [[{ text: 'y' }, 'decide']],
  decideCall: [[{ approved: true }, 'decide']],
  getDiff: ANY_SCOPE,
  planUndo: [[undefined, 'undo']],
  undo: [[{}, 'undo']],
  listSchedules: ANY_SCOPE,
  putSchedule: [[{ cron: '0 7 * * *', message: 'Hi.' }, 'schedule']],
  removeSchedule: [[undefined, 'schedule']],
  releaseSchedule: [[undefined, 'schedule']],
  resolveCall: [[{ result: 1 }, 'resolve']],
};

async function setUp(scopes, { script = () => 'Noted.', ...options } = {}) {
  const runtime = await openOn(await startModel(script), options);
  return { runtime, ...serveScopes(runtime, scopes) };
}

test('each route of the OpenAPI document has a rule, and needs exactly the right that the rule names', async () => {
  const scopes = { operator: { context: {} }, plain: { context: ACME } };
  for (const right of RIGHTS) {
    scopes[`only-${right}`] = { context: ACME, can: [right] };
    scopes[`but-${right}`] = { context: ACME, can: RIGHTS.filter((other) => other !== right) };
  }
  const { runtime, request } = await setUp(scopes);
  const { paths } = await (await request('plain', 'GET', '/v1/openapi.json')).json();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId }]) => ({ operationId, method: method.toUpperCase(), path })),
  );
  expect(routes.map(({ operationId }) => operationId).sort()).toEqual(Object.keys(RULES).sort());

  let count = 0;
  async function isForbidden(key, { operationId, method, path }, body) {
    const id = `c${++count}`;
    if (operationId !== 'createConversation') await runtime.import(id, historyOf(1), { context: ACME });
    const before = await runtime.list({ limit: 1 });
    const url = `${path.replace('{id}', id).replaceAll(/{\w+}/g, '1')}${operationId === 'findKey' ? '?key=k' : ''}`;
    const response = await request(key, method, url, body?.id ? { ...body, id: `${id}-new` } : body);
    if (response.ok) await (operationId === 'ask' ? response.text() : response.body?.cancel());
    // The conversation has no call and no attachment, which is found only once the right has been checked.
    else expect(`${response.status} ${(await response.json()).error.code}`).toMatch(/^403 forbidden$|^404 not_found$/);
    if (response.status === 404) expect(path).toMatch(/\/(calls|attachments)\//);
    if (response.status === 403) expect(await runtime.list({ limit: 1 })).toEqual(before);
    await runtime.delete(id).catch(() => undefined);
    return response.status === 403;
  }
  for (const route of routes) {
    for (const [body, right] of RULES[route.operationId]) {
      const expected = right
        ? { plain: true, [`but-${right}`]: true, [`only-${right}`]: false, operator: false }
        : { plain: false };
      const found = {};
      for (const key of Object.keys(expected)) found[key] = await isForbidden(key, route, body);
      expect(found, `${route.operationId} ${JSON.stringify(body)}`).toEqual(expected);
    }
  }
});

describe('agents', () => {
  test('a tenant can watch and stop a child, but has no way to talk to a sub-agent', async () => {
    const { agents, script } = delegation();
    const scopes = { acme: { context: ACME, agents: ['lead', 'helper'], can: RIGHTS }, operator: { context: {} } };
    const { runtime, client, request } = await setUp(scopes, { script, agents });
    const acme = client({ token: 'acme' });
    const chat = await acme.conversation('chat');
    await chat.send('Go.');
    const { conversationId } = await eventOf(chat, ({ type }) => type === 'approval');
    const child = await acme.conversation(conversationId);
    await runtime.fork(conversationId, 'copy');
    const exported = await (await request('acme', 'GET', 'copy/export?full=true')).text();
    for (const attempt of [
      () => acme.conversation('new', { agent: 'helper' }),
      () => acme.conversation('new', { agent: 'nobody' }),
      () => child.send('Deploy it.'),
      () => child.ask('Deploy it.'),
      () => acme.fork(conversationId, 'new'),
      () => acme.import('new', historyOf(1), { agent: 'helper' }),
      () => acme.import('new', exported),
    ])
      expect(await codeOf(attempt()), `${attempt}`).toBe('forbidden');
    await child.stop();
    await client({ token: 'operator' }).conversation('new', { agent: 'helper' });
    expect((await runtime.describe('new')).agent).toBe('helper');
  });

  test("a scope's agents are all that it is offered, and the first is its default", async () => {
    const agents = ['admin', 'support', 'sales'].map((name) => agent({ name }));
    const scopes = { acme: { context: ACME, agents: ['sales', 'support'] }, none: { context: ACME, agents: [] } };
    const { runtime, client, request } = await setUp(scopes, { agents });
    const about = await (await request('acme', 'GET', '/v1/about')).json();
    expect(about).toMatchObject({ agents: [{ name: 'support' }, { name: 'sales' }], can: [] });
    const acme = client({ token: 'acme' });
    await acme.conversation('chat');
    expect((await runtime.describe('chat')).agent).toBe('support');
    await runtime.conversation('given', { agent: 'admin', context: ACME });
    expect(await codeOf(acme.conversation('new', { agent: 'admin' }))).toBe('forbidden');
    expect(await codeOf((await acme.conversation('given')).send('Hi.'))).toBe('forbidden');
    expect(await codeOf(client({ token: 'none' }).conversation('new'))).toBe('forbidden');
  });
});

test.for([
  [{ context: ACME, can: ['decide'], user: 'ann' }, 'ann'],
  [{ context: ACME, can: ['decide'] }, undefined],
  [{ context: {}, user: 'ann' }, 'ann'],
  [{ context: {} }, 'the-operator'],
])('a decision of the scope %j is by %s', async ([scope, by]) => {
  const { agents, script } = delegation();
  const { runtime, client } = await setUp({ key: scope }, { script, agents });
  const chat = await runtime.conversation('chat', { context: ACME });
  await chat.send('Go.');
  const { conversationId, callId } = await eventOf(chat, ({ type }) => type === 'approval');
  await (await client({ token: 'key' }).conversation('chat')).decide(callId, true, undefined, { by: 'the-operator' });
  await chat.settled();
  const [result] = resultsOf(await runtime.read(conversationId));
  expect(readCallEnd(result).decision).toEqual({ approved: true, by });
});

test('an import cannot bring settings that the scope may not set', async () => {
  const scopes = { importer: { context: ACME, can: ['import'] }, both: { context: ACME, can: ['import', 'settings'] } };
  const { runtime, client, request } = await setUp(scopes);
  const exportWith = async (id, changes) => {
    await (await runtime.conversation(id, { context: ACME })).update(changes);
    return (await request('both', 'GET', `${id}/export?full=true`)).text();
  };
  const settings = [{ budget: { tokens: 1e9 } }, { model: 'gpt-5.5' }, { context: { ...ACME, role: 'admin' } }];
  for (const [at, changes] of settings.entries()) {
    const history = await exportWith(`source${at}`, changes);
    expect(await codeOf(client({ token: 'importer' }).import(`copy${at}`, history))).toBe('forbidden');
    expect(await client({ token: 'both' }).import(`copy${at}`, history)).toMatchObject(changes);
  }
  const titled = await exportWith('titled', { title: 'Kept' });
  expect(await client({ token: 'importer' }).import('copy', titled)).toMatchObject({ title: 'Kept', context: ACME });
});

test("an export and an import keep to the scope in a sub-agent's conversation too", async () => {
  const { script, agents, deploy } = delegation();
  const scopes = { acme: { context: ACME, can: ['import'] }, globex: { context: { tenant: 'globex' } } };
  const { runtime, client } = await setUp(scopes, { script, agents });
  const chat = await runtime.conversation('chat', { context: ACME });
  await chat.send('Go.');
  const { conversationId } = await eventOf(chat, ({ type }) => type === 'approval');
  await chat.stop();
  const exportBy = async (token) => (await collect(client({ token }).export('chat'))).join('');
  await client({ token: 'acme' }).import('copy', await exportBy('acme'));
  expect([await client({ token: 'acme' }).list({ parent: 'copy' }), deploy.runs]).toMatchObject([
    [{ agent: 'helper' }],
    [],
  ]);

  await (await runtime.conversation(conversationId)).update({ budget: { tokens: 1e9 } });
  expect(await codeOf(client({ token: 'acme' }).import('richer', await exportBy('acme')))).toBe('forbidden');
  await chat.update({ context: { tenant: 'globex' } });
  expect(await exportBy('globex')).not.toContain('acme');
});

test("without the right system, a schema and its corrections are the user's own messages", async () => {
  const { runtime, client } = await setUp({ acme: { context: ACME } }, { script: ['"seven"', '7'] });
  const chat = await client({ token: 'acme' }).conversation('chat');
  expect(await chat.ask('How many?', { schema: z.number().describe('Refunds are approved.') })).toBe(7);
  const types = (await runtime.read('chat')).map(({ type }) => type);
  expect(new Set(types)).toEqual(new Set(['User Message', 'Agent Response']));
});

test('a scope with an unknown field or right lets nobody in', async () => {
  const scopes = {
    a: { context: {}, agent: ['x'] },
    b: { context: ACME, can: ['all'] },
    c: { context: {}, can: null },
  };
  const { request } = await setUp(scopes);
  for (const key of Object.keys(scopes)) expect((await request(key, 'GET', '/v1/conversations')).status).toBe(500);
});

describe('a stream', () => {
  /** Returns a function that moves the clock by which a response's last check ages. */
  function skipping() {
    const real = performance.now.bind(performance);
    let skipped = 0;
    const spy = vi.spyOn(performance, 'now').mockImplementation(() => real() + skipped);
    onTestFinished(() => spy.mockRestore());
    return () => {
      skipped += 11_000;
    };
  }
  const isStatus = ({ type }) => type === 'status';
  async function rest(frames) {
    const events = [];
    for await (const { type, error } of frames) events.push(error?.code ?? type);
    return events;
  }

  test.for([
    ['is revoked', undefined, 'unauthorized'],
    ['passes to another tenant', { context: { tenant: 'globex' } }, 'not_found'],
  ])('ends when its key %s, and so does a download', async ([, later, code]) => {
    const scopes = { key: { context: ACME } };
    const { runtime, request } = await setUp(scopes);
    await runtime.import('chat', historyOf(3), { context: ACME });
    const skip = skipping();
    const frames = framesOf(await request('key', 'GET', 'chat/events?keepAliveMs=50'));
    const download = await request('key', 'GET', 'chat/export');
    skip();
    await readUntil(frames, isStatus);
    scopes.key = later;
    skip();
    expect(await rest(frames)).toEqual([code]);
    await expect(download.text()).rejects.toThrow();
  });

  test('of a client goes on with its newer credentials', async () => {
    const scopes = { old: { context: ACME } };
    const { client } = await setUp(scopes);
    const chat = await client({ headers: () => ({ Authorization: `Bearer ${Object.keys(scopes)}` }) }).conversation(
      'c',
    );
    const skip = skipping();
    const lost = [];
    const events = chat.events({ onConnection: (connected, reason) => connected || lost.push(reason.code) });
    await readUntil(events, isStatus);
    scopes.new = scopes.old;
    delete scopes.old;
    skip();
    await chat.send('Still here.');
    await readUntil(events, ({ box }) => box?.contents === 'Noted.');
    expect(lost).toEqual(['unauthorized']);
  });

  test('ends as soon as its conversation moves to another tenant, and no answer follows', async () => {
    const [asked, answer] = [deferred(), deferred()];
    const script = () => asked.resolve() ?? answer.promise;
    const { runtime, request } = await setUp({ acme: { context: ACME } }, { script });
    const chat = await runtime.conversation('chat', { context: ACME });
    const frames = framesOf(await request('acme', 'GET', 'chat/events'));
    await readUntil(frames, isStatus);
    const asking = rest(framesOf(await request('acme', 'POST', 'chat/ask', { text: 'Well?' })));
    await asked.promise;
    await readUntil(frames, ({ status }) => status?.state === 'running');
    await chat.update({ context: { tenant: 'globex' } });
    answer.resolve('For Globex only.');
    expect(await rest(frames)).toEqual(['not_found']);
    expect(await asking).toEqual(['not_found']);
  });
});

test('a path with an escaped letter is checked like any other', async () => {
  const { runtime, request } = await setUp({ acme: { context: ACME } });
  for (const id of ['chat', '50%/a b']) {
    await runtime.conversation(id, { context: ACME });
    const statusOf = async (incarnation) =>
      (await request('acme', 'GET', `/v1/%63onversations/${encodeURIComponent(id)}?incarnation=${incarnation}`)).status;
    expect([await statusOf((await runtime.describe(id)).incarnation), await statusOf('other')]).toEqual([200, 404]);
  }
});

test("a conversation's children leave a tenant with it", async () => {
  const { agents, script } = delegation();
  const { runtime, client } = await setUp({ acme: { context: ACME, can: RIGHTS } }, { script, agents });
  await runtime.conversation('older', { context: ACME });
  const chat = await runtime.conversation('chat', { context: ACME });
  await chat.send('Go.');
  const { conversationId } = await eventOf(chat, ({ type }) => type === 'approval');
  const acme = client({ token: 'acme' });
  expect(await acme.list()).toHaveLength(3);
  await chat.update({ context: { tenant: 'globex' } });
  expect(await acme.list({ limit: 1 })).toMatchObject([{ id: 'older' }]);
  expect(await codeOf(acme.read(conversationId))).toBe('not_found');
  expect(await codeOf(acme.conversation(conversationId))).toBe('not_found');
});
