import { expect, onTestFinished, test, vi } from 'vitest';
import { framesOf, TOKEN } from '../support/server.js';
import { codeOf, sharedServer, startProxy } from './support.js';
import { serveScopes } from './tenant-support.js';

const { runtime, client, port, url } = await sharedServer();

const say = async (id, tenant, text) => (await runtime.conversation(id, { context: { tenant } })).ask(text);
const next = async (items) => (await items.next()).value;
const texts = ({ items }) => items.map(({ text }) => text);

test('the client gives what the library gives, and misses nothing while its connection is lost', async () => {
  const proxy = await startProxy(port);
  const remote = client({ url: proxy.url });
  const context = { tenant: 'lost' };
  await say('lost', 'lost', 'before');
  const connected = [];
  const { cursor } = await remote.activityPage({ after: 'now' });
  const items = remote.activity({ after: cursor, context, onConnection: (is) => connected.push(is) });
  await say('lost', 'lost', 'one');
  const first = await next(items);
  proxy.cut();
  await say('lost', 'lost', 'two');
  const options = { after: cursor, context, types: ['settled', 'stalled'] };
  const page = await runtime.activityPage(options);
  expect([first, await next(items)]).toEqual(page.items);
  expect([texts(page), connected]).toEqual([
    ['Echo one', 'Echo two'],
    [false, true],
  ]);
  expect(await remote.activityPage(options)).toEqual(page);
  await items.return();

  for (const each of [runtime, remote]) {
    expect(await codeOf(each.activity({ after: '0123456789ab-1' }).next())).toBe('cursor_foreign');
    for (const wrong of [
      { after: 'x' },
      { types: ['other'] },
      { types: [] },
      { limit: 0 },
      { context: { a: undefined } },
    ])
      expect(await codeOf(each.activityPage(wrong))).toBe('invalid_argument');
  }
});

test("a browser's stream starts with its cursor, and goes on from its last event ID", async () => {
  const open = async (headers = {}) =>
    framesOf(
      await fetch(`${url}/v1/activity/events?after=now`, { headers: { Authorization: `Bearer ${TOKEN}`, ...headers } }),
    );
  const first = await open();
  const { eventId } = await next(first);
  await first.return();
  await say('browser', 'browser', 'missed');
  const second = await open({ 'Last-Event-ID': eventId });
  expect([await next(second), await next(second)]).toMatchObject([{ type: 'start' }, { text: 'Echo missed' }]);
  await second.return();
});

test("a scope gets only its own items, and none of a conversation that has left it, or of that one's child", async () => {
  const { client: clientOf } = serveScopes(runtime, { a: { context: { tenant: 'a' } } });
  const own = clientOf({ token: 'a' });
  await say('own', 'a', 'mine');
  await say('other', 'b', 'theirs');
  const moved = await runtime.conversation('moved', { context: { tenant: 'a' } });
  await moved.send('use helper');
  const approvals = own.activity({ types: ['approval'] });
  expect(await next(approvals)).toMatchObject({ name: 'deploy', parentId: 'moved' });
  await approvals.return();
  await moved.update({ context: { tenant: 'b' } });
  expect(texts(await own.activityPage())).toEqual(['Echo mine']);
  expect(await codeOf(own.activityPage({ context: { tenant: 'b' } }))).toBe('invalid_argument');
  expect(await codeOf(own.activity({ context: { tenant: 'b' } }).next())).toBe('invalid_argument');
});

test.each([
  ['revoked', undefined],
  ["given to another tenant's scope", { context: { tenant: 'elsewhere' } }],
])('a stream sends no more once its key is %s', async (name, scope) => {
  const scopes = { key: { context: { tenant: name } } };
  const frames = framesOf(await serveScopes(runtime, scopes).request('key', 'GET', '/v1/activity/events'));
  await next(frames);
  scopes.key = scope;
  const real = performance.now.bind(performance);
  const later = vi.spyOn(performance, 'now').mockImplementation(() => real() + 11_000);
  onTestFinished(() => later.mockRestore());
  await say(name, name, 'secret');
  expect(await next(frames)).toMatchObject({ type: 'error', error: { code: 'unauthorized' } });
});
