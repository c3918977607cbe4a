import { setTimeout as sleep } from 'node:timers/promises';
import type { Arena } from '../arena.js';
import { median, sum } from '../measure.js';
import { number } from '../report/tables.js';
import type { Row } from '../row.js';
import type * as Activity from '../scale/activity.js';
import { holdsWithin, type Site } from '../scale/site.js';
import { onEachStore } from '../scale/stores.js';

const ACTIVITY = new URL('../scale/activity.js', import.meta.url);

async function started(arena: Arena, site: Site) {
  const process = arena.spawn<typeof Activity>(ACTIVITY);
  await process.call('start', site);
  return process;
}

async function following(arena: Arena, site: Site) {
  const reader = await started(arena, site);
  await reader.call('follow');
  return reader;
}

const RUNS = 20;
/** Each run waits this much longer, so that the causes fall at every point of a poll's interval. */
const STEP_MS = 7;

export const activityDelay: Row = {
  name: 'activity-delay',
  title: 'From a call that needs approval to its activity item in another process',
  table: 'stores',
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const site = await stores.empty(kind);
      const writer = await started(arena, site);
      await writer.call('askForApproval', 'warm');
      const reader = await following(arena, site);
      const ms: number[] = [];
      for (let run = 0; run < RUNS; run += 1) {
        await sleep(run * STEP_MS);
        const askedAt = await writer.call('askForApproval', `run${run}`);
        ms.push((await reader.call('whenArrived', `run${run}`)) - askedAt);
      }
      await Promise.all([writer.close(), reader.close()]);
      return {
        lines: [{ label: 'cause to item', ms }],
        figures: [
          { what: 'Median, ms', value: median(ms) },
          { what: `Slowest of ${RUNS}, ms`, value: Math.max(...ms), target: ['at most', 100] },
        ],
      };
    }),
};

const WRITERS = ['a', 'b', 'c'].map((process) => [1, 2, 3, 4].map((conversation) => `${process}${conversation}`));
const EACH = 250;
const TOTAL = WRITERS.flat().length * EACH;

/** Holds up one commit in a hundred for 0.3 s, after its item has been written. SQLite has one writer at a time. */
const LATE_COMMITS = `
  CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END';
  CREATE CONSTRAINT TRIGGER late AFTER INSERT ON meanwhile.activity DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.id % 100 = 0) EXECUTE FUNCTION late()`;

export const activityWriters: Row = {
  name: 'activity-writers',
  title: `Two readers of ${number(TOTAL)} activity items that three processes write at once`,
  table: 'stores',
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const site = await stores.empty(kind);
      const readers = [await following(arena, site), await following(arena, site)];
      if (site.database) await stores.sql(site.database, LATE_COMMITS);
      await Promise.all(WRITERS.map((ids) => arena.alone<typeof Activity>(ACTIVITY)('write', site, ids, EACH)));
      const read = () => Promise.all(readers.map((reader) => reader.call('seen')));
      await holdsWithin(10_000, async () => (await read()).every(({ length }) => length >= TOTAL));
      const seen = await read();
      await Promise.all(readers.map((reader) => reader.close()));
      const titles = seen.map((items) => items.map(({ title }) => title));
      const misplaced = (list: string[]) =>
        WRITERS.flat().flatMap((id) =>
          list.filter((title) => title.startsWith(id)).filter((title, index) => title !== `${id} ${index}`),
        );
      const late = (seen[0] ?? []).filter(({ at }, index, all) => at + 200 < (all[index - 1]?.at ?? 0));
      return {
        lines: [],
        figures: [
          {
            what: 'Items skipped',
            value: sum(titles.map((list) => TOTAL - new Set(list).size)),
            target: ['exactly', 0],
          },
          { what: 'Items repeated or out of order', value: titles.flatMap(misplaced).length, target: ['exactly', 0] },
          { what: 'Items that came after one that was written 200 ms later', value: late.length },
        ],
      };
    }),
};

const OWN = 1000;
const OTHERS = [1, 100];

export const activityPage: Row = {
  name: 'activity-page',
  title: `A page of one tenant's activity, beside ${OTHERS.map((each) => number(each * OWN)).join(' and ')} items of others`,
  table: 'stores',
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const alone = arena.alone<typeof Activity>(ACTIVITY);
      const sites: Site[] = [];
      for (const others of OTHERS) {
        const site = await stores.empty(kind);
        await alone('fillFeed', site, OWN, others);
        await stores.vacuum(site);
        sites.push(site);
      }
      const filters = await alone('timePages', sites);
      const medians = filters.map(({ ms: [small, large] }) => ({ small: median(small), large: median(large) }));
      const worst = Math.max(...medians.map(({ small, large }) => large / small));
      return {
        lines: filters.flatMap(({ name, ms }) =>
          OTHERS.map((others, index) => ({ label: `${name}, beside ${number(others * OWN)}`, ms: ms[index] ?? [] })),
        ),
        figures: [
          { what: 'Time, large ÷ small, worst filter', value: worst, target: ['at most', 2] },
          { what: 'Slowest page, large, ms', value: Math.max(...medians.map(({ large }) => large)) },
        ],
      };
    }),
};
