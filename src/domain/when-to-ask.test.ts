import { expect, test } from 'vitest';
import { whenToAsk } from './when-to-ask.js';

const NEVER = Number.POSITIVE_INFINITY;
const call = (list, kind = 'running', name = 'job') => ({ list, name, phase: { kind } });
const result = (list, urgent = false) => ({ kind: 'result', list, urgent });
const [MESSAGE, NOTICE] = [{ kind: 'message' }, { kind: 'notice' }];

function ask({
  turn = 'none',
  unread = [],
  calls = [],
  stall = undefined,
  held = undefined,
  waitedMs = 0,
  ...control
}) {
  const response = held && { tookMs: 300, missed: [], graceMsOf: (name) => ({ patient: 700 })[name], ...held };
  const timing = { now: 1000, waitedMs, owedMs: waitedMs, longestRetryMs: 5000, held: response };
  return whenToAsk({ turn, unread, calls, stall, control }, timing);
}

test('between turns, only unread input or a turn that was cut off calls for a request', () => {
  expect(ask({ calls: [call('a', 'awaitingApproval')] })).toBe(NEVER);
  expect(ask({ turn: 'forced' })).toBe(0);
  expect(ask({ unread: [result('a')] })).toBe(0);
  expect(ask({ unread: [MESSAGE], stall: { code: 'runaway' } })).toBe(NEVER);
});

test('a result waits a moment for other open calls, and a message never does', () => {
  expect(ask({ unread: [result('a')], calls: [call('a')], waitedMs: 20 })).toBe(30);
  expect(ask({ unread: [result('a'), MESSAGE], calls: [call('a')] })).toBe(0);
});

test('a retry waits for its time, but not for longer than the longest wait if the clock is set back', () => {
  expect(ask({ unread: [MESSAGE], retry: { at: 1250 } })).toBe(250);
  expect(ask({ turn: 'forced', retry: { at: 9e9 }, waitedMs: 1000 })).toBe(4000);
});

test.each(['open', 'none'])('a wait for all outlasts the results of its list, with the turn %s', (turn) => {
  const waiting = { turn, wait: { mode: 'all', list: 'b' }, calls: [call('a'), call('b')], waitedMs: 500 };
  expect(ask({ ...waiting, unread: [result('b')] })).toBe(NEVER);
  expect(ask({ ...waiting, unread: [result('b')], calls: [call('a')] })).toBe(0);
  for (const trigger of [MESSAGE, NOTICE, result('a'), result('b', true)])
    expect(ask({ ...waiting, unread: [trigger] })).toBe(0);
  expect(ask({ ...waiting, calls: [call('b', 'awaitingApproval')] })).toBe(NEVER);
});

test('a wait with no list is for every open call', () => {
  const waiting = { turn: 'open', wait: { mode: 'all' }, unread: [result('a')] };
  expect([ask({ ...waiting, calls: [call('b')] }), ask(waiting)]).toEqual([NEVER, 0]);
});

test('under any, the first result waits about one response for the rest of its list', () => {
  const waiting = {
    turn: 'open',
    wait: { mode: 'any', list: 'a' },
    held: { wait: 'any', list: 'a' },
    calls: [call('a')],
  };
  expect(ask(waiting)).toBe(NEVER);
  expect(ask({ ...waiting, unread: [result('a')], waitedMs: 100 })).toBe(200);
  expect(ask({ ...waiting, unread: [NOTICE], waitedMs: 100 })).toBe(0);
});

test("under none, the request waits for each tool's grace, unless its call awaits approval", () => {
  const going = { turn: 'open', held: { wait: 'none', list: 'a' } };
  expect(ask({ ...going, calls: [call('a'), call('a', 'running', 'patient')], waitedMs: 50 })).toBe(650);
  expect(ask({ ...going, calls: [call('a'), call('a', 'awaitingApproval', 'patient')] })).toBe(100);
  expect(ask({ ...going, calls: [call('a')], unread: [NOTICE] })).toBe(0);
});
