import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { noPostgres, usePostgres } from '../../../test/support/postgres.js';
import { change, empty, named } from '../../../test/support/stores.js';
import { newBox } from '../../boxes/box.js';
import { newActivity } from '../../domain/activity.js';
import { PostgresStore } from './store.js';

/** Passes traffic on. Once, after a statement holding `marker`, it waits for the server to finish and then hangs up. */
async function lossyProxy(url: string, marker: string) {
  const proxied = new URL(url);
  const { port } = proxied;
  const state = { losses: 0 };
  const proxy = createServer((client) => {
    const server = connect(Number(port), '127.0.0.1');
    let losing = false;
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      from.on('error', () => {}).on('close', () => to.destroy());
    }
    client.on('data', (bytes) => {
      if (state.losses === 0 && bytes.includes(marker)) {
        state.losses += 1;
        losing = true;
      }
      server.write(bytes);
    });
    server.on('data', (bytes) => {
      if (!losing) client.write(bytes);
      else if (bytes.includes('Z\0\0\0\x05I')) client.destroy();
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  proxied.port = proxy.address().port;
  return { url: proxied.href, state };
}

describe.skipIf(noPostgres)('when the answer to a write is lost', () => {
  const server = usePostgres();

  async function setUp(marker = 'MARKER') {
    const { url, state } = await lossyProxy(await server.database(), marker);
    const store = await PostgresStore.open(url, { capacity: 1, leaseMs: 60_000, connections: 2 });
    onTestFinished(() => store.close());
    await store.create('c', empty());
    return { store, state, lease: await store.claim('c') };
  }

  test('a commit is stored once, and the owner goes on', async () => {
    const { store, state, lease } = await setUp();
    const spent = [{ at: 1, model: 'm', usage: { inputTokens: 5, cachedInputTokens: 0, outputTokens: 0 }, tags: [] }];
    const queue = (text) => {
      const inbox = [{ box: newBox('User Message', text), at: 1 }];
      return lease.commit(change({ inbox, spent }));
    };
    await queue('MARKER');
    await queue('next');
    expect(state.losses).toBe(1);
    expect((await store.describe('c')).inbox.map(({ box }) => box.contents)).toEqual(['MARKER', 'next']);
    expect((await store.usage.sum({ context: {}, from: 0, to: 2 })).inputTokens).toBe(10);
  });

  test('an activity item is stored once', async () => {
    const { store, state, lease } = await setUp();
    const item = newActivity({ type: 'settled', at: 1, conversationId: 'c', context: {}, text: 'MARKER' });
    await lease.commit(change({ activity: [item] }));
    const { items } = await store.activity.read({ after: 0, limit: 10, tags: [], types: ['settled'] });
    expect([state.losses, items]).toEqual([1, [{ position: 1, item }]]);
  });

  test('a conversation that was made counts as made', async () => {
    const { store, state } = await setUp();
    expect([await store.create('MARKER', empty()), state.losses]).toEqual([true, 1]);
  });

  test('a delete succeeds', async () => {
    const { store, state } = await setUp('deleted AS (');
    await store.delete(named('c'));
    expect([await store.exists(named('c')), state.losses]).toEqual([false, 1]);
  });

  test.each([undefined, { name: 'k', value: 'd' }])('a command with the key %j is posted once, as new', async (key) => {
    const { store, state, lease } = await setUp();
    const posted = await store.post(named('c'), { command: 'MARKER', key });
    expect(state.losses).toBe(1);
    expect(posted.kind).toBe('posted');
    expect(await lease.commands()).toEqual([{ ticket: posted.ticket, command: 'MARKER' }]);
  });
});
