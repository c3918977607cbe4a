import { randomBytes, randomUUID } from 'node:crypto';
import { postgres } from '../../../dist/postgres.js';
import { instructionsKey, type NewConversation, openStore, SqliteStore, type Store } from '../internals.js';
import { planOf, prompt } from '../model/plans.js';
import { type Member, population, TEMPLATE_PLANS } from './population.js';
import { holdsWithin, openAt, type Site } from './site.js';

// Fills stores with copies of conversations that the runtime wrote.

type Stored = Pick<NewConversation, 'session' | 'overview' | 'boxes' | 'exchanges'> & {
  readonly keys: [string, string][];
};
export type Templates = Readonly<Record<string, Stored>>;

/** Each copy has its own in place of these. */
const RUN = 'RUN_OF_THE_COPY';
const WORD = 'WORD_OF_THE_COPY';
const AT_ONCE = 2000;

export async function withStore<T>({ data, database }: Site, work: (store: Store) => Promise<T>): Promise<T> {
  const unsynced = `${database}?options=${encodeURIComponent('-c synchronous_commit=off')}`;
  const store = await (database ? openStore(postgres(unsynced, { connections: 4 })) : SqliteStore.open(data));
  return work(store).finally(() => store.close());
}

/** Runs each plan until the runtime unloads its conversation, and returns what is stored then. */
export async function record(site: Site, plans: readonly string[] = TEMPLATE_PLANS): Promise<Templates> {
  const runtime = await openAt(site, { idleMs: 200 });
  const recordOne = async (store: Store, plan: string): Promise<[string, Stored]> => {
    await (await runtime.conversation(plan)).send(
      `${WORD}. ${prompt(plan, RUN, planOf(plan).loop ? 'script' : 'any')}`,
    );
    const unloaded = await holdsWithin(60_000, async () => !(await store.describe(plan))?.owned);
    const description = await store.describe(plan);
    if (!unloaded || !description || description.owed) throw new Error(`The plan ${plan} did not come to rest.`);
    const { session, owed, stall, calls, control, boxCount } = description;
    const [boxes, keys] = [await store.read(description, 0, boxCount), await store.readKeys(description)];
    const exchanges = await store.readExchanges(description, 1, boxCount);
    // A copy has no files, so it must not refer to the text of its instructions. Its next turn stores them.
    keys.delete(instructionsKey(1));
    const overview = { owed, stall, calls, control: { ...control, instructions: undefined } };
    return [plan, { session, overview, boxes, exchanges, keys: [...keys] }];
  };
  const all = withStore(site, (store) => Promise.all(plans.map((plan) => recordOne(store, plan))));
  return Object.fromEntries(await all.finally(() => runtime.close()));
}

function copyFor(
  { id, plan, agent, parent, tenant, word }: Omit<Member, 'plan'> & { plan: string },
  templates: Templates,
  at: number,
): NewConversation {
  const template = templates[plan];
  if (!template) throw new Error(`There is no template of ${plan}.`);
  const json = JSON.stringify(template).replaceAll(template.session, randomBytes(12).toString('hex'));
  // The hidden contents of a box hold the lengths of their fields, but neither of these two is in any.
  const { overview, keys, ...copy } = JSON.parse(json.replaceAll(RUN, id).replaceAll(WORD, word)) as Stored;
  const control = { ...overview.control, settings: { ...overview.control.settings, context: { tenant } } };
  const origin = { incarnation: randomUUID(), agent, parent, rootAgent: parent && 'default' };
  return { ...copy, ...origin, at, overview: { ...overview, control }, keys: new Map(keys), files: new Map() };
}

async function create(store: Store, id: string, conversation: NewConversation): Promise<void> {
  if (!(await store.create(id, conversation))) throw new Error(`The store has ${id} already.`);
}

export function fill(site: Site, templates: Templates, parked: number): Promise<void> {
  const members = population(parked);
  const begun = Date.now() - members.length;
  return withStore(site, async (store) => {
    // The first is a parent, so it must be there before the rest.
    for (let from = 0, to = 1; from < members.length; from = to, to += AT_ONCE) {
      const add = (member: Member, index: number) =>
        create(store, member.id, copyFor(member, templates, begun + from + index));
      await Promise.all(members.slice(from, to).map(add));
    }
  });
}

export function addCopies(site: Site, templates: Templates, plan: string, ids: string[]): Promise<void> {
  const copy = (id: string) =>
    copyFor({ id, plan, agent: 'default', tenant: 'copy', word: 'copy' }, templates, Date.now());
  return withStore(site, async (store) => {
    for (let from = 0; from < ids.length; from += AT_ONCE) {
      await Promise.all(ids.slice(from, from + AT_ONCE).map((id) => create(store, id, copy(id))));
    }
  });
}

/** Adds parked conversations whose deferred calls are all due at `dueAt`. */
export function addDue(site: Site, templates: Templates, ids: string[], dueAt: number): Promise<void> {
  const add = (store: Store, id: string) => {
    const copy = copyFor({ id, plan: 'deferred', agent: 'default', tenant: 'due', word: 'due' }, templates, Date.now());
    const calls = copy.overview.calls.map((call) => ({ ...call, phase: { ...call.phase, dueAt } }));
    return create(store, id, { ...copy, overview: { ...copy.overview, calls } });
  };
  return withStore(site, async (store) => void (await Promise.all(ids.map((id) => add(store, id)))));
}
