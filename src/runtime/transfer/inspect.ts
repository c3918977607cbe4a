import { hasCode, type MeanwhileError } from '../../base/errors.js';
import { ancestorsOf } from '../../store/pages.js';
import type { Description, Page, Store } from '../../store/store.js';
import { damagedLedger } from '../../store/usage-rows.js';
import { requireWholeSchedules } from '../schedules/rescue.js';
import { readThrough } from './export.js';

const PER_PAGE = 500;

export interface Damaged {
  readonly id: string;
  /** The conversation at the top of its tree, whose export holds it. */
  readonly root: string;
  /** The first thing that is wrong with it. */
  readonly problem: string;
}

export interface Inspection {
  conversations: number;
  stalled: number;
  readonly damaged: Damaged[];
  /** Set if the structure of the database itself, the usage ledger or a schedule is damaged. */
  storeDamage?: MeanwhileError;
}

/** Every conversation, most recently changed first. */
export async function* conversationsOf(store: Store): AsyncGenerator<Description> {
  let after: Page['after'];
  const seen = new Set<string>();
  do {
    // If an index disagrees with its table, the same rows can come again for ever.
    const page = (await store.list({ limit: PER_PAGE, after })).filter(({ id }) => !seen.has(id));
    for (const { id } of page) seen.add(id);
    yield* page;
    after = page.at(-1);
  } while (after);
}

/** Reads every conversation in full, and changes nothing. */
export async function inspect(store: Store): Promise<Inspection> {
  const found: Inspection = { conversations: 0, stalled: 0, damaged: [] };
  const noteStoreDamage = (error: unknown) => {
    // A read of a damaged file can fail in any way.
    if (found.storeDamage) return;
    if (!hasCode(error, 'store_damaged')) throw error;
    found.storeDamage = error;
  };
  await store.checkFile?.().catch(noteStoreDamage);
  try {
    for await (const listed of conversationsOf(store)) {
      const { id, parent, stall } = listed;
      const problem = await problemOf(store, listed);
      found.conversations += 1;
      if (problem) found.damaged.push({ id, problem, root: (await ancestorsOf(store, parent)).at(-1)?.id ?? id });
      else if (stall) found.stalled += 1;
    }
    if (!(await store.usage.readAll(async () => {}))) throw damagedLedger();
    await requireWholeSchedules(store);
  } catch (error) {
    noteStoreDamage(error);
  }
  return found;
}

async function problemOf(store: Store, listed: Description): Promise<string | undefined> {
  let first = listed.damage?.problem;
  try {
    await readThrough(store, listed, (problem) => {
      first ??= problem;
    });
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  return first;
}
