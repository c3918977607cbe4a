// npm run soak -- [--seeds N] [--sweeps N] [--kills N]
import { parseArgs } from 'node:util';
import { runSimulation } from '../simulation/command.js';
import { load } from '../simulation/load.js';
import { killHosts } from './kills.js';

const { PLANTED_BUGS } = load('planted-bugs.ts');

const DEFAULTS = { seeds: 10_000, sweeps: 25, kills: 200 };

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

async function simulation() {
  const report = JSON.parse(await runSimulation(`--seeds ${counts.seeds} --sweeps ${counts.sweeps}`));
  const { seeds, runs, steps, writes, crashes, violation } = report;
  conclude(
    !violation,
    `${seeds} seeds in ${runs} runs: ${steps} steps, ${writes} writes, ${crashes} crashes`,
    ...(violation ? [violation.problem, `Replay it with: ${violation.replay}`] : []),
  );
  for (const [name, { rule }] of Object.entries(PLANTED_BUGS)) {
    const { seeds: seed, violation: found } = JSON.parse(await runSimulation(`--seeds 300 --break ${name}`));
    conclude(found?.rule === rule, found ? `${name} is caught at seed ${seed}. ${found.problem}` : `${name} is missed`);
  }
}

async function realKills() {
  const onProgress = (done) => done % 20 === 0 && console.error(`Kill ${done} of ${counts.kills}`);
  const totals = await killHosts(counts.kills, onProgress);
  const { kills, midWork, conversations, calls, deferred, children, unknown, problems } = totals;
  conclude(
    problems.length === 0,
    `${kills} kills in ${conversations} conversations, ${midWork} of them with work unfinished`,
    `${calls} calls: ${deferred} deferred, ${children} to a child, and ${unknown} with an unknown outcome`,
    ...problems,
  );
}

await Promise.all([simulation(), realKills()]);
