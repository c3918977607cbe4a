import type { Row } from '../row.js';
import type * as Queueing from '../scale/queueing.js';
import { onEachStore } from '../scale/stores.js';

const FEW = 500;
const MANY = 5000;

export const queue: Row = {
  name: 'queue',
  title: `${FEW} messages sent during one response, and ${MANY}`,
  table: 'stores',
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const site = await stores.empty(kind);
      const node = arena.spawn<typeof Queueing>(new URL('../scale/queueing.js', import.meta.url));
      // Compiling the code would otherwise count for the short queue, and flatter the ratio.
      await node.call('queue', site, 2 * FEW);
      const [few, many] = [await node.call('queue', site, FEW), await node.call('queue', site, MANY)];
      await node.close();
      return {
        lines: [
          { label: `${FEW} messages`, ms: [few.ms] },
          { label: `${MANY} messages`, ms: [many.ms] },
        ],
        figures: [{ what: 'CPU time, 5,000 messages ÷ 500', value: many.cpuMs / few.cpuMs, target: ['at most', 12] }],
      };
    }),
};
