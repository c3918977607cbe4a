import { expect, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { readCallEnd } from '../../src/state/index.js';
import { call } from '../../src/testing/index.js';
import { eventOf, heldTool, openOn, resultsOf, setUp } from '../support/harness.js';

const statusWith = async (chat, matches) =>
  (await eventOf(chat, ({ status }) => status && matches(status.calls))).status;

test('a status says that a call waits for a slot, and a restart makes two runs of the one that was running', async () => {
  const [first, second] = [heldTool('first', { rerun: true }), heldTool('second')];
  const options = { tools: [first.tool, second.tool], limits: { concurrentTools: 1 } };
  const script = ({ message }) => (message ? [call('first'), call('second')] : 'Done.');
  const { model, runtime, chat } = await setUp(script, options);
  await chat.send('Go.');
  const waiting = await statusWith(chat, (calls) => calls[1]?.delayed);
  expect(waiting.calls.map(({ delayed }) => delayed)).toEqual([undefined, {}]);
  await first.started;
  await runtime.close({ drainMs: 0 });

  const restartedAt = Date.now();
  const again = await (await openOn(model, options)).conversation('chat');
  const { delayed } = (await statusWith(again, (calls) => calls[0]?.delayed?.startedAt)).calls[0];
  expect(delayed.earlierRuns).toHaveLength(1);
  expect(delayed.earlierRuns[0]).toBeLessThan(restartedAt);
  expect(delayed.startedAt).toBeGreaterThanOrEqual(restartedAt);
  for (const held of [first, second]) held.finish('');
  await again.settled();
  const ends = resultsOf(await again.boxes()).map(readCallEnd);
  expect(ends[0]).toMatchObject(delayed);
  expect(ends[1]).not.toHaveProperty('earlierRuns');
});

test("who decided a sub-agent's request is kept in every conversation above it, and in an export", async () => {
  const deploy = heldTool('deploy', { approval: true });
  deploy.finish('deployed');
  const low = agent({ name: 'low', description: 'Deploys.', tools: [deploy.tool] });
  const middle = agent({ name: 'middle', description: 'Passes on.', tools: [subagent(low)] });
  const replies = {
    'Go.': call('middle', { task: 'Pass it on.' }),
    'Pass it on.': call('low', { task: 'Deploy.' }),
    'Deploy.': [call('deploy', { to: 'staging' }), call('deploy', { to: 'x'.repeat(5000) })],
  };
  const script = ({ message }) => replies[message] ?? 'Finished.';
  const { runtime, chat } = await setUp(script, { agents: [agent({ name: 'lead', tools: [subagent(middle)] })] });
  await chat.send('Go.');
  const [, one, two] = (await statusWith(chat, (calls) => calls.length === 3)).calls;
  await chat.decide(one.callId, true, undefined, { by: 'ana' });
  const approved = {
    callId: one.callId,
    name: 'deploy',
    arguments: '{"to":"staging"}',
    decision: { approved: true, by: 'ana' },
  };
  const open = await statusWith(chat, (calls) => calls[0].deferred.childDecisions);
  expect(open.calls[0].deferred.childDecisions).toEqual([approved]);
  await (await runtime.conversation(two.conversationId)).decide(two.callId, false, 'No.', { by: 'bo' });
  await chat.settled();

  await runtime.import('copy', runtime.export('chat'));
  for (const id of ['chat', 'copy']) {
    const { childDecisions } = readCallEnd(resultsOf(await runtime.read(id))[0]);
    expect(childDecisions).toMatchObject([approved, { decision: { approved: false, reason: 'No.', by: 'bo' } }]);
    expect(childDecisions[1].arguments).toHaveLength(301);
  }
});
