import { now } from '../measure.js';
import type { Remote } from '../processes/remote.js';
import type { Outcome } from '../report/outcome.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import type * as Fill from '../scale/fill.js';
import { FILL, NO_COUNTERS, onEachStore } from '../scale/stores.js';
import type * as Waiting from '../scale/waiting.js';

const WAITING = 10_000;
/** These go first, so that the code is compiled and the heap has grown to its working size. */
const WARM = 1000;
/** A script of three calls, and two more that need approval. */
const PLAN = 'serial-3';
/** Longer than the minute for which an idle engine's thread is kept. */
const THREAD_MS = 70_000;

/** Has every script run in this process until its next approval, and sees what is left of them afterwards. */
async function runEach(node: Remote<typeof Waiting>, ids: string[]): Promise<Outcome> {
  await node.call('advance', ids.slice(0, WARM));
  // While the engines' thread lives, its garbage moves the memory by more than the target allows.
  const before = await node.call('atRest', THREAD_MS);
  const begun = now();
  await node.call('advance', ids.slice(WARM));
  const ms = now() - begun;
  const after = await node.call('atRest', THREAD_MS);
  const keptMb = (measure: keyof typeof after) => (after[measure] - before[measure]) / 1e6;
  return {
    lines: [{ label: `Approve and replay ${number(WAITING)}`, ms: [ms] }],
    figures: [
      { what: 'Memory kept after each has run, MB', value: keptMb('resident'), target: ['under', 20] },
      { what: 'The same, on the heap', value: keptMb('heap') },
      { what: 'Threads a minute later', value: after.threads, target: ['exactly', 0] },
    ],
  };
}

export const waiting: Row = {
  name: 'waiting',
  title: `${number(WAITING)} conversations whose scripts wait for approval`,
  table: 'stores',
  unavailable: NO_COUNTERS,
  async run(arena, stores) {
    const fill = arena.alone<typeof Fill>(FILL);
    const templates = await fill('record', await stores.empty('SQLite'), [PLAN]);
    return onEachStore(async (kind) => {
      const site = await stores.empty(kind);
      const ids = Array.from({ length: WARM + WAITING }, (_, index) => `${kind}${index}`);
      await fill('addCopies', site, templates, PLAN, ids);
      const node = arena.spawn<typeof Waiting>(new URL('../scale/waiting.js', import.meta.url));
      const { addedBytes, threads } = await node.call('serve', site);
      // This takes minutes, and what it looks for is not in the store, so one kind is enough.
      const ran = kind === 'SQLite' ? await runEach(node, ids) : { lines: [], figures: [] };
      const last = String(ids.at(-1));
      if (kind !== 'SQLite') await node.call('advance', [last]);
      await node.call('finish', last);
      await node.close();
      return {
        lines: ran.lines,
        figures: [
          { what: 'Memory added by a start, MB', cost: true, value: addedBytes / 1e6, target: ['under', 20] },
          { what: 'Threads after a start', value: threads, target: ['exactly', 0] },
          ...ran.figures,
        ],
      };
    });
  },
};
