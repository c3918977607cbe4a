import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { answersIn } from './input.js';
import { Session } from './session.js';

const REFUND = { callId: 'aa/2', name: 'refund', boxId: 3, calledAt: 1, approval: { arguments: '{"usd":5}' } };

/** A server whose conversation waits with `server.calls`, and says no more on a stream than that. */
function waitingWith(calls) {
  const server = { calls, streams: 0, decide: vi.fn(async () => false) };
  const client = {
    describe: async () => ({ incarnation: 'first', boxCount: 0 }),
    conversation: async () => ({ decide: server.decide, retry: async () => {} }),
    async *events(_id, { signal }) {
      server.streams += 1;
      try {
        yield { type: 'status', status: { state: 'waiting', calls: server.calls, queued: [] } };
        await once(signal, 'abort');
      } finally {
        server.streams -= 1;
      }
    },
  };
  return { server, session: new Session(client, 'chat') };
}

async function chunksIn(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

test('a decision counts only for the request that the chat showed, and the later request is then shown', async () => {
  const { server, session } = waitingWith([REFUND]);
  const [reply] = await session.load();
  server.calls = [{ ...REFUND, approval: { ...REFUND.approval, repeat: 1, parsed: '{"usd":500}' } }];
  Object.assign(reply.parts[0], { state: 'approval-responded', approval: { id: 'aa/2', approved: true } });
  const [answer] = answersIn([reply]);
  const chunks = await chunksIn(await session.proceed([answer], reply));
  expect(server.decide.mock.calls).toEqual([['aa/2', true, undefined, { repeat: 0 }]]);
  expect(chunks.findLast(({ approvalId }) => approvalId)).toMatchObject({ approvalId: 'aa/2#1' });
  expect([session.isDecided(answer), session.isDecided({ ...answer, repeat: 1 })]).toEqual([true, false]);
});

test('a stream that ends for an approval while a script is at work leaves no connection open', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const script = { callId: 'aa/1', name: 'script', boxId: 3, calledAt: 1, script: { calls: 2, done: 0, failed: 0 } };
  const { server, session } = waitingWith([script, { ...REFUND, parent: 'aa/1' }]);
  const chunks = chunksIn(await session.resume());
  await vi.advanceTimersByTimeAsync(2000);
  expect([(await chunks).at(-1).type, server.streams]).toEqual(['finish', 0]);
});
