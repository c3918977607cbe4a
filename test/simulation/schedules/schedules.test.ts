import { expect, test } from 'vitest';
import { load } from '../load.js';
import { SCHEDULE_BUGS } from './planted-bugs.js';

const { exploreSchedules, simulateSchedules } = load('schedules/explore.ts');

test.each(Object.entries(SCHEDULE_BUGS))('%s is caught, and its seed repeats the fault', async (bug, { rule }) => {
  const { violation, seeds: seed } = await exploreSchedules({ seeds: 100, bug });
  expect(violation).toMatchObject({ rule });
  expect((await simulateSchedules({ seed, bug })).violation).toEqual({ rule, problem: violation.problem });
});

test('each due time is recorded once across both clock changes, whatever happens to the nodes', async () => {
  const { violation, ...counts } = await exploreSchedules({ seeds: 40 });
  expect(violation).toBeUndefined();
  for (const [name, count] of Object.entries(counts)) expect(count, name).toBeGreaterThan(0);
}, 120_000);
