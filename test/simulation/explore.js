import { World } from './world.js';

/** One run. An error that the runtime leaves unhandled would end a real host, so it counts as a broken promise. */
export async function simulate(product, seed, crashAt) {
  const world = new World(product, seed, crashAt);
  const unhandled = (error) => world.fail('unhandled', String(error?.stack));
  process.on('unhandledRejection', unhandled);
  try {
    await world.run();
  } finally {
    process.off('unhandledRejection', unhandled);
  }
  return world;
}

/**
 * Runs seeds 1 to `seeds`. Each of the first `sweeps` is then run again twice for every write that it made, with a crash
 * just before and just after that write takes effect. It stops at the first broken promise.
 */
export async function explore(product, { seeds, sweeps = 0, onProgress }) {
  const totals = { seeds: 0, runs: 0, steps: 0, writes: 0, crashes: 0 };
  for (let seed = 1; seed <= seeds; seed += 1) {
    totals.seeds += 1;
    onProgress?.(seed);
    const plans = [undefined];
    for (const crashAt of plans) {
      const world = await simulate(product, seed, crashAt);
      totals.runs += 1;
      for (const count of ['steps', 'writes', 'crashes']) totals[count] += world[count];
      if (world.violation) return { ...totals, violation: { ...world.violation, replay: replayOf(seed, crashAt) } };
      if (crashAt || seed > sweeps) continue;
      for (let write = 1; write <= world.writes; write += 1)
        plans.push({ write, when: 'before' }, { write, when: 'after' });
    }
  }
  return totals;
}

function replayOf(seed, crashAt) {
  return `node test/simulation/main.js --seed ${seed}${crashAt ? ` --crash-${crashAt.when} ${crashAt.write}` : ''}`;
}
