// Runs the simulation on the build. With --seed it replays one run and prints every step; otherwise it explores.
import { parseArgs } from 'node:util';
import { loadBrokenProduct } from './breakages.js';
import { explore, simulate } from './explore.js';
import { loadProduct } from './product.js';

const names = ['seed', 'crash-before', 'crash-after', 'seeds', 'sweeps', 'break'];
const { values } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: 'string' }])) });
const product = await (values.break ? loadBrokenProduct(values.break) : loadProduct());

if (values.seed) {
  const when = ['before', 'after'].find((each) => values[`crash-${each}`]);
  const crashAt = when && { when, write: Number(values[`crash-${when}`]) };
  const { profile, trace, violation } = await simulate(product, Number(values.seed), crashAt);
  console.log([JSON.stringify(profile), ...trace].join('\n'));
  console.log(violation ? `Broken (${violation.rule}). ${violation.problem}` : 'Every promise held.');
  if (violation) process.exitCode = 1;
} else {
  const [seeds, sweeps] = [Number(values.seeds ?? 100), Number(values.sweeps ?? 0)];
  const onProgress = (seed) => seed % 1000 === 0 && console.error(`Seed ${seed} of ${seeds}`);
  const report = await explore(product, { seeds, sweeps, onProgress });
  if (report.violation && values.break) report.violation.replay += ` --break ${values.break}`;
  console.log(JSON.stringify(report, undefined, 2));
  if (report.violation) process.exitCode = 1;
}
