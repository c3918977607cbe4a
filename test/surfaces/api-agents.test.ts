import { expect, test } from 'vitest';
import { agent } from '../../src/index.js';
import { readCallEnd } from '../../src/state/index.js';
import { call } from '../../src/testing/index.js';
import { ConversationView } from '../../src/view/index.js';
import { delegation } from '../support/delegation.js';
import { eventOf, heldTool, openOn, resultsOf, setUp, startModel, stateOf } from '../support/harness.js';
import { framesOf, serveRuntime } from '../support/server.js';

async function serveAgents(script = []) {
  const agents = [agent({ name: 'lead' }), agent({ name: 'reviewer' })];
  const runtime = await openOn(await startModel(script), { agents });
  return { runtime, ...(await serveRuntime(runtime)) };
}

const contextFilter = (context) => `?context=${encodeURIComponent(JSON.stringify(context))}`;

test('a conversation is created with an agent, a context and a title, which a second PUT leaves alone', async () => {
  const { api } = await serveAgents();
  const settings = { agent: 'reviewer', context: { tenant: 'acme' }, title: 'PR 7' };
  expect(await api('PUT', '/pr', settings)).toMatchObject({ status: 201, body: settings });
  for (const again of [undefined, {}, { agent: 'reviewer', context: {}, title: 'Other' }]) {
    expect(await api('PUT', '/pr', again)).toMatchObject({ status: 200, body: settings });
  }
  const form = { 'Content-Type': 'application/x-www-form-urlencoded' };
  expect(await api('PUT', '/plain', '', form)).toMatchObject({ status: 201, body: { agent: 'lead', context: {} } });
});

test('PATCH changes only the fields that it names, and null restores the setting of the agent', async () => {
  const { api } = await serveAgents();
  await api('PUT', '/pr', { context: { a: 1 }, title: 'PR 7' });
  const changes = { context: { b: 2 }, model: 'other', effort: 'low', budget: { tokens: 500 } };
  expect(await api('PATCH', '/pr', changes)).toMatchObject({ status: 200, body: { title: 'PR 7', ...changes } });
  const { body } = await api('PATCH', '/pr', { title: 'PR 8', model: null, budget: null });
  expect([body.title, body.context, body.model, body.effort, body.budget]).toEqual([
    'PR 8',
    { b: 2 },
    undefined,
    'low',
    undefined,
  ]);
});

test('the list is filtered and searched', async () => {
  const { api, runtime } = await serveAgents(['Seen.']);
  await api('PUT', '/a', { context: { tenant: 'acme', pr: 7 }, title: 'Flaky build' });
  await api('PUT', '/b', { agent: 'reviewer', context: { tenant: 'b&é', pr: '7' } });
  await (await runtime.conversation('b')).ask('The parser is slow.');
  const ids = async (query) => (await api('GET', query)).body.conversations.map(({ id }) => id).sort();
  expect(await ids('?agent=reviewer')).toEqual(['b']);
  expect(await ids(contextFilter({ pr: 7 }))).toEqual(['a']);
  expect(await ids(contextFilter({ tenant: 'b&é' }))).toEqual(['b']);
  expect(await ids('?query=flaky')).toEqual(['a']);
  expect(await ids('?query=parser&agent=reviewer')).toEqual(['b']);
  expect(await ids('?state=quiet')).toEqual(['a', 'b']);
  expect(await ids('?state=needsApproval')).toEqual([]);
});

