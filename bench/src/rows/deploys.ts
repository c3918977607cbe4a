import { deployUnderLoad } from '../../../test/support/rolling-deploys.js';
import type { Row } from '../row.js';
import { onEachStore } from '../scale/stores.js';

const CALLS = 1000;
const LOAD = { conversations: 50, rounds: 5, longestCallMs: 10_000 };

export const deploys: Row = {
  name: 'deploys',
  title: 'Rolling deploys during 1,000 calls of up to 10 s, half of them on workers with PostgreSQL',
  table: 'stores',
  run: (_arena, stores) =>
    onEachStore(async (kind) => {
      const { database } = await stores.empty(kind);
      const { ms, replaced, done, unknown, runs, drained } = await deployUnderLoad({ ...LOAD, database });
      return {
        lines: [{ label: 'All calls', ms: [ms] }],
        figures: [
          { what: 'Unknown outcomes', value: unknown, target: ['exactly', 0] },
          { what: 'Calls that succeeded', value: done, target: ['exactly', CALLS] },
          { what: 'Runs of a tool', value: runs, target: ['exactly', CALLS] },
          { what: 'Processes replaced', value: replaced },
          { what: 'Calls that finished after SIGTERM', value: drained, target: ['at least', 100] },
        ],
      };
    }),
};
