import { join } from 'node:path';
import type { Arena } from '../arena.js';
import { median } from '../measure.js';
import { NODE_22, WITHOUT_PI } from '../node-22.js';
import type { Run } from '../processes/player.js';
import { type Lane, PI, SCRIPT, SCRIPT_LANES } from '../race.js';
import type { Line } from '../report/line.js';
import type { Figure } from '../report/outcome.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import { canCountSyncs, loggingSyncs, syncedCommits } from '../syncs.js';

const STEPS = 1000;
const RUNS = 5;
const SCHEDULE = { gapMs: 0, wait: 'script' } as const;

async function takeTurns(arena: Arena, lanes: readonly Lane[], count: number): Promise<Line[]> {
  const started = [];
  for (const lane of lanes) started.push({ ...lane, player: await arena.player(lane), runs: [] as Run[] });
  // Each keeps the processor busy, so they take it in turns.
  for (let taken = 0; taken < count; taken += 1) {
    for (const { player, runs } of started)
      runs.push(...(await player.call('conversations', [`steps-${STEPS}`], SCHEDULE)));
  }
  await Promise.all(started.map(({ player }) => player.close()));
  return Promise.all(started.map(({ label, runs }) => arena.line(label, runs)));
}

/** In a run of its own, since tracing takes time. The commits of a script with no step are taken off. */
async function commitsPerStep(arena: Arena, lane: Lane, count: number): Promise<number> {
  const place = await arena.place();
  const log = join(place.home, 'syncs.log');
  const player = await arena.coldPlayer(lane, place, loggingSyncs(log));
  await player.call('warmUp', 'warm', SCHEDULE.wait);
  const commitsOf = async (plan: string) => {
    const before = syncedCommits(log, place.data);
    await player.call('conversations', [plan], SCHEDULE);
    return syncedCommits(log, place.data) - before;
  };
  const [none, all] = [await commitsOf('steps-0'), await commitsOf(`steps-${count}`)];
  await player.close();
  if (all - none < count) throw new Error(`${lane.label} synced ${all - none} commits for ${count} steps.`);
  return (all - none) / count;
}

export const steps: Row = {
  name: 'steps',
  title: `${number(STEPS)} instant calls in a row, with a model that answers at once`,
  table: 'scripts',
  async run(arena, _stores, samples) {
    const lines = await takeTurns(arena, SCRIPT_LANES, Math.min(samples, RUNS));
    const [ours = Number.NaN, codeMode = Number.NaN, pi] = lines.map(({ ms }) => median(ms));
    const figures: Figure[] = [{ what: 'Time ÷ code mode', value: ours / codeMode, target: ['at most', 0.75] }];
    if (pi) figures.push({ what: 'Time ÷ pi-durable', value: ours / pi, target: ['under', 1] });
    if (!canCountSyncs()) return { lines, figures, skipped: [...WITHOUT_PI, 'the count of syncs, which needs strace'] };
    // SQLite also syncs its log when it moves it into the database, which adds a few hundredths.
    const value = await commitsPerStep(arena, SCRIPT, STEPS);
    figures.push({ what: 'Synced commits a step', value, target: ['at most', 1.05] });
    if (NODE_22) figures.push({ what: 'The same for pi-durable', value: await commitsPerStep(arena, PI, STEPS / 10) });
    return { lines, figures, skipped: WITHOUT_PI };
  },
  withoutPeers: async (arena, samples) => ({
    lines: await takeTurns(arena, [SCRIPT], Math.min(samples, RUNS)),
    figures: [],
  }),
};
