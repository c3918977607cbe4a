import { setTimeout as sleep } from 'node:timers/promises';
import type { Arena } from '../arena.js';
import { oneCertificateEnv } from '../environment.js';
import { median } from '../measure.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import type * as Fill from '../scale/fill-schedules.js';
import { LARGE } from '../scale/population.js';
import type * as Scheduling from '../scale/scheduling.js';
import type { Site } from '../scale/site.js';
import { type Kind, NO_COUNTERS, onEachStore, type Stores } from '../scale/stores.js';

const SMALL = 100;
const DUE = 1000;
const RUNS = 7;
/** Long enough for a node to look at the store three more times. */
const LINGER_MS = 3200;
/** Time to store the schedules that are to fall due, and to start the nodes. */
const DUE_IN_MS = 6000;
/** The node is killed in the middle of its firings, just after this many. */
const FIRED_BEFORE_KILL = 30;
/** One that has not answered by then counts as lost. */
const GIVE_UP_MS = 180_000;
const SCHEDULING = new URL('../scale/scheduling.js', import.meta.url);
const FILL = new URL('../scale/fill-schedules.js', import.meta.url);

async function loaded(arena: Arena) {
  const node = arena.spawn<typeof Scheduling>(SCHEDULING);
  await node.call('ping');
  return node;
}

async function fallDue(arena: Arena, stores: Stores, site: Site, kind: Kind) {
  const ids = Array.from({ length: DUE }, (_, index) => `due_${kind}_${index}`);
  const dueAt = Date.now() + DUE_IN_MS;
  await arena.alone<typeof Scheduling>(SCHEDULING)('addDue', site, ids, dueAt);
  const start = async (untilFired: number) => {
    const { home } = await stores.arena.place();
    // This only makes Codex quicker.
    const node = arena.spawn<typeof Scheduling>(SCHEDULING, await oneCertificateEnv(home));
    await node.call('serve', { ...site, home }, untilFired);
    return node;
  };
  const killed = start(FIRED_BEFORE_KILL).then((node) => node.kill());
  const survivors = await Promise.all([start(0), start(0)]);
  const gaveUp = sleep(GIVE_UP_MS, undefined, { ref: false }).then(() => {
    throw new Error(`The node that was to be killed did not fire ${FIRED_BEFORE_KILL} schedules.`);
  });
  await Promise.race([killed, gaveUp]);
  const lastFiredAt = await survivors[0].call('untilAnswered', GIVE_UP_MS);
  const answeredMs = Date.now() - dueAt;
  // A second firing gets the time to show.
  await sleep(1200);
  await Promise.all(survivors.map((node) => node.close()));
  const wrong = await arena.alone<typeof Scheduling>(SCHEDULING)('countWrong', site, ids);
  return { wrong, firedMs: lastFiredAt - dueAt, answeredMs };
}

export const schedules: Row = {
  name: 'schedules',
  title: `${SMALL} and ${number(LARGE)} schedules, and ${number(DUE)} that fall due on three nodes, of which one is killed`,
  table: 'stores',
  unavailable: NO_COUNTERS,
  run: (arena, stores, samples) =>
    onEachStore(async (kind) => {
      const alone = arena.alone<typeof Scheduling>(SCHEDULING);
      const [small, large] = [await stores.empty(kind), await stores.empty(kind)];
      const filling = arena.alone<typeof Fill>(FILL);
      await Promise.all([filling('fill', small, SMALL), filling('fill', large, LARGE)]);
      await stores.vacuum(large);
      const smallMs: number[] = [];
      const largeMs: number[] = [];
      while (smallMs.length < Math.min(RUNS, samples)) {
        // Loading the modules takes most of a process's time and is not measured, so the two do that together.
        const [first, second] = await Promise.all([loaded(arena), loaded(arena)]);
        smallMs.push((await first.call('startUp', small).finally(first.close)).ms);
        largeMs.push((await second.call('startUp', large).finally(second.close)).ms);
      }
      const [few, many] = await Promise.all([alone('startUp', small, LINGER_MS), alone('startUp', large, LINGER_MS)]);
      const { wrong, firedMs, answeredMs } = await fallDue(arena, stores, large, kind);
      return {
        lines: [
          { label: `Start at ${SMALL}`, ms: smallMs },
          { label: `Start at ${number(LARGE)}`, ms: largeMs },
        ],
        figures: [
          { what: 'Start-up, large ÷ small', value: median(largeMs) / median(smallMs), target: ['at most', 1.5] },
          {
            what: 'Memory, large less small, MB',
            value: (many.addedBytes - few.addedBytes) / 1e6,
            target: ['under', 20],
          },
          { what: 'CPU while none is due, large, ms a second', value: many.idleCpuMs / (LINGER_MS / 1000) },
          { what: 'The same, small', value: few.idleCpuMs / (LINGER_MS / 1000) },
          { what: 'Lost or fired twice', value: wrong, target: ['exactly', 0] },
          { what: `Until all ${number(DUE)} have fired, s`, value: firedMs / 1000 },
          { what: 'Until all are answered, s', value: answeredMs / 1000 },
        ],
      };
    }),
};
