import { expect, onTestFinished, test, vi } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { call, calls } from '../../src/testing/index.js';
import { manualClock, openWithClock } from '../support/clock.js';
import { deferred, eventOf, heldTool, openOn, resultsOf, startModel } from '../support/harness.js';

const script = ({ message }) => {
  if (message === 'Work.') return calls([call('work')]);
  return message === 'Delegate.' ? calls([call('helper', { task: 'Work.' })]) : 'Noted.';
};

test('a command that is posted while the owner is loading is collected', async () => {
  const model = await startModel(script);
  const work = heldTool('work', { rerun: true });
  const first = await openOn(model, { tools: [work.tool] });
  await (await first.conversation('chat')).send('Work.');
  await work.started;
  await first.close({ drainMs: 0 });

  // The new owner has looked for commands, and its first write is held back until it has been told of another.
  const [owner, sender] = [await openOn(model, { tools: [work.tool] }), await openOn(model, { tools: [work.tool] })];
  const [committing, told] = [deferred(), deferred()];
  const { claim } = SqliteStore.prototype;
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(SqliteStore.prototype, 'claim').mockImplementationOnce(async function (id) {
    const lease = await claim.call(this, id);
    this.listen(told.resolve);
    const commit = (change) => {
      committing.resolve();
      return told.promise.then(() => lease.commit(change));
    };
    return { ...lease, commit };
  });
  const opening = owner.conversation('chat');
  await committing.promise;
  await (await sender.conversation('chat')).send('Hello?');
  await opening;
  expect((await model.request(({ message }) => message === 'Hello?')).message).toBe('Hello?');
});

test('work that the user has closed stays paused, though the runtime resumes all other work', async () => {
  const model = await startModel(script);
  const work = heldTool('work', { rerun: true });
  const runtime = await openOn(model, { tools: [work.tool] });
  await runtime.resumeAll();
  const other = await openOn(model, { tools: [work.tool] });
  const [closed, abandoned] = [await runtime.conversation('closed'), await other.conversation('abandoned')];
  await Promise.all([closed.send('Work.'), abandoned.send('Work.')]);
  await expect.poll(() => work.runs.length).toBe(2);
  await Promise.all([closed.close({ drainMs: 0 }), other.close({ drainMs: 0 })]);
  await expect.poll(() => work.runs.length).toBe(3);
  expect([work.runs[2].context.conversationId, (await runtime.describe('closed')).paused]).toEqual(['abandoned', true]);
  work.finish('done');
  await closed.settled();
});

test('closed work that is deleted elsewhere leaves no pause on a later conversation with its ID', async () => {
  const model = await startModel(script);
  const work = heldTool('work', { rerun: true });
  // Its clock stands still, so it does not look at the store while the ID changes hands.
  const clock = manualClock();
  const { runtime } = await openWithClock(model, clock, { tools: [work.tool] });
  await runtime.resumeAll();
  const closed = await runtime.conversation('chat');
  await closed.send('Work.');
  await expect.poll(() => work.runs.length).toBe(1);
  work.runs[0].context.signal.addEventListener('abort', () => work.finish('aborted'));
  await closed.close({ drainMs: 0 });

  const held = heldTool('work', { rerun: true });
  const other = await openOn(model, { tools: [held.tool] });
  await other.delete('chat');
  await (await other.conversation('chat')).send('Work.');
  await held.started;
  await other.close({ drainMs: 0 });
  await clock.skip(1000);
  await expect.poll(() => work.runs.length).toBe(2);
});

test("a runtime that lacks a child's agent leaves the child to one that has it", async () => {
  const model = await startModel(script);
  const work = heldTool('work', { approval: true });
  work.finish('done');
  const lead = agent({ name: 'lead', tools: [subagent(agent({ name: 'helper', tools: [work.tool] }))] });
  const knowing = await openOn(model, { agents: [lead], limits: { parkMs: 0 } });
  const chat = await knowing.conversation('chat');
  const answer = chat.ask('Delegate.');
  const { callId, conversationId } = await eventOf(chat, ({ type }) => type === 'approval');
  await (await knowing.conversation(conversationId)).close();

  // Its clock stands still, so the time for which it leaves the child alone never runs out.
  const { runtime: lacking } = await openWithClock(model, manualClock(), { agents: [agent({ name: 'lead' })] });
  (await lacking.conversation('chat')).decide(callId, true).catch(() => undefined);
  await answer;
  expect(resultsOf(await chat.boxes())).toMatchObject([{ status: 'ok' }]);
  expect(work.runs).toHaveLength(1);
});
