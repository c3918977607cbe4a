import type { Arena } from '../arena.js';
import { median } from '../measure.js';
import type { Line } from '../report/line.js';
import type { Figure } from '../report/outcome.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import type * as Scripting from '../scale/scripting.js';
import { type Kind, NO_COUNTERS, onEachStore, type Stores } from '../scale/stores.js';

const FEW = 1000;
const MANY = 10_000;
/** The first warms the process up, which would otherwise count for the short script and flatter the ratio. */
const COUNTS = [FEW, FEW, FEW, MANY, FEW];
const SCRIPTING = new URL('../scale/scripting.js', import.meta.url);

/** Runs each script in one process, and replays it in another. */
async function measure(arena: Arena, stores: Stores, kind: Kind, family: string) {
  const site = await stores.empty(kind);
  const logBytes = async () => (site.database ? stores.logBytes(site.database) : 0);
  const [first, second] = [arena.spawn<typeof Scripting>(SCRIPTING), arena.spawn<typeof Scripting>(SCRIPTING)];
  await first.call('start', site);
  const runs = [];
  for (const [index, count] of COUNTS.entries()) {
    const [plan, id, before] = [`${family}-${count}`, `${family}${index}`, await logBytes()];
    const { ms, written } = await first.call('run', plan, id);
    runs.push({ count, plan, id, ms, written: site.database ? (await logBytes()) - before : written, replay: 0 });
  }
  await first.close();
  await second.call('start', site);
  for (const run of runs) run.replay = await second.call('replay', run.plan, run.id);
  await second.close();
  return runs.slice(1);
}

function growthOf(name: string, family: string, manner: string): Row {
  return {
    name,
    title: `A script of ${number(FEW)} calls ${manner}, and one of ${number(MANY)}`,
    table: 'stores',
    unavailable: NO_COUNTERS,
    run: (arena, stores) =>
      onEachStore(async (kind) => {
        const runs = await measure(arena, stores, kind, family);
        type Measure = 'ms' | 'written' | 'replay';
        const of = (calls: number, measure: Measure) =>
          runs.filter(({ count }) => count === calls).map((run) => run[measure]);
        const ratio = (what: string, measure: Measure): Figure => ({
          what: `${what}, ${number(MANY)} calls ÷ ${number(FEW)}`,
          value: median(of(MANY, measure)) / median(of(FEW, measure)),
          target: ['at most', 12],
        });
        return {
          lines: [FEW, MANY].flatMap((calls): Line[] => [
            { label: `Run ${number(calls)}`, ms: of(calls, 'ms') },
            { label: `Replay ${number(calls)}`, ms: of(calls, 'replay') },
          ]),
          figures: [
            ratio('Time', 'ms'),
            ratio('Written', 'written'),
            ratio('Replay', 'replay'),
            { what: `Time for ${number(MANY)}, s`, value: median(of(MANY, 'ms')) / 1000 },
            { what: `Written for ${number(MANY)}, MB`, cost: true, value: median(of(MANY, 'written')) / 1e6 },
            { what: `Replay of ${number(MANY)}, s`, value: median(of(MANY, 'replay')) / 1000 },
          ],
        };
      }),
  };
}

export const serialGrowth = growthOf('growth-serial', 'serial', 'in a row');
export const parallelGrowth = growthOf('growth-parallel', 'parallel', 'at once');
