import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Adapter } from '../../src/codex/index.js';
import { subagent, tool } from '../../src/index.js';
import { lastText, timingText } from '../../src/interface/schedule-text.js';
import { postgres } from '../../src/postgres.js';
import { systemClock } from '../../src/runtime/clock.js';
import { createRuntime, SqliteStore } from '../../src/runtime/internals.js';
import { rescue } from '../../src/runtime/transfer/rescue.js';
import { openStore } from '../../src/store/setting.js';
import { call, calls, fail } from '../../src/testing/index.js';
import { scheduler } from '../../src/tools/index.js';
import { deferred, eventOf, heldTool, outline, resultsOf, stateOf } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { temporaryFolder } from '../support/stores.js';

const [MINUTE, DAY] = [60_000, 86_400_000];
const MONDAY = Date.parse('2025-05-05T00:00Z');
const SEVEN = MONDAY + 5 * 60 * MINUTE;
const MORNING = { cron: '0 7 * * *', timeZone: 'Europe/Berlin', message: 'Good morning.' };
const pay = tool({ name: 'pay', description: 'Pay.', input: z.object({}), approval: true, run: () => 'Paid.' });

/** Its time stands still until a test sets it, and its long timers are cut short, so that the runtime soon notices. */
function settableClock() {
  const clock = {
    time: MONDAY,
    now: () => clock.time,
    after: (ms, action, options) => systemClock.after(options ? Math.min(ms, 15) : ms, action, options),
  };
  return clock;
}

