import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { runSimulation } from '../simulation/command.js';
import { load } from '../simulation/load.js';
import { noPostgres, startPostgres } from '../support/postgres-server.js';
import { killHosts } from './kills.js';

const { PLANTED_BUGS } = load('planted-bugs.ts');
const { SCHEDULE_BUGS } = load('schedules/planted-bugs.ts');

const DEFAULTS = { seeds: 100_000, sweeps: 25, kills: 400, 'cluster-kills': 100 };
const HELP = `Usage: npm run soak -- [--seeds N] [--sweeps N] [--kills N] [--cluster-kills N]

--seeds (${DEFAULTS.seeds})
  The simulation runs the real runtime with a simulated store, Codex, clock, tools and users. It runs as one process, as several on
  one machine, or as the nodes of a cluster. A seed decides the order of everything: crashes, refused writes, drains, a shortage of
  memory, expired leases, frozen nodes and lost notifications. The model writes scripts, which run on the real engine, and mends those
  that fail. Conversations are deleted, imported and forked while old handles stay in use. Checks that share no code with the runtime
  see every write, tool start and model input. A failing seed prints the command that replays it exactly.

  For every 50 seeds there is one night of schedules with a clock change, on up to three nodes that crash and freeze. A calendar that
  is written out in the test says when each schedule is due.

  Bugs are planted, one at a time, to show that the checks can fail.

  Not simulated are large imports, long results, polled calls, withdrawn messages, the deletion of a child by itself, functions of the
  context, the keys of calls, compact() and the pruning of the activity.

--sweeps (${DEFAULTS.sweeps})
  This many seeds are repeated with a crash just before, and just after, each of their writes.

--kills (${DEFAULTS.kills}), --cluster-kills (${DEFAULTS['cluster-kills']})
  A real host on SQLite, or a real node on PostgreSQL, gets SIGKILL just after a seeded step of its work. It runs the real Codex with a
  scripted model, so these runs also depend on timing.`;
/** A process gets slower over thousands of seeds. */
const BATCH_SEEDS = 2000;
const MAX_VIOLATIONS = 30;

const options = Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: 'string' }]));
const counts = { ...DEFAULTS };
const { help, ...given } = parseArgs({ options: { ...options, help: { type: 'boolean' } } }).values;
if (help) {
  console.log(HELP);
  process.exit();
}
for (const [name, value] of Object.entries(given)) {
  if (!/^\d+$/.test(value)) throw new Error(`--${name} takes a whole number.`);
  counts[name] = Number(value);
}
if (noPostgres && counts['cluster-kills'] > 0) throw new Error('Install PostgreSQL, or pass --cluster-kills 0.');

function conclude(passed, ...lines) {
  console.log(`${passed ? 'ok    ' : 'FAILED'} ${lines.join('\n       ')}`);
  if (!passed) process.exitCode = 1;
}

async function plantBugs(bugs, flags = '') {
  for (const [name, { rule }] of Object.entries(bugs)) {
    const { seeds: seed, violation: found } = JSON.parse(await runSimulation(`--seeds 300 --break ${name}${flags}`));
    conclude(found?.rule === rule, found ? `${name} is caught at seed ${seed}. ${found.problem}` : `${name} is missed`);
  }
}

/** Each core takes the next batch of seeds. A broken promise ends no batch, so that one soak finds many. */
async function simulate() {
  const size = Math.min(BATCH_SEEDS, Math.ceil(counts.seeds / availableParallelism()));
  const reports = [];
  let next = 1;
  const work = async () => {
    while (next <= counts.seeds) {
      const [first, last] = [next, Math.min(next + size - 1, counts.seeds)];
      next = last + 1;
      for (let from = first; from <= last; ) {
        if (reports.filter(({ violation }) => violation).length >= MAX_VIOLATIONS) return;
        const report = JSON.parse(await runSimulation(`--from ${from} --seeds ${last} --sweeps ${counts.sweeps}`));
        reports.push(report);
        from += report.seeds;
        if (report.violation) console.error(`Broken (${report.violation.rule}): ${report.violation.replay}`);
      }
      console.error(`Seeds ${first} to ${last} of ${counts.seeds} are done.`);
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  const sum = (name) => reports.reduce((total, report) => total + report[name], 0);
  const violations = reports.flatMap(({ violation }) => violation ?? []);
  conclude(
    violations.length === 0,
    `${sum('seeds')} seeds in ${sum('runs')} runs: ${sum('steps')} steps, ${sum('writes')} writes`,
    `${sum('crashes')} crashes, ${sum('refusals')} refused writes, ${sum('takeovers')} takeovers from a live node, ${sum('deletes')} deletes`,
    `${sum('scripts')} scripts: ${sum('reused')} of their calls were reused, and ${sum('inDoubt')} refused as in doubt`,
    ...violations.flatMap(({ problem, replay }) => [problem, `Replay it with: ${replay}`]),
  );
}

/** A night of schedules takes about as long as several other seeds, so it gets a share of their count. */
async function simulateSchedules() {
  await plantBugs(SCHEDULE_BUGS, ' --schedules');
  const flags = `--seeds ${Math.ceil(counts.seeds / 50)} --sweeps ${Math.ceil(counts.sweeps / 10)} --schedules`;
  const { seeds, runs, crashes, fired, merged, skipped, violation } = JSON.parse(await runSimulation(flags));
  conclude(
    !violation,
    `${seeds} nights of schedules in ${runs} runs, with ${crashes} crashes: ${fired} fired, ${merged} merged, ${skipped} skipped`,
    ...(violation ? [violation.problem, `Replay it with: ${violation.replay}`] : []),
  );
}

async function kill(store, wanted, database) {
  let done = 0;
  const onKill = () => ++done % 50 === 0 && console.error(`${store}: kill ${done} of ${wanted}`);
  const totals = await killHosts({ kills: wanted, database, onKill });
  const { kills, midWork, conversations, calls, deferred, children, scripts, inScripts, unknown, problems } = totals;
  conclude(
    problems.length === 0,
    `${store}: ${kills} kills in ${conversations} conversations, ${midWork} of them with work unfinished`,
    `${calls} calls: ${deferred} deferred, ${children} to a child, and ${unknown} with an unknown outcome`,
    `${scripts} scripts, and ${inScripts} kills while one was open`,
    ...problems,
  );
}

async function killNodes(wanted) {
  const server = await startPostgres([]);
  try {
    await kill('PostgreSQL', wanted, await server.database());
  } finally {
    await server.close();
  }
}

await Promise.all([
  counts.seeds > 0 && plantBugs(PLANTED_BUGS).then(simulate).then(simulateSchedules),
  counts.kills > 0 && kill('SQLite', counts.kills),
  counts['cluster-kills'] > 0 && killNodes(counts['cluster-kills']),
]);
