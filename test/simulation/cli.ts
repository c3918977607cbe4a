import { parseArgs } from 'node:util';
import { explore, simulate } from './explore.js';
import { exploreSchedules, simulateSchedules } from './schedules/explore.js';

const text = { type: 'string' } as const;
const options = {
  seed: text,
  'crash-before': text,
  'crash-after': text,
  from: text,
  seeds: text,
  sweeps: text,
  break: text,
  schedules: { type: 'boolean' } as const,
};

/** With `--seed` it replays one run and prints every step; otherwise it explores. Returns whether every promise held. */
export async function main(args: string[]): Promise<boolean> {
  const { values } = parseArgs({ args, options });
  const bug = values.break;
  const [runOne, search] = values.schedules ? [simulateSchedules, exploreSchedules] : [simulate, explore];
  if (values.seed) {
    const when = (['before', 'after'] as const).find((each) => values[`crash-${each}`]);
    const crashAt = when && { when, write: Number(values[`crash-${when}`]) };
    const { profile, trace, violation } = await runOne({ seed: Number(values.seed), crashAt, bug, traced: true });
    console.log([JSON.stringify(profile), ...trace].join('\n'));
    console.log(violation ? `Broken (${violation.rule}). ${violation.problem}` : 'Every promise held.');
    return !violation;
  }
  // Stacks are slow to take, and the replay has them.
  Error.stackTraceLimit = 0;
  const { from = 1, seeds = 100, sweeps = 0 } = values;
  const report = await search({ from: Number(from), seeds: Number(seeds), sweeps: Number(sweeps), bug });
  console.log(JSON.stringify(report, undefined, 2));
  return !report.violation;
}
