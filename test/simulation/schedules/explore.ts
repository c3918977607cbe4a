import { crashesAtEachWrite, replayOf, runWatched, type Search } from '../explore.js';
import type { Plan } from '../world.js';
import { SCHEDULE_BUGS } from './planted-bugs.js';
import { ScheduleWorld } from './world.js';

export async function simulateSchedules(plan: Plan): Promise<ScheduleWorld> {
  return runWatched(new ScheduleWorld(plan));
}

/** Like `explore` of the main simulation. */
export async function exploreSchedules({ from = 1, seeds, sweeps = 0, bug }: Search) {
  const totals = { seeds: 0, runs: 0, crashes: 0, fired: 0, merged: 0, skipped: 0, changed: 0 };
  for (let seed = from; seed <= seeds; seed += 1) {
    totals.seeds += 1;
    const plans: Plan[] = [{ seed, bug }];
    for (const plan of plans) {
      const { violation, crashes, writes, checks } = await simulateSchedules(plan);
      for (const [name, count] of Object.entries({ runs: 1, crashes, ...checks.counts }))
        totals[name as keyof typeof totals] += count;
      if (violation && (!bug || violation.rule === SCHEDULE_BUGS[bug]?.rule))
        return { ...totals, violation: { ...violation, replay: `${replayOf(plan)} --schedules` } };
      if (!plan.crashAt && seed <= sweeps) plans.push(...crashesAtEachWrite(plan, writes));
    }
  }
  return { ...totals, violation: undefined };
}
