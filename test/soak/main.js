// npm run soak -- [--seeds N] [--sweeps N] [--kills N]
import { parseArgs } from 'node:util';
import { BREAKAGES, loadBrokenProduct } from '../simulation/breakages.js';
import { explore } from '../simulation/explore.js';
import { loadProduct } from '../simulation/product.js';
import { killHosts } from './kills.js';

const DEFAULTS = { seeds: 10_000, sweeps: 25, kills: 200 };
const SEEDS_PER_BREAKAGE = 100;

const options = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: 'string' }]));
const counts = { ...DEFAULTS };
for (const [name, value] of Object.entries(parseArgs({ options }).values)) {
  if (!/^\d+$/.test(value)) throw new Error(`--${name} takes a whole number.`);
  counts[name] = Number(value);
}

function conclude(passed, ...lines) {
  console.log(`${passed ? 'ok    ' : 'FAILED'} ${lines.join('\n       ')}`);
  if (!passed) process.exitCode = 1;
}

function progress(what, total) {
  return (done) => process.stderr.isTTY && process.stderr.write(`${done} of ${total} ${what}\r`);
}

async function simulation() {
  const report = await explore(await loadProduct(), { ...counts, onProgress: progress('seeds', counts.seeds) });
  const { seeds, runs, steps, writes, crashes, violation } = report;
  conclude(
    !violation,
    `${seeds} seeds in ${runs} runs: ${steps} steps, ${writes} writes, ${crashes} crashes`,
    ...(violation ? [violation.problem, `Replay it with: ${violation.replay}`] : []),
  );
  for (const [name, { rule }] of Object.entries(BREAKAGES)) {
    const { seeds: seed, violation: found } = await explore(await loadBrokenProduct(name), {
      seeds: SEEDS_PER_BREAKAGE,
    });
    conclude(found?.rule === rule, found ? `${name} is caught at seed ${seed}. ${found.problem}` : `${name} is missed`);
  }
}

async function realKills() {
  const totals = await killHosts(counts.kills, progress('kills', counts.kills));
  const { kills, midWork, conversations, calls, unknown, problems } = totals;
  conclude(
    problems.length === 0,
    `${kills} kills in ${conversations} conversations, ${midWork} of them with work unfinished`,
    `${calls} calls, ${unknown} of them with an unknown outcome`,
    ...problems,
  );
}

await simulation();
await realKills();