onEachStore((newPlace, kind) => {
  async function setUp(script = () => 'Done.', tools = []) {
    const place = await newPlace(script);
    const clock = settableClock();
    const openRaw = () => (place.url ? openStore(postgres(place.url)) : SqliteStore.open(place.model.data));
    async function start({ agents = [{ name: 'office', tools }], limits = {}, resumes = true } = {}) {
      const store = await openRaw();
      const runtime = createRuntime({ store, provider: new Adapter(place.model.codex), clock, agents, limits });
      onTestFinished(() => runtime.close({ drainMs: 0 }));
      if (resumes) await runtime.resumeAll();
      return runtime;
    }
    /** Sets the clock, and gives the schedule once it has dealt with that time. */
    async function reach(runtime, time, id = 'morning') {
      clock.time = time;
      const find = async () => (await runtime.schedules()).find((each) => each.id === id);
      await expect.poll(async () => (await find()).last?.at, { interval: 10, timeout: 10_000 }).toBe(time);
      return find();
    }
    return { ...place, clock, start, reach, openRaw };
  }
  const settledHistory = async (runtime, id) => {
    await (await runtime.conversation(id, { create: false })).settled();
    return outline(await runtime.read(id));
  };
  const skipped = async (runtime) => (await runtime.activityPage({ types: ['skipped'] })).items;

  test('a firing starts a conversation once, on whichever node has called resumeAll, and missed times fire together', async () => {
    const { start, reach, clock } = await setUp();
    const idle = await start({ resumes: false });
    const made = await idle.schedule('morning', { ...MORNING, context: { tenant: 'acme' } });
    expect(made).toEqual({
      id: 'morning',
      ...MORNING,
      agent: 'office',
      context: { tenant: 'acme' },
      overlap: false,
      next: SEVEN,
    });
    clock.time = SEVEN;
    // Another tenant has taken the ID that the firing would have.
    await idle.conversation('morning-20250505T050000Z');
    expect(await idle.schedules()).toEqual([made]);

    const nodes = await Promise.all([start(), start()]);
    const { last, next } = await reach(idle, SEVEN);
    expect([last, next]).toMatchObject([{ dueAt: SEVEN, outcome: 'fired', merged: 0 }, SEVEN + DAY]);
    expect(await settledHistory(idle, last.conversationId)).toEqual([
      'User Message: Good morning.',
      'Agent Response: Done.',
    ]);
    expect(await idle.describe(last.conversationId)).toMatchObject({
      context: { tenant: 'acme' },
      timeZone: 'Europe/Berlin',
    });
    expect(await idle.read('morning-20250505T050000Z')).toEqual([]);

    const late = await reach(nodes[0], SEVEN + 3 * DAY + MINUTE);
    expect(late).toMatchObject({ last: { dueAt: SEVEN + DAY, merged: 2 }, next: SEVEN + 4 * DAY });
    expect((await settledHistory(idle, 'morning-20250506T050000Z'))[1]).toContain('and 2 more times since');
    expect(await idle.list()).toHaveLength(3);
    expect([await idle.unschedule('morning'), await idle.unschedule('morning')]).toEqual([true, false]);
  });

  test('setting schedules at every start loses no firing that is due, and repeats none', async () => {
    const { start, reach, clock } = await setUp();
    const once = { at: '2025-05-05T07:00', timeZone: 'Europe/Berlin', message: 'Once.' };
    async function deploy(morning) {
      const runtime = await start({ resumes: false });
      return { runtime, set: [await runtime.schedule('morning', morning), await runtime.schedule('once', once)] };
    }
    await deploy(MORNING);
    clock.time = SEVEN + MINUTE;
    const changed = { ...MORNING, cron: '0 9 * * *' };
    const { runtime, set } = await deploy(changed);
    expect(set.map(({ next }) => next)).toEqual([SEVEN, SEVEN]);
    await runtime.resumeAll();
    await reach(runtime, clock.time);
    await reach(runtime, clock.time, 'once');
    expect((await deploy(changed)).set.map(({ next }) => next)).toEqual([SEVEN + 120 * MINUTE, undefined]);
    // A node whose clock is behind goes back to the first expression.
    clock.time = SEVEN - MINUTE;
    expect((await deploy(MORNING)).set[0].next).toBe(SEVEN + DAY);
    expect(await runtime.list()).toHaveLength(2);
  });

  test('a one-time schedule that is put off while it is due fires only at its new time', async () => {
    const { start, clock } = await setUp();
    const runtime = await start({ resumes: false });
    await runtime.schedule('once', { at: SEVEN, message: 'Now.' });
    clock.time = SEVEN + MINUTE;
    expect((await runtime.schedule('once', { at: SEVEN + DAY, message: 'Later.' })).next).toBe(SEVEN + DAY);
  });

  test('an approval that stays open skips the next morning, unless the schedule may overlap', async () => {
    const { start, reach } = await setUp(({ message }) => (message ? calls([call('pay')]) : 'Done.'), [pay]);
    const runtime = await start();
    await runtime.schedule('morning', { ...MORNING, context: { tenant: 'acme' } });
    const { conversationId } = (await reach(runtime, SEVEN)).last;
    const chat = await runtime.conversation(conversationId);
    const { callId } = await eventOf(chat, ({ type }) => type === 'approval');
    const reason = { reason: 'open_work', conversationId, dueAt: SEVEN + DAY };
    expect((await reach(runtime, SEVEN + DAY)).last).toMatchObject({ outcome: 'skipped', ...reason });
    expect(await skipped(runtime)).toMatchObject([{ scheduleId: 'morning', context: { tenant: 'acme' }, ...reason }]);
    await chat.decide(callId, true);
    await chat.settled();
    expect((await reach(runtime, SEVEN + 2 * DAY)).last.outcome).toBe('fired');
    await runtime.schedule('morning', { ...MORNING, overlap: true });
    expect((await reach(runtime, SEVEN + 3 * DAY)).last.outcome).toBe('fired');
  });

  test('a firing reaches a conversation whose older job is open, does not lift its stall, and ends with it', async () => {
    const job = heldTool('job');
    let fails = false;
    const script = ({ message }) => (fails ? fail('usageLimit') : message === 'Build.' ? call('job') : 'Done.');
    const { start, reach } = await setUp(script, [job.tool]);
    const runtime = await start();
    await runtime.schedule('morning', { ...MORNING, conversation: 'chat' });
    const chat = await runtime.conversation('chat', { create: false });
    await chat.ask('Build.', { wait: 'reply' });
    for (const day of [0, 1]) {
      await stateOf(chat, 'waiting');
      const { boxCount } = await runtime.describe('chat');
      expect((await reach(runtime, SEVEN + day * DAY)).last.outcome).toBe('fired');
      await eventOf(chat, ({ box }) => box?.id > boxCount && box.type === 'Agent Response');
    }
    await chat.stop();
    fails = true;
    await expect(chat.ask('Fail.')).rejects.toMatchObject({ code: 'usage_limit' });
    fails = false;
    expect((await reach(runtime, SEVEN + 2 * DAY)).last.outcome).toBe('fired');
    expect((await reach(runtime, SEVEN + 3 * DAY)).last.reason).toBe('stalled');
    await expect(chat.settled()).rejects.toMatchObject({ code: 'usage_limit' });
    await chat.retry();
    expect((await settledHistory(runtime, 'chat')).slice(-2)).toEqual([
      'User Message: Good morning.',
      'Agent Response: Done.',
    ]);
    await runtime.delete('chat');
    expect(await runtime.schedules()).toEqual([]);
  });

  test('a node leaves a schedule to one that has its agent, and skips it only once none has for a while', async () => {
    const { start, reach, clock } = await setUp();
    const other = await start({ agents: [{ name: 'other' }] });
    const office = await start();
    await office.schedule('morning', MORNING);
    expect((await reach(other, SEVEN + 60 * MINUTE)).last.outcome).toBe('fired');
    await office.close();
    clock.time = SEVEN + DAY;
    const passTime = () => {
      clock.time += MINUTE / 4;
      return skipped(other);
    };
    await expect.poll(passTime, { interval: 20, timeout: 10_000 }).toHaveLength(1);
    const [item] = await skipped(other);
    expect(item).toMatchObject({ reason: 'unknown_agent', agent: 'office', dueAt: SEVEN + DAY });
    expect(item.at).toBeGreaterThanOrEqual(SEVEN + DAY + MINUTE);
    expect(await other.schedules()).toMatchObject([{ next: SEVEN + 2 * DAY }]);
  });

  test('after a restore a schedule is held, through a new start too, until it is released', async () => {
    const { start, reach, clock, openRaw } = await setUp();
    const before = await start({ resumes: false });
    await before.schedule('morning', MORNING);
    await before.schedule('unseen', { ...MORNING, cron: '0 8 * * *' });
    await before.close();
    const store = await openRaw();
    await store.markRestored().finally(() => store.close());
    const runtime = await start({ resumes: false });
    clock.time = SEVEN + 90 * MINUTE;
    expect(await runtime.releaseSchedule('unseen')).toBe(true);
    expect(await runtime.schedule('morning', { ...MORNING, message: 'Hello.' })).toMatchObject({ held: 'restored' });
    await runtime.resumeAll();
    await reach(runtime, clock.time);
    expect((await skipped(runtime)).map(({ reason }) => reason)).toEqual(['restored', 'restored']);
    expect(await runtime.list()).toEqual([]);
    expect([await runtime.releaseSchedule('morning'), await runtime.releaseSchedule('morning')]).toEqual([true, false]);
    expect((await reach(runtime, SEVEN + DAY)).last.outcome).toBe('fired');
  });

  test('a damaged schedule is reported once and sends nothing, and setting it again mends it', async () => {
    const { start, reach, sql, openRaw } = await setUp();
    const runtime = await start();
    await runtime.schedule('morning', MORNING);
    await runtime.schedule('whole', { ...MORNING, cron: '0 0 1 1 *', conversation: 'chat' });
    await sql("UPDATE schedules SET definition = replace(definition, 'Good', 'Bad') WHERE id = 'morning'");
    const damaged = await reach(runtime, SEVEN);
    expect([damaged.held, damaged.message, damaged.next]).toEqual(['store_damaged', '', undefined]);
    expect(timingText(damaged)).toBe('unknown');
    expect(await skipped(runtime)).toMatchObject([{ reason: 'store_damaged' }]);

    const [from, to] = [await openRaw(), await SqliteStore.open(temporaryFolder())];
    onTestFinished(() => Promise.all([from.close(), to.close()]));
    expect(await rescue(from, to)).toMatchObject({ schedules: { copied: 1, lost: ['morning'] } });
    expect(await to.schedules.list({ limit: 9 })).toMatchObject([{ id: 'whole', progress: { held: 'restored' } }]);

    await runtime.schedule('morning', MORNING);
    expect((await reach(runtime, SEVEN + DAY)).last.outcome).toBe('fired');
  });

  // The rest does not depend on the store.
  if (kind !== 'sqlite') return;

  test('retrying a restored conversation releases its schedules, and no others', async () => {
    const { start, openRaw } = await setUp(({ message }) => (message ? calls([call('pay')]) : 'Done.'), [pay]);
    const before = await start({ resumes: false });
    await before.schedule('aimed', { ...MORNING, conversation: 'chat' });
    await before.schedule('other', MORNING);
    const chat = await before.conversation('chat');
    await chat.send('Pay.');
    await eventOf(chat, ({ type }) => type === 'approval');
    await before.close();
    const store = await openRaw();
    await store.markRestored().finally(() => store.close());
    const runtime = await start({ resumes: false });
    await (await runtime.conversation('chat')).retry();
    expect((await runtime.schedules()).map(({ held }) => held)).toEqual([undefined, 'restored']);
  });

  test('a call that is cut off after it has added its schedule adds no second one when it runs again', async () => {
    const add = calls([call('schedule', { action: 'add', cron: '0 7 * * *', message: 'Look.' })]);
    const { start } = await setUp(({ message }) => (message ? add : 'Done.'));
    const added = deferred();
    const tools = [{ ...scheduler(), approval: false }];
    const wrapCall = (_call, next) => next().then(() => new Promise(added.resolve));
    const first = await start({ agents: [{ name: 'office', tools, wrapCall }] });
    await (await first.conversation('chat')).send('Look each morning.');
    await added.promise;
    const schedules = await first.schedules();
    await first.close({ drainMs: 0 });
    const second = await start({ agents: [{ name: 'office', tools }] });
    expect((await settledHistory(second, 'chat')).join()).toContain(`ok Added ${schedules[0].id}`);
    expect(await second.schedules()).toEqual(schedules);
  });

  test('a count of merged times that has stopped is shown as the least that it can be', async () => {
    const { start, reach } = await setUp();
    const runtime = await start();
    await runtime.schedule('morning', MORNING);
    const late = await reach(runtime, SEVEN + 365 * DAY);
    expect([lastText(late), late.next]).toEqual([
      '2025-05-05 07:00 fired (at least 100 more merged)',
      SEVEN + 366 * DAY,
    ]);
  });

  test("a sub-agent's schedule is refused before anybody is asked to approve it", async () => {
    const add = call('schedule', { action: 'add', cron: '0 7 * * *', message: 'Look.' });
    const script = ({ message, results }) =>
      message ? calls([message === 'Go.' ? call('helper', { task: 'Add.' }) : add]) : results[0].text;
    const runtime = await (await setUp(script, [subagent({ name: 'helper', tools: [scheduler()] })])).start();
    expect(await (await runtime.conversation('chat')).ask('Go.')).toContain('Only a root conversation');
  });

  test('bad options are refused with their cause, and store nothing', async () => {
    const runtime = await (await setUp()).start({ limits: { messageChars: 20 } });
    await runtime.conversation('chat', { context: { tenant: 'a' } });
    for (const [options, cause] of [
      [{ cron: '0 25 * * *', conversation: 'new' }, /Invalid cron "0 25 \* \* \*".*hour: 25/],
      [{ cron: '0 0 31 4 *' }, /never fires/],
      [{ timeZone: 'Europe/Berln' }, /timeZone: expected the name of a time zone/],
      [{ agent: 'ofice' }, /no agent "ofice".*office/],
      [{ at: new Date() }, /either cron or at/],
      [{ cron: undefined, at: 1_900_000_000 }, /milliseconds/],
      [{ cron: undefined, at: '2025-02-30T10:00' }, /at: expected a date and time/],
      [{ cron: undefined, at: new Date('never') }, /at: expected a date and time/],
      [{ message: ' ' }, /message: it is empty/],
      [{ message: 'x'.repeat(21) }, /messageChars/],
      [{ timezone: 'UTC' }, /timezone/],
      [{ conversation: 'chat', context: { tenant: 'b' } }, /context differs/],
      [{ conversation: 'chat', agent: 'other' }, /belongs to the agent "office"/],
    ])
      await expect(runtime.schedule('morning', { ...MORNING, ...options })).rejects.toThrow(cause);
    await expect(runtime.schedules({ context: { tenant: undefined } })).rejects.toThrow(/undefined/);
    expect([await runtime.schedules(), (await runtime.list()).length]).toEqual([[], 1]);
  });

  test("the model's schedule needs approval, is its own, and cannot keep it going for ever", async () => {
    const script = ({ message }) => (message ? calls([call('schedule', JSON.parse(message))]) : 'Done.');
    const { start, reach } = await setUp(script, [scheduler()]);
    const runtime = await start({ limits: { unattendedRequests: 4 } });
    const [chat, other] = await Promise.all(
      ['chat', 'other'].map((id) => runtime.conversation(id, { timeZone: 'Europe/Berlin' })),
    );
    async function use(conversation, input, approves = false) {
      const answered = conversation.ask(JSON.stringify(input));
      const approval = approves && (await eventOf(conversation, ({ type }) => type === 'approval'));
      if (approval) await conversation.decide(approval.callId, true);
      await answered;
      return resultsOf(await conversation.boxes()).at(-1).text;
    }
    await runtime.schedule('operators', { cron: '0 0 1 1 *', message: 'Hello.', conversation: 'chat' });
    const add = { action: 'add', message: 'Check "it".' };
    expect(await use(chat, { ...add, cron: '0 0 30 2 *' })).toContain('never fires');
    expect(await use(chat, { ...add, at: '2024-01-01T10:00' })).toContain(
      'It is now 2025-05-05 02:00 in Europe/Berlin',
    );
    const added = await use(chat, { ...add, cron: '0 7 * * *' }, true);
    const [, id] = /^Added (\S+): 0 7 \* \* \* \(Europe\/Berlin\)\. Next: 2025-05-05 07:00\.$/.exec(added);
    expect(await use(other, { action: 'list' })).toBe('You have no schedules.');
    expect(await use(other, { action: 'remove', id })).toContain('no such schedule');
    expect(await use(chat, { action: 'remove', id: 'operators' })).toContain('no such schedule');
    expect((await use(chat, { action: 'list' })).split('\n')).toEqual([expect.stringContaining(id)]);

    for (const day of [0, 1]) {
      await reach(runtime, SEVEN + day * DAY, id);
      const [woken] = (await settledHistory(runtime, 'chat')).slice(-2);
      expect(woken).toBe(`System Message: Your schedule ${id} is due. Your own note for it: "Check \\"it\\"."`);
    }
    await reach(runtime, SEVEN + 2 * DAY, id);
    await expect(chat.settled()).rejects.toMatchObject({ code: 'runaway' });
    expect(await use(chat, { action: 'remove', id })).toBe('Removed.');
    expect((await runtime.schedules()).map(({ id }) => id)).toEqual(['operators']);
  });
});