test('each bad input gets its status and code, and changes nothing', async () => {
  const { api, runtime } = await serveAgents();
  await api('PUT', '/pr');
  const before = await runtime.list();
  const huge = { context: { text: 'x'.repeat(20_000) } };
  const cases = [
    ['PUT', '/new', { agent: 'nobody' }, '422 unknown_agent'],
    ['PUT', '/new', { agnet: 'lead' }, '400 invalid_argument'],
    ['PUT', '/new', { context: [] }, '400 invalid_argument'],
    ['PUT', '/new', huge, '413 limit_exceeded'],
    ['PUT', '/pr', { agent: 'reviewer' }, '400 invalid_argument'],
    ['PATCH', '/pr', { agent: 'reviewer' }, '400 invalid_argument'],
    ['PATCH', '/pr', { budget: { tokens: 5, dollars: 1 } }, '400 invalid_argument'],
    ['PATCH', '/pr', { title: 'New', budget: { tokens: -1 } }, '400 invalid_argument'],
    ['PATCH', '/pr', { title: 'New', ...huge }, '413 limit_exceeded'],
    ['PATCH', '/new', { title: 'New' }, '404 not_found'],
    ['POST', '/pr/stop', { call: false }, '400 invalid_argument'],
    ['GET', '?tenant=acme', undefined, '400 invalid_argument'],
    ['GET', '?state=busy', undefined, '400 invalid_argument'],
    ['GET', '?agent=lead&agent=reviewer', undefined, '400 invalid_argument'],
    ['GET', '?context=acme', undefined, '400 invalid_argument'],
    ['GET', '?context=null', undefined, '400 invalid_argument'],
    ['GET', '/pr/events?changes=yes', undefined, '400 invalid_argument'],
    ['GET', '/pr/export?full=1', undefined, '400 invalid_argument'],
  ];
  for (const [method, path, sent, expected] of cases) {
    const { status, body } = await api(method, path, sent);
    expect(`${status} ${body?.error?.code}`, `${method} ${path}`).toBe(expected);
  }
  expect(await runtime.list()).toEqual(before);
});

test('a full export brings the agent, the context and the title through an import', async () => {
  const { api, request, runtime } = await serveAgents();
  const settings = { agent: 'reviewer', context: { tenant: 'acme' }, title: 'PR 7' };
  await api('PUT', '/pr', settings);
  const exported = async (query) => (await request('GET', `/pr/export${query}`)).text();
  expect(await runtime.import('copy', await exported(''))).toMatchObject(settings);
  expect(await exported('?full=false')).toBe('');
});

test('stop with calls: false leaves the calls open, and a stream of changes gives the same status', async () => {
  const job = heldTool('job');
  const { runtime, chat } = await setUp(({ message }) => (message ? call('job') : undefined), { tools: [job.tool] });
  const { api, request } = await serveRuntime(runtime);
  const view = new ConversationView();
  const frames = framesOf(await request('GET', '/chat/events?changes=true'));
  const types = [];
  const followUntil = async (state) => {
    while (view.status?.state !== state) {
      const { value } = await frames.next();
      types.push(value.type);
      view.apply(value);
    }
  };
  await followUntil('quiet');
  await chat.send('Go.');
  await followUntil('waiting');
  const { signal } = await job.started;
  expect((await api('POST', '/chat/stop', { calls: false })).status).toBe(204);
  expect([signal.aborted, (await api('GET', '/chat')).body.status.calls]).toEqual([false, view.status.calls]);
  expect((await api('POST', '/chat/stop', '{"calls":false}', { 'Content-Type': 'text/plain' })).status).toBe(204);
  expect(signal.aborted).toBe(false);
  await api('POST', '/chat/stop');
  job.finish('late');
  await followUntil('quiet');
  expect([...view.calls.values()]).toMatchObject([{ result: { ending: 'stopped' } }]);
  expect(types.filter((type) => type === 'status')).toHaveLength(1);
  await frames.return();
});

test("a child's approval is listed and decided at the parent, and its history says by whom", async () => {
  const { script, agents, deploy } = delegation();
  const { runtime, chat } = await setUp(script, { agents });
  const { api } = await serveRuntime(runtime);
  await api('PUT', '/stranger');
  await chat.send('Go.');
  await eventOf(chat, ({ status }) => status?.calls.some(({ approval }) => approval));
  const [own, asked] = (await api('GET', '/chat')).body.status.calls;
  const { conversationId } = asked;
  expect(own.deferred.child).toBe(conversationId);
  const children = (await api('GET', '?parent=chat')).body.conversations;
  expect(children).toMatchObject([{ id: conversationId, agent: 'helper', parent: 'chat' }]);

  const decide = (id, fields) => api('POST', `/${id}/calls/1/approval`, { approved: true, by: 'ops', ...fields });
  expect((await decide('chat', {})).body).toEqual({ decided: false });
  expect((await decide('stranger', { conversationId })).status).toBe(404);
  expect((await decide('chat', { conversationId: 'nobody' })).status).toBe(404);
  expect(deploy.runs).toEqual([]);
  expect((await decide('chat', { conversationId })).body).toEqual({ decided: true });
  await stateOf(chat, 'quiet');
  expect((await decide('chat', { conversationId })).body).toEqual({ decided: false });
  expect(resultsOf(await runtime.read(conversationId)).map(readCallEnd)).toMatchObject([
    { ending: 'done', decision: { approved: true, by: 'ops' } },
  ]);
});
