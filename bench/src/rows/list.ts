import { median } from '../measure.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import type * as Listing from '../scale/listing.js';
import { LARGE } from '../scale/population.js';
import { onEachStore } from '../scale/stores.js';

const SIZES = [1000, LARGE];

export const list: Row = {
  name: 'list',
  title: `A page of the list at ${SIZES.map((size) => number(size)).join(' and at ')} conversations`,
  table: 'stores',
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const sites = await Promise.all(SIZES.map(async (size) => [await stores.filled(kind, size), size] as const));
      const alone = arena.alone<typeof Listing>(new URL('../scale/listing.js', import.meta.url));
      const filters = await alone('timePages', sites);
      const medians = filters.map(({ ms: [small, large] }) => ({ small: median(small), large: median(large) }));
      const worst = Math.max(...medians.map(({ small, large }) => large / small));
      return {
        lines: filters.flatMap(({ name, ms }) =>
          SIZES.map((size, index) => ({ label: `${name}, at ${number(size)}`, ms: ms[index] ?? [] })),
        ),
        figures: [
          { what: 'Time, large ÷ small, worst filter', value: worst, target: ['at most', 2] },
          { what: 'Slowest page, large, ms', value: Math.max(...medians.map(({ large }) => large)) },
        ],
      };
    }),
};
