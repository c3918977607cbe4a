import { parseArgs } from 'node:util';
import { explore, simulate } from './explore.js';

const text = { type: 'string' } as const;
const options = { seed: text, 'crash-before': text, 'crash-after': text, seeds: text, sweeps: text, break: text };

/** With `--seed` it replays one run and prints every step; otherwise it explores. Returns whether every promise held. */
export async function main(args: string[]): Promise<boolean> {
  const { values } = parseArgs({ args, options });
  const bug = values.break;
  if (values.seed) {
    const when = (['before', 'after'] as const).find((each) => values[`crash-${each}`]);
    const crashAt = when && { when, write: Number(values[`crash-${when}`]) };
    const { profile, trace, violation } = await simulate({ seed: Number(values.seed), crashAt, bug });
    console.log([JSON.stringify(profile), ...trace].join('\n'));
    console.log(violation ? `Broken (${violation.rule}). ${violation.problem}` : 'Every promise held.');
    return !violation;
  }
  const [seeds, sweeps] = [Number(values.seeds ?? 100), Number(values.sweeps ?? 0)];
  const onProgress = (seed: number) => seed % 1000 === 0 && console.error(`Seed ${seed} of ${seeds}`);
  const report = await explore({ seeds, sweeps, bug, onProgress });
  console.log(JSON.stringify(report, undefined, 2));
  return !report.violation;
}
