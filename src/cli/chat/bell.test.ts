import { expect, test } from 'vitest';
import { Bell } from './bell.js';

const live = { status: {}, pendingCalls: [] };
const asks = { type: 'approval' };

function ended(ms: number, ending = 'done') {
  const result = { ending, startedAt: 0, endedAt: ms };
  return { type: 'ended', call: { result }, result };
}

test('it is silent for what happened before the attach, and rings once for what comes together', () => {
  const bell = new Bell();
  expect(bell.rings({}, [ended(9000), asks], 0)).toBe(false);
  expect(bell.rings(live, [asks], 0)).toBe(false);
  expect([0, 10, 2000].map((now) => bell.rings(live, [asks], now))).toEqual([true, false, true]);
});

test.each([
  [9000, 'done', true],
  [9000, 'failed', true],
  [9000, 'timed_out', true],
  [200, 'done', false],
  [9000, 'cancelled', false],
  [9000, 'stopped', false],
])('a call of %i ms that is %s rings: %s', (ms, ending, rings) => {
  const bell = new Bell();
  bell.rings(live, [], 0);
  expect(bell.rings(live, [ended(ms, ending)], 0)).toBe(rings);
});

test("a command's prompt rings once, when the model has left it unanswered", () => {
  const bell = new Bell();
  bell.rings(live, [], 0);
  const pendingCalls = [{ terminal: { prompt: 'Apply?' } }];
  const rings = (state: string, at: number) => bell.rings({ status: { state }, pendingCalls }, [], at * 2000);
  expect(['running', 'waiting', 'waiting'].map(rings)).toEqual([false, true, false]);
});
