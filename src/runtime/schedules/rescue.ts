import { hasCode, MeanwhileError } from '../../base/errors.js';
import type { Schedule } from '../../store/schedules.js';
import type { Store } from '../../store/store.js';

const PER_PAGE = 500;

export interface RescuedSchedules {
  copied: number;
  /** The IDs of those that are damaged, or whose conversation is lost. */
  readonly lost: string[];
  /** Set if the table could not be read to its end. */
  cutShort?: true;
}

/**
 * Copies the schedules of a damaged store into one that has its conversations. The copies are held, because the first
 * store may go on firing them. Returns `undefined` if there are none.
 */
export async function rescueSchedules(from: Store, to: Store): Promise<RescuedSchedules | undefined> {
  const done: RescuedSchedules = { copied: 0, lost: [] };
  try {
    for await (const schedule of schedulesOf(from)) {
      if (await copy(schedule, to)) done.copied += 1;
      else done.lost.push(schedule.id);
    }
  } catch (error) {
    if (!hasCode(error, 'store_damaged')) throw error;
    done.cutShort = true;
  }
  return done.copied > 0 || done.lost.length > 0 || done.cutShort ? done : undefined;
}

/** Rejects with `store_damaged`, which names them, if any schedules fail their checksums. */
export async function requireWholeSchedules(store: Store): Promise<void> {
  const ids: string[] = [];
  for await (const { id, progress } of schedulesOf(store))
    if (progress.held === 'store_damaged') ids.push(JSON.stringify(id));
  if (ids.length === 0) return;
  const problem = `These schedules are not as they were written, and do not fire: ${ids.join(', ')}.`;
  throw new MeanwhileError('store_damaged', `${problem} Set each again, or remove it.`);
}

async function* schedulesOf({ schedules }: Store): AsyncGenerator<Schedule> {
  let after: string | undefined;
  const seen = new Set<string>();
  do {
    // If an index disagrees with its table, the same rows can come again for ever.
    const page = (await schedules.list({ limit: PER_PAGE, after })).filter(({ id }) => !seen.has(id));
    for (const { id } of page) seen.add(id);
    yield* page;
    after = page.at(-1)?.id;
  } while (after !== undefined);
}

async function copy({ id, definition, progress }: Schedule, to: Store): Promise<boolean> {
  const { conversation } = definition;
  const target = conversation === undefined ? undefined : await to.describe(conversation);
  if (progress.held === 'store_damaged' || (conversation !== undefined && !target)) return false;
  const held = progress.next === undefined ? undefined : 'restored';
  return to.schedules.put({ id, definition, progress: { ...progress, held }, target });
}
