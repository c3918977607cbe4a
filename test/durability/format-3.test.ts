// The work that format 3 was the first to store. `store-format.test.ts` has the work that every format has, and the tables.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { readCallEnd } from '../../src/state/index.js';
import { calls } from '../../src/testing/index.js';
import { askUser, mcpTools, scheduler } from '../../src/tools/index.js';
import { longResult } from '../fixtures/messages.js';
import { ACME, officeAgents, order, RIVAL } from '../fixtures/office.js';
import { ASKED } from '../fixtures/replayed-script.js';
import { storedTypes } from '../fixtures/stored-types.js';
import { startTaskServer } from '../fixtures/task-server.js';
import { ROOT } from '../support/command.js';
import { eventOf, outline, resultsOf } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { notesOf, RELEASED_FORMATS, sharedPlace, useTimeOf } from '../support/released.js';
import { ADD_A_FORMAT } from '../support/schemas.js';
import { callsThat, endingsIn, returnedIn, reuseIn } from '../support/scripts.js';

function script({ purpose, message, results, text: input }) {
  if (purpose === 'checkpoint') return 'A summary.';
  if (message?.startsWith('{')) return calls([JSON.parse(message)]);
  const read = results.map((result) => result.text).join('\n');
  return input.includes('JSON Schema') ? JSON.stringify({ answer: read }) : read || `Re: ${message}`;
}

test('the stored records have the shape that the latest format was frozen with', () => {
  const file = `test/fixtures/format-${RELEASED_FORMATS.at(-1)}/types.txt`;
  const advice = `${ADD_A_FORMAT}. Edit ${file} only if all that is stored stays the same, as when a type is renamed`;
  expect(storedTypes(join(ROOT, 'src')), advice).toBe(readFileSync(join(ROOT, file), 'utf8'));
});

