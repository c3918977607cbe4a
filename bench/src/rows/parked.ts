import { setTimeout as sleep } from 'node:timers/promises';
import type { Arena } from '../arena.js';
import { oneCertificateEnv } from '../environment.js';
import { median } from '../measure.js';
import type { Figure } from '../report/outcome.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import type * as Fill from '../scale/fill.js';
import { LARGE } from '../scale/population.js';
import type { Site } from '../scale/site.js';
import { FILL, type Kind, NO_COUNTERS, onEachStore, type Stores } from '../scale/stores.js';
import type * as Waking from '../scale/waking.js';

const SMALL = 100;
const DUE = 1000;
const RUNS = 7;
/** Longer than the second after which a node looks at the store again. */
const LINGER_MS = 1200;
/** Time to store the conversations that are to fall due, and to start the nodes. */
const DUE_IN_MS = 3000;
/** One that has not answered by then counts as lost. */
const GIVE_UP_MS = 180_000;
const WAKING = new URL('../scale/waking.js', import.meta.url);

async function fallDue(arena: Arena, stores: Stores, site: Site, kind: Kind, nodeCount: number) {
  const ids = Array.from({ length: DUE }, (_, index) => `${kind}_${nodeCount}_${index}`);
  // The nodes start once all are stored, so none is woken early however long the storing takes.
  const dueAt = Date.now() + DUE_IN_MS;
  await arena.alone<typeof Fill>(FILL)('addDue', site, await stores.templates(), ids, dueAt);
  const start = async () => {
    const { home } = await stores.arena.place();
    // This only makes Codex quicker.
    const node = arena.spawn<typeof Waking>(WAKING, await oneCertificateEnv(home));
    await node.call('serve', { ...site, home });
    return node;
  };
  const nodes = await Promise.all(Array.from({ length: nodeCount }, start));
  await nodes[0]?.call('untilQuiet', ids, GIVE_UP_MS);
  const ms = Date.now() - dueAt;
  // A second waking gets the time to show.
  await sleep(LINGER_MS);
  await Promise.all(nodes.map((node) => node.close()));

  const histories = await arena.alone<typeof Waking>(WAKING)('count', site, ids);
  const traffic = await stores.arena.traffic(ids.map((id) => ({ id })));
  const counts = histories.map(({ results, answers }, index) => [results, answers, traffic[index]?.requests ?? 0]);
  const where = nodeCount === 1 ? 'one node' : `${nodeCount} nodes`;
  const wrong = counts.filter((each) => each.some((count) => count !== 1)).length;
  const figure: Figure = { what: `Lost or woken twice, ${where}`, value: wrong, target: ['exactly', 0] };
  return { line: { label: `Wake ${number(DUE)} on ${where}`, ms: [ms] }, figure, ms };
}

export const parked: Row = {
  name: 'parked',
  title: `${SMALL} and ${number(LARGE)} parked conversations, and ${number(DUE)} that fall due together`,
  table: 'stores',
  unavailable: NO_COUNTERS,
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const [small, large] = [await stores.filled(kind, SMALL), await stores.filled(kind, LARGE)];
      const alone = arena.alone<typeof Waking>(WAKING);
      const smallMs: number[] = [];
      const largeMs: number[] = [];
      while (smallMs.length < RUNS) {
        smallMs.push((await alone('timeResume', small)).ms);
        largeMs.push((await alone('timeResume', large)).ms);
      }
      const addedMb = async (site: Site) => (await alone('timeResume', site, LINGER_MS)).addedBytes / 1e6;
      const [smallMb, largeMb] = await Promise.all([addedMb(small), addedMb(large)]);
      const one = await fallDue(arena, stores, large, kind, 1);
      const three = await fallDue(arena, stores, large, kind, 3);
      return {
        lines: [
          { label: `Resume at ${SMALL}`, ms: smallMs },
          { label: `Resume at ${number(LARGE)}`, ms: largeMs },
          one.line,
          three.line,
        ],
        figures: [
          // The same, but for the jitter of a few milliseconds in a new process. Reading all would give 1,000.
          { what: '`resumeAll`, large ÷ small', value: median(largeMs) / median(smallMs), target: ['at most', 1.5] },
          { what: '`resumeAll`, large, ms', value: median(largeMs) },
          { what: 'Memory added, large, MB', cost: true, value: largeMb, target: ['under', 20] },
          { what: 'The same, small', value: smallMb },
          one.figure,
          three.figure,
          { what: `Waking ${number(DUE)} on one node, s`, value: one.ms / 1000 },
        ],
      };
    }),
};
