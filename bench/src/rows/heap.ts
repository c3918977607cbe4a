import { setTimeout as sleep } from 'node:timers/promises';
import { call, calls, type ModelRequest, script, scriptedModel } from '../../../dist/testing/index.js';
import type { Arena } from '../arena.js';
import { PLAIN_ENV } from '../environment.js';
import type { Figure } from '../report/outcome.js';
import type { Row } from '../row.js';
import type * as Heavy from '../scale/heavy.js';
import type { Site } from '../scale/site.js';
import { onEachStore } from '../scale/stores.js';

const HEAVY = new URL('../scale/heavy.js', import.meta.url);
const SMALL_HEAP = { ...PLAIN_ENV, NODE_OPTIONS: '--max-old-space-size=512' };
/** Until a killed node's leases have ended, no other node may touch its conversations. */
const LEASE_MS = 11_000;
const LONG = 10_000_000;
/** A neighbour and a stop count as served if they take no longer. */
const SERVED: Figure['target'] = ['at most', 10];

const LOADS: Record<string, Heavy.Load> = {
  '1 of 2 GB': { conversations: 1, messages: 9, calls: 24, chars: LONG },
  '100 of 80 MB': { conversations: 100, messages: 1, calls: 8, chars: LONG },
  // These results are too short to be stored apart, so the conversations must take turns.
  '10 of 80 MB in short results': { conversations: 10, messages: 1, calls: 5400, chars: 15_000, inScript: true },
};

function respond({ purpose, message }: ModelRequest) {
  if (purpose === 'checkpoint') return 'Text was dumped.';
  if (message === 'Start the job.') return call('job');
  if (!message?.startsWith('{')) return 'Done.';
  const { calls: count, chars, inScript } = JSON.parse(message) as Heavy.Load;
  return inScript
    ? script(
        `await Promise.all(Array.from({ length: ${count} }, async () => void (await tools.dump({ chars: ${chars} }))))`,
      )
    : calls(Array(count).fill({ name: 'dump', arguments: { chars } }), { wait: 'all' });
}

async function measure(arena: Arena, site: Site, name: string, load: Heavy.Load): Promise<Figure[]> {
  const filling = arena.spawn<typeof Heavy>(HEAVY, SMALL_HEAP);
  await filling.call('fill', site, load);
  await filling.close();
  // It has a heap of the usual size, in which all the jobs can run at once.
  const working = arena.spawn<typeof Heavy>(HEAVY);
  await working.call('startJobs', site, load);
  await working.kill();
  if (site.database) await sleep(LEASE_MS);
  const resuming = arena.spawn<typeof Heavy>(HEAVY, SMALL_HEAP);
  const { all, neighbour, stop } = await resuming.call('resume', site, load);
  await resuming.close();
  return [
    { what: `${name}: all finish, s`, cost: true, value: all / 1000 },
    { what: `${name}: a neighbour is answered, s`, value: neighbour / 1000, target: SERVED },
    { what: `${name}: one is stopped, s`, value: stop / 1000, target: SERVED },
  ];
}

export const heap: Row = {
  name: 'heap',
  title: 'Large conversations with unfinished work, resumed in a heap of 512 MB',
  table: 'stores',
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const figures: Figure[] = [];
      for (const [name, load] of Object.entries(LOADS)) {
        const model = await scriptedModel(respond, { record: false });
        const site = { ...(await stores.empty(kind)), home: model.codex.home };
        figures.push(...(await measure(arena, site, name, load).finally(() => model.close())));
      }
      return { lines: [], figures };
    }),
};
