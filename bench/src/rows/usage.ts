import { median } from '../measure.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import type * as Billing from '../scale/billing.js';
import { onEachStore } from '../scale/stores.js';

const OWN_ENTRIES = 2000;
/** How many other tenants there are, each with as many entries as the one that is billed. */
const OTHERS = [1, 100];

export const usage: Row = {
  name: 'usage',
  title: `One tenant's usage in a month of ${number(OWN_ENTRIES)} responses, beside 1 and 100 such tenants`,
  table: 'stores',
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const alone = arena.alone<typeof Billing>(new URL('../scale/billing.js', import.meta.url));
      const sites = [];
      for (const others of OTHERS) {
        const site = await stores.empty(kind);
        await alone('fillLedger', site, OWN_ENTRIES, others);
        await stores.vacuum(site);
        sites.push(site);
      }
      const [few = [], many = []] = await alone('timeBills', sites, OWN_ENTRIES);
      return {
        lines: [few, many].map((ms, index) => ({ label: `Other tenants: ${OTHERS[index]}`, ms })),
        figures: [
          { what: 'Time, 100 others ÷ 1', value: median(many) / median(few), target: ['at most', 2] },
          { what: 'Time beside 100 others, ms', value: median(many) },
        ],
      };
    }),
};