onEachStore((_newPlace, store, storeAt) => {
  const notes = notesOf(3, store);
  const callsOf = (id) => notes.conversations[id].info.status.calls;
  useTimeOf(notes);

  const [runs, cancels, own] = [[], [], {}];
  const of = (list, id) => list.filter(({ conversationId }) => conversationId === id);
  /** What a tool was given before the crash. Its later run and its `onCancel` must get the same. */
  const givenTo = (id, tool) => {
    const { name: _, token: __, ...given } = notes.given[id].find(({ name }) => name === tool);
    return given;
  };
  beforeAll(async () => {
    own.server = await startTaskServer();
    own.mcp = await mcpTools(own.server.servers);
    own.agents = officeAgents(
      { agent, subagent, askUser, scheduler },
      {
        run: (name, input, context) => runs.push({ name, input, ...context }) && `${name} ran`,
        onCancel: (input, context) => void cancels.push({ input, ...context }),
        mcp: own.mcp,
      },
    );
  });
  afterAll(async () => {
    await own.mcp?.close();
    await own.server?.close();
  });
  // The test that reads comes first, and `resumeAll` last. Each of the others goes on with conversations of its own.
  const setUp = sharedPlace(storeAt, { script, format: 3, options: () => ({ agents: own.agents }) });
  const chatOf = async (id) => (await setUp()).runtime.conversation(id, { create: false });
  const lastWords = async (chat) => chat.settled().then(async () => (await chat.boxes()).at(-1).contents);

  test('its status, exports, instructions, activity, schedules and usage are exactly what its release gave', async () => {
    const { runtime } = await setUp();
    for (const [id, { info, history, exports, instructions }] of Object.entries(notes.conversations)) {
      const { id: _, paused: __, cursor: ___, ...described } = await runtime.describe(id);
      expect([described, await runtime.history(id), await runtime.instructions(id)]).toEqual([
        info,
        history,
        instructions,
      ]);
      expect(await text(runtime.export(id)), ADD_A_FORMAT).toBe(exports.full);
    }
    expect((await runtime.instructions('compacting', { at: 2 })).text).toContain('You work for acme.');
    expect((await runtime.activityPage({ limit: 1000 })).items).toEqual(notes.activity);
    expect(await runtime.schedules()).toEqual(notes.schedules);
    expect([await runtime.usage(), await runtime.usage({ context: { tenant: 'gone' } })]).toEqual(notes.usage);
    expect(notes.usage[1].inputTokens).toBeGreaterThan(0);
  });

  test('a subscription gets each item that it had refused, hung at or not reached, and no other', async () => {
    const { runtime } = await setUp();
    const owed = notes.activity.map(({ id }) => id).filter((id) => !notes.delivered.includes(id));
    const given = [];
    const subscription = runtime.subscribe('hooks', ({ id }) => given.push(id));
    await expect.poll(() => given.toSorted()).toEqual(owed.sort());
    await subscription.close();
    expect(Math.min(owed.length, notes.delivered.length)).toBeGreaterThan(2);
  });

  test('a parked script in mid-run works out again what an earlier engine did, and is finished', async () => {
    const chat = await chatOf('script');
    const [asked] = await callsThat(chat, ({ approval }) => approval);
    expect(asked.name).toBe(ASKED);
    await chat.decide(asked.callId, true);
    // The script returns what it had sent for approval, which it has now worked out again.
    expect(returnedIn(await lastWords(chat))).toEqual(JSON.parse(asked.approval.arguments));
    expect(await endingsIn(chat)).toContain('sleep cancelled');
    expect(outline(await chat.boxes()).filter((line) => line.startsWith('Tool Message'))).toHaveLength(1);
  });

  test('a script that was at work gets its long result, its open calls, its timer and its standing approval', async () => {
    const chat = await chatOf('script-busy');
    expect(await (await setUp()).runtime.resolve('in script', { result: 'paid' })).toBe(true);
    const ends = ['paid', 'resumable ran', 'unknown', null];
    expect(returnedIn(await lastWords(chat))).toEqual({
      chars: longResult(1).length,
      pictures: 1,
      ends,
      gate: 'gate ran',
    });
    expect(of(runs, 'script-busy')).toMatchObject([
      { name: 'resumable', ...givenTo('script-busy', 'resumable'), saved: { page: 3 } },
      { name: 'gate', input: { n: 2 } },
    ]);
    expect(resultsOf(await chat.boxes()).find(({ name }) => name === 'loud').text).toContain('42% done');
  });

  test('a script that had thrown gets its result, and a mended one reuses its calls', async () => {
    const chat = await chatOf('script-failed');
    const result = await lastWords(chat);
    expect(result).toMatch(/Half way\..*In doubt.*loud/s);
    expect(
      returnedIn(await chat.ask(order('script', { code: 'return tools.count({})', reuse: reuseIn(result) }))),
    ).toBe(7);
    expect(of(runs, 'script-failed')).toEqual([]);
  });

  test("a question is answered, also a sub-agent's, whose answer must still fit its schema", async () => {
    const [chat, parent] = [await chatOf('question'), await chatOf('child-question')];
    await chat.resolve(callsOf('question')[0].callId, { result: 'red' });
    expect(await lastWords(chat)).toContain('red');
    await parent.resolve(callsOf('child-question').find((call) => call.question).callId, { result: 'blue s3cret' });
    expect(await lastWords(parent)).toMatch(/\{"answer":".*blue \*\*\*/);
  });

  test('a call that was approved with an edit runs again with that input, and asks nobody', async () => {
    const chat = await chatOf('edited');
    await chat.settled();
    expect(of(runs, 'edited')).toMatchObject([{ input: { usd: 600 }, ...givenTo('edited', 'refund') }]);
    expect(readCallEnd(resultsOf(await chat.boxes())[0])).toMatchObject({
      decision: { approved: true, by: 'ann', reason: 'Only a part.' },
      input: '{"usd":600}',
    });
  });

  test('an MCP task is fetched, and is not started again', async () => {
    await own.server.complete('Built.');
    expect([await lastWords(await chatOf('task')), own.server.builds()]).toEqual(['Built.', 0]);
  });

  test("a key ends its own tenant's call, and another's job is cancelled with what it saved", async () => {
    const { runtime } = await setUp();
    await expect(runtime.resolve('order 7', { result: 'paid' })).rejects.toMatchObject({ code: 'key_conflict' });
    expect(await runtime.resolve('order 7', { result: 'paid' }, { context: ACME })).toBe(true);
    expect(await lastWords(await chatOf('keyed'))).toBe('paid');
    const rival = await chatOf('keyed-rival');
    await rival.cancel(callsOf('keyed-rival')[0].callId);
    const job = { ...givenTo('keyed-rival', 'pay'), saved: 'job-7', reason: 'cancelled', context: RIVAL };
    await expect.poll(() => of(cancels, 'keyed-rival')).toMatchObject([job]);
    await rival.settled();
  });

  test('the model is told of a job that may not have started, which can still report', async () => {
    const chat = await chatOf('starting');
    await eventOf(chat, ({ box }) => box?.contents.includes('may not have started'));
    expect(await (await setUp()).runtime.resolve(notes.given.starting[0].token, { result: 'late' })).toBe(true);
    expect([await lastWords(chat), of(runs, 'starting')]).toEqual(['late', []]);
  });

  test("a stall of an agent's function keeps its call and its message until a retry", async () => {
    const chat = await chatOf('tools-failed');
    await expect(chat.settled()).rejects.toMatchObject({ code: 'tools_failed' });
    await chat.retry();
    await eventOf(chat, ({ box }) => box?.contents === 'Re: Still there?');
    await chat.decide(callsOf('tools-failed')[0].callId, true);
    expect(await lastWords(chat)).toBe('gate ran');
  });

  test('an owed turn reads the message that waits, and not the one that was withdrawn', async () => {
    const { requests } = await setUp();
    const chat = await chatOf('owed');
    await chat.settled();
    expect(requests().map((request) => request.text.match(/Hold\.|Withdrawn\.|Kept\./g))).toEqual([['Hold.', 'Kept.']]);
  });

  test('a summary that was asked for is made, and an imported conversation goes on', async () => {
    expect(await lastWords(await chatOf('compacting'))).toMatch(/^Summary of boxes 1 to 4:\nA summary\.$/);
    const { runtime } = await setUp();
    await runtime.import('again', runtime.export('imported'), { agent: 'office' });
    expect(await (await chatOf('again')).ask('More.')).toBe('Re: More.');
  });

  test.runIf(store === 'postgres')(
    "a dead worker's rerun call goes on, and its deferred call keeps its key",
    async () => {
      const { url, runtime } = await setUp();
      const worker = await startWorker({ store: postgres(url), agents: own.agents });
      onTestFinished(() => worker.close());
      expect(await runtime.resolve('remote', { result: 'paid' })).toBe(true);
      expect(await lastWords(await chatOf('remote_pay'))).toBe('paid');
      expect(await lastWords(await chatOf('remote_resumable'))).toBe('remote_resumable ran');
      const rerun = { ...givenTo('remote_resumable', 'remote_resumable'), saved: { page: 3 } };
      expect([of(runs, 'remote_pay'), of(runs, 'remote_resumable')]).toMatchObject([[], [rerun]]);
    },
  );

  test('resumeAll gives each stopped job to onCancel, and deals with each schedule that is due once', async () => {
    const { runtime } = await setUp();
    await runtime.resumeAll();
    for (const id of ['cancel-owed', 'cancel-failed'])
      await expect
        .poll(() => of(cancels, id))
        .toMatchObject([{ ...givenTo(id, 'pay'), saved: 'job-7', reason: 'stopped' }]);
    const isDealtWith = ({ next }) => (next ?? Number.POSITIVE_INFINITY) > Date.now();
    await expect.poll(async () => (await runtime.schedules()).every(isDealtWith)).toBe(true);
    const [blocked, distant, often, once, byModel] = await runtime.schedules();
    expect([blocked.last, distant]).toEqual([expect.objectContaining({ reason: 'open_work' }), notes.schedules[1]]);
    expect(often).toMatchObject({ context: RIVAL, last: { outcome: 'fired', dueAt: notes.schedules[2].next } });
    expect(often.last.merged).toBeGreaterThan(1);
    expect(await lastWords(await chatOf(once.last.conversationId))).toBe('Re: Once.');
    const woken = await chatOf(byModel.last.conversationId);
    await woken.settled();
    expect(outline(await woken.boxes()).filter((line) => /^System.*Look again/.test(line))).toHaveLength(1);
  });
});
