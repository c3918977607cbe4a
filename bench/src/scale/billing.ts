import { tagsOfContext } from '../internals.js';
import { timed } from '../measure.js';
import { withStore } from './fill.js';
import { openAt, type Site } from './site.js';

// The process that the `usage` row measures.

const MONTH = { from: Date.parse('2031-05-01'), to: Date.parse('2031-06-01') };
const USAGE = { inputTokens: 9000, cachedInputTokens: 8000, outputTokens: 300 };
/** Each tenant's responses are spread over this many contexts, and over two models. */
const USERS = 20;
const ROUNDS_PER_WRITE = 50;
/** These are not timed. PostgreSQL may change the plan of a statement after its fifth run. */
const WARM_BILLS = 10;
const BILLS = 41;

/** The tenants take turns through the month, so that their entries are mixed as they would be in a real store. */
export function fillLedger(site: Site, entries: number, others: number): Promise<void> {
  const roundOf = (round: number) =>
    Array.from({ length: others + 1 }, (_, tenant) => ({
      at: MONTH.from + (round * (MONTH.to - MONTH.from)) / entries,
      model: round % 3 === 0 ? 'small' : 'large',
      usage: USAGE,
      tags: tagsOfContext({ tenant, user: round % USERS }),
    }));
  return withStore(site, async ({ usage }) => {
    for (let first = 0; first < entries; first += ROUNDS_PER_WRITE) {
      const length = Math.min(ROUNDS_PER_WRITE, entries - first);
      await usage.add(Array.from({ length }, (_, index) => roundOf(first + index)).flat());
    }
  });
}

/** The times of one tenant's bill in each store. Every bill must be right. */
export async function timeBills(sites: Site[], entries: number): Promise<number[][]> {
  const sides = await Promise.all(sites.map(async (site) => ({ runtime: await openAt(site), ms: [] as number[] })));
  try {
    // The stores take it in turns, so that a slow spell of the machine falls on all of them.
    for (let round = 0; round < WARM_BILLS + BILLS; round += 1) {
      for (const { runtime, ms } of round % 2 === 0 ? sides : sides.toReversed()) {
        const bill = async () => {
          const { inputTokens } = await runtime.usage({ context: { tenant: 0 }, ...MONTH });
          if (inputTokens !== entries * USAGE.inputTokens) throw new Error(`The bill has ${inputTokens} input tokens.`);
        };
        ms.push(await timed(bill));
      }
    }
    return sides.map(({ ms }) => ms.slice(WARM_BILLS));
  } finally {
    await Promise.all(sides.map(({ runtime }) => runtime.close()));
  }
}
