import type { Row } from '../row.js';
import type * as Deferring from '../scale/deferring.js';
import { NO_COUNTERS, onEachStore } from '../scale/stores.js';

const SIZES = [30, 250];
const TIMES = 10;
const LONG_LISTS = 3;

export const deferred: Row = {
  name: 'deferred',
  title: 'A list of deferred calls that end one by one, with a reader of the default events, at ten times the size',
  table: 'stores',
  unavailable: NO_COUNTERS,
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const node = arena.spawn<typeof Deferring>(new URL('../scale/deferring.js', import.meta.url));
      await node.call('start', await stores.empty(kind));
      // Starting Codex and compiling the code would otherwise count for the short lists, and flatter the ratios.
      await node.call('resolveLists', { calls: 100, lists: TIMES });
      const pairs = [];
      for (const calls of SIZES) {
        const few = await node.call('resolveLists', { calls, lists: TIMES });
        pairs.push({ few, many: await node.call('resolveLists', { calls: calls * TIMES, lists: LONG_LISTS }) });
      }
      await node.close();
      const target = ['at most', 15] as const;
      return {
        lines: pairs.flatMap(({ few, many }) => [few, many].map(({ calls, ms }) => ({ label: `${calls} calls`, ms }))),
        figures: pairs.flatMap(({ few, many }) => [
          { what: `Events' bytes, ${many.calls} calls ÷ ${few.calls}`, value: many.bytes / few.bytes, target },
          { what: `CPU time, ${many.calls} calls ÷ ${few.calls}`, value: many.cpuMs / few.cpuMs, target },
          { what: `Events for ${many.calls}, MB`, cost: true, value: many.bytes / 1e6 },
          { what: `CPU time for ${many.calls}, ms`, cost: true, value: many.cpuMs },
        ]),
      };
    }),
};
