import { once } from 'node:events';
import type { ActivityItem, Runtime } from '../../../dist/index.js';
import { emptyConversation, newActivity, type Store } from '../internals.js';
import { now, timed } from '../measure.js';
import { prompt } from '../model/plans.js';
import { withStore } from './fill.js';
import { approvalsAsked, openAt, type Site } from './site.js';

// The processes of the `activity` rows.

const PAGE = 100;
/** These are not timed. PostgreSQL may change the plan of a statement after its fifth run. */
const WARM_PAGES = 10;
const PAGES = 41;
const CONTEXT = { region: 'eu', tenant: 'own' };

let runtime: Runtime | undefined;
const arrived: { readonly item: ActivityItem; readonly at: number }[] = [];
let onArrival = () => {};

export async function start(site: Site): Promise<void> {
  runtime = await openAt(site);
}

/** In a reader: follows the feed from now on. */
export async function follow(): Promise<void> {
  const { cursor } = await opened().activityPage({ after: 'now' });
  void (async () => {
    for await (const item of opened().activity({ after: cursor })) {
      arrived.push({ item, at: now() });
      onArrival();
    }
  })();
}

/** In a reader: when the first item of this conversation came. */
export async function whenArrived(id: string): Promise<number> {
  for (;;) {
    const found = arrived.find(({ item }) => item.conversationId === id);
    if (found) return found.at;
    await new Promise<void>((resolve) => {
      onArrival = resolve;
    });
  }
}

/** In a reader: the items so far. */
export function seen(): { title: string; at: number }[] {
  return arrived.map(({ item }) => ({ title: 'title' in item ? item.title : '', at: item.at }));
}

/** In a writer: has the model make a call that needs approval. Returns the time just before that is stored. */
export async function askForApproval(id: string): Promise<number> {
  const asked = once(approvalsAsked, 'approvals-1/0').then(now);
  await (await opened().conversation(id)).send(prompt('approvals-1', id, 'all'));
  return asked;
}

/** Makes a conversation, and returns a function that adds items to the feed in one of its writes. */
async function writerOf(store: Store, id: string) {
  await store.create(id, { ...emptyConversation(Date.now()), agent: 'default' });
  const lease = await store.claim(id);
  return (items: readonly { title: string; tenant: string }[]) => {
    const at = Date.now();
    const settled = { type: 'settled', at, conversationId: id, agent: 'default', text: 'Done.', boxId: 1 } as const;
    const activity = items.map(({ title, tenant }) =>
      newActivity({ ...settled, title, context: { ...CONTEXT, tenant } }),
    );
    const nothing = { boxes: [], inbox: [], exchanges: [], drained: false, keys: new Map(), files: new Map() };
    return lease.commit({ ...nothing, at, overview: lease.description, activity });
  };
}

/** In a writer: these conversations each write `each` items, one to a commit. An item's title is its conversation and its number. */
export function write(site: Site, ids: string[], each: number): Promise<void> {
  const writeOne = async (store: Store, id: string) => {
    const add = await writerOf(store, id);
    for (let number = 0; number < each; number += 1) await add([{ title: `${id} ${number}`, tenant: id }]);
  };
  return withStore(site, async (store) => void (await Promise.all(ids.map((id) => writeOne(store, id)))));
}

/** Adds `own` items of one tenant, each after `others` items of other tenants. */
export function fillFeed(site: Site, own: number, others: number): Promise<void> {
  return withStore(site, async (store) => {
    const add = await writerOf(store, 'filled');
    const items = Array.from({ length: own }, (_, number) => [
      ...Array.from({ length: others }, (_, other) => ({ title: 'other', tenant: `other${other}` })),
      { title: `${number}`, tenant: CONTEXT.tenant },
    ]).flat();
    for (let from = 0; from < items.length; from += 2000) await add(items.slice(from, from + 2000));
    // On PostgreSQL, the first read gives the items their positions.
    await store.activity.prune(0);
  });
}

/** For each filter, the times of the tenant's second page in each store. */
export async function timePages(sites: Site[]) {
  const runtimes = await Promise.all(sites.map((site) => openAt(site)));
  const filters = { 'by tenant': { tenant: CONTEXT.tenant }, 'by a common field and tenant': CONTEXT };
  const results: { name: string; ms: number[][] }[] = [];
  try {
    for (const [name, context] of Object.entries(filters)) {
      const sides = [];
      for (const each of runtimes) {
        const { cursor } = await each.activityPage({ context, limit: PAGE });
        const page = () => each.activityPage({ context, after: cursor, limit: PAGE });
        const titles = (await page()).items.map((item) => 'title' in item && item.title);
        if (titles.join() !== Array.from({ length: PAGE }, (_, index) => PAGE + index).join())
          throw new Error(`${name}: the page holds ${titles}.`);
        sides.push({ page, ms: [] as number[] });
      }
      // The stores take it in turns, so that a slow spell of the machine falls on both.
      for (let round = 0; round < WARM_PAGES + PAGES; round += 1)
        for (const { page, ms } of round % 2 === 0 ? sides : sides.toReversed()) ms.push(await timed(page));
      results.push({ name, ms: sides.map(({ ms }) => ms.slice(WARM_PAGES)) });
    }
    return results;
  } finally {
    await Promise.all(runtimes.map((each) => each.close()));
  }
}

export async function close(): Promise<void> {
  await runtime?.close({ drainMs: 0 });
}

function opened(): Runtime {
  if (!runtime) throw new Error('The process has not been started.');
  return runtime;
}
