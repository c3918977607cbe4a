import { plantedBug } from './planted-bugs.js';
import { type Plan, type Violation, World } from './world.js';

export interface Search {
  readonly from?: number;
  readonly seeds: number;
  readonly sweeps?: number;
  readonly bug?: string;
}

const COUNTS = [
  'steps',
  'writes',
  'crashes',
  'refusals',
  'takeovers',
  'deletes',
  'drains',
  'thaws',
  'scripts',
  'reused',
  'inDoubt',
] as const;

interface Report extends Record<'seeds' | 'runs' | (typeof COUNTS)[number], number> {
  /** `replay` is the command that repeats the run. */
  readonly violation?: Violation & { readonly replay: string };
}

export function simulate(plan: Plan): Promise<World> {
  return runWatched(new World(plan));
}

/** One run. An error that the runtime leaves unhandled would end a real host, so it counts as a broken promise. */
export async function runWatched<Run extends Pick<World, 'run' | 'fail'>>(world: Run): Promise<Run> {
  const unhandled = (error: unknown) => world.fail('unhandled', String(error instanceof Error ? error.stack : error));
  process.on('unhandledRejection', unhandled);
  try {
    await world.run();
  } finally {
    process.off('unhandledRejection', unhandled);
  }
  return world;
}

/**
 * Runs seeds `from` to `seeds`. Each one up to `sweeps` is then run again twice for every write that it made, with a crash
 * just before and just after that write takes effect. It stops at the first broken promise. A planted bug can break
 * several, so with one it goes on until the bug's own rule has caught it.
 */
export async function explore({ from = 1, seeds, sweeps = 0, bug }: Search): Promise<Report> {
  const totals = {
    seeds: 0,
    runs: 0,
    steps: 0,
    writes: 0,
    crashes: 0,
    refusals: 0,
    takeovers: 0,
    deletes: 0,
    drains: 0,
    thaws: 0,
    scripts: 0,
    reused: 0,
    inDoubt: 0,
  };
  for (let seed = from; seed <= seeds; seed += 1) {
    totals.seeds += 1;
    const plans: Plan[] = [{ seed, bug }];
    for (const plan of plans) {
      const world = await simulate(plan);
      totals.runs += 1;
      for (const count of COUNTS) totals[count] += world[count];
      const { violation } = world;
      if (violation && (!bug || violation.rule === plantedBug(bug).rule))
        return { ...totals, violation: { ...violation, replay: replayOf(plan) } };
      if (!plan.crashAt && seed <= sweeps) plans.push(...crashesAtEachWrite(plan, world.writes));
    }
  }
  return totals;
}

export function replayOf({ seed, crashAt, bug }: Plan): string {
  const crash = crashAt ? ` --crash-${crashAt.when} ${crashAt.write}` : '';
  return `node test/simulation/main.js --seed ${seed}${crash}${bug ? ` --break ${bug}` : ''}`;
}

export function crashesAtEachWrite(plan: Plan, writes: number): Plan[] {
  return Array.from({ length: 2 * writes }, (_, index) => ({
    ...plan,
    crashAt: { write: 1 + (index >> 1), when: index % 2 === 0 ? 'before' : 'after' },
  }));
}
