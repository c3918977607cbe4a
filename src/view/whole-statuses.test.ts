import { expect, test } from 'vitest';
import { withWholeStatuses } from './whole-statuses.js';

const USAGE = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 };
const opening = (count) => {
  const calls = Array.from({ length: count }, (_, at) => ({ callId: `s/${at}`, name: 'job', boxId: at, calledAt: 0 }));
  return { type: 'status', status: { state: 'waiting', usage: USAGE, calls, queued: [] } };
};
const ending = (at, state = 'waiting') => ({
  type: 'statusChange',
  status: { state, usage: USAGE },
  calls: { changed: [], ended: [`s/${at}`] },
  queued: { kept: 0, added: [] },
});

/** The statuses that a reader is given, each with its time, if the events come `gapMs` apart. */
async function statusesOf(events, gapMs) {
  let [now, given] = [0, 0];
  const timers = new Set();
  const after = (ms, action) => {
    const timer = { at: now + ms, action };
    timers.add(timer);
    return () => timers.delete(timer);
  };
  const source = () => new Promise((resolve) => after(gapMs, () => resolve(events[given++])));
  const next = withWholeStatuses(source, { now: () => now, after });
  const statuses = [];
  let hasEnded = false;
  void (async () => {
    for (let event = await next(); event; event = await next()) statuses.push({ ...event.status, at: now });
    hasEnded = true;
  })();
  while (!hasEnded) {
    const [first] = [...timers].sort((a, b) => a.at - b.at);
    timers.delete(first);
    now = first.at;
    first.action();
    await new Promise(setImmediate);
  }
  return statuses;
}

test.for([0, 10, 50])('ten times the calls, ending %i ms apart, list at most 15 times as many', async (gapMs) => {
  const listed = async (count) => {
    const statuses = await statusesOf([opening(count), ...Array.from({ length: count }, (_, at) => ending(at))], gapMs);
    expect(statuses.at(-1).calls).toEqual([]);
    return statuses.reduce((sum, { calls }) => sum + calls.length, 0);
  };
  expect((await listed(300)) / (await listed(30))).toBeLessThan(15);
});

test('quick changes list at most four calls each, until the status is short enough to come for every change', async () => {
  const statuses = await statusesOf([opening(30), ...Array.from({ length: 30 }, (_, at) => ending(at))], 0);
  expect(statuses.map(({ calls }) => calls.length)).toEqual([30, 24, 19, 15, 12, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
});

test('a change of state comes at once, and any other change after a wait', async () => {
  const statuses = await statusesOf([opening(101), ending(0), ending(1, 'running'), ending(2)], 1000);
  expect(statuses.map(({ state, calls, at }) => [state, calls.length, at])).toEqual([
    ['waiting', 101, 1000],
    ['waiting', 100, 2500],
    ['running', 99, 3000],
    ['waiting', 98, 4000],
  ]);
});
