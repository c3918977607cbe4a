import { timed } from '../measure.js';
import { FILTERS, PAGE, population } from './population.js';
import { openAt, type Site } from './site.js';

// The process that the `list` row measures.

/** These are not timed. PostgreSQL may change the plan of a statement after its fifth run. */
const WARM_PAGES = 10;
const PAGES = 41;

/** For each filter, the times of its first page in each store. A page must hold the newest matches, in order. */
export async function timePages(stores: (readonly [site: Site, parked: number])[]) {
  const opened = await Promise.all(
    stores.map(async ([site, parked]) => ({ runtime: await openAt(site), members: population(parked) })),
  );
  try {
    const filters: { name: string; ms: number[][] }[] = [];
    for (const [name, filter, matches] of FILTERS) {
      const sides = opened.map(({ runtime, members }) => ({
        page: () => runtime.list({ ...filter, limit: PAGE }),
        expected: members.filter(matches).slice(-PAGE).reverse(),
        ms: [] as number[],
      }));
      for (const { page, expected } of sides) {
        const [found, wanted] = [await page(), expected].map((list) => list.map(({ id }) => id).join());
        if (found !== wanted) throw new Error(`${name}: the page holds ${found}, and should hold ${wanted}.`);
      }
      // The stores take it in turns, so that a slow spell of the machine falls on all of them.
      for (let round = 0; round < WARM_PAGES + PAGES; round += 1) {
        for (const { page, ms } of round % 2 === 0 ? sides : sides.toReversed()) ms.push(await timed(page));
      }
      filters.push({ name, ms: sides.map(({ ms }) => ms.slice(WARM_PAGES)) });
    }
    return filters;
  } finally {
    await Promise.all(opened.map(({ runtime }) => runtime.close()));
  }
}
