import type { Row } from '../row.js';
import type * as Approving from '../scale/approving.js';
import { NO_COUNTERS, onEachStore } from '../scale/stores.js';

const FEW = 50;
const MANY = 500;

export const approvals: Row = {
  name: 'approvals',
  title: `A list of ${FEW} calls that need approval, and one of ${MANY}`,
  table: 'stores',
  unavailable: NO_COUNTERS,
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const site = await stores.empty(kind);
      const node = arena.spawn<typeof Approving>(new URL('../scale/approving.js', import.meta.url));
      await node.call('start', site);
      const approve = async (calls: number) => {
        if (!site.database) return node.call('approve', calls);
        const before = await stores.logBytes(site.database);
        const measured = await node.call('approve', calls);
        return { ...measured, written: (await stores.logBytes(site.database)) - before };
      };
      // Making the tables and starting Codex would otherwise count for the short list, and flatter the ratio.
      await approve(1);
      const [few, many] = [await approve(FEW), await approve(MANY)];
      await node.close();
      return {
        lines: [
          { label: `${FEW} calls`, ms: [few.ms] },
          { label: `${MANY} calls`, ms: [many.ms] },
        ],
        figures: [
          { what: `Written, ${MANY} calls ÷ ${FEW}`, value: many.written / few.written, target: ['at most', 15] },
          { what: `Sent as \`changes\`, ${MANY} ÷ ${FEW}`, value: many.changes / few.changes, target: ['at most', 15] },
          {
            what: `Sent as \`status\`, ${MANY} ÷ ${FEW}`,
            value: many.statuses / few.statuses,
            target: ['at most', 15],
          },
          { what: `Written for ${MANY}, MB`, cost: true, value: many.written / 1e6 },
          { what: 'Sent as `changes`, MB', cost: true, value: many.changes / 1e6 },
          { what: 'Sent as `status`, MB', cost: true, value: many.statuses / 1e6 },
        ],
      };
    }),
};
