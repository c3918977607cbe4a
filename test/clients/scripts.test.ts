import { expect, test } from 'vitest';
import { ConversationView } from '../../src/client/index.js';
import { script } from '../../src/testing/index.js';
import { newId, readUntil, sharedServer, startProxy } from './support.js';

const server = await sharedServer();

test("a client decides all of a script's calls at once, and its view stays whole when the connection is cut", async () => {
  const code = 'await Promise.all(Array.from({ length: 50 }, (_, id) => tools.deploy({ id }))); await tools.deploy({})';
  server.replies.set('plan', ({ message }) => (message ? script(code) : 'Finished.'));
  const proxy = await startProxy(server.port);
  const chat = await server.client({ url: proxy.url }).conversation(newId());
  const events = chat.events({ changes: true });
  const view = new ConversationView();
  const asked = [];
  const until = (isOver) =>
    readUntil(events, (event) => {
      for (const change of view.apply(event)) if (change.type === 'approval') asked.push(change.call);
      return isOver();
    });
  await chat.send('plan');
  await until(() => asked.length === 50);
  expect(await chat.decide(asked[0].callId, true, undefined, { all: true })).toBe(true);
  proxy.cut();
  await until(() => view.status.state === 'quiet');

  expect(view.entries.map(({ kind }) => kind)).toEqual(['user', 'call', 'result', 'agent']);
  expect(view.calls.get(asked[0].parent).script).toMatchObject({ code, counts: { calls: 51, done: 51, failed: 0 } });
  expect(view.boxes).toEqual(await chat.boxes());
  expect([asked.length, view.pendingCalls.size]).toEqual([50, 0]);
});
