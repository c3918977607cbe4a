import { hasCode } from '../../base/errors.js';
import type { Page, Store } from '../../store/store.js';
import { snapshotOf } from './history.js';
import { wholeHistory } from './salvage.js';

const PAGE_SIZE = 500;

export interface Inspection {
  conversations: number;
  stalled: number;
  /** The IDs of the damaged conversations. */
  readonly damaged: string[];
}

/** Reads every conversation in full, and changes nothing. Rejects with `store_damaged` if the database itself is damaged. */
export async function inspect(store: Store): Promise<Inspection> {
  await store.checkFile?.();
  const found: Inspection = { conversations: 0, stalled: 0, damaged: [] };
  let after: Page['after'];
  do {
    const page = await store.list({ limit: PAGE_SIZE, after });
    for (const { id, control } of page) {
      found.conversations += 1;
      if (await isDamaged(store, id)) found.damaged.push(id);
      else if (control.stall) found.stalled += 1;
    }
    after = page.at(-1);
  } while (after);
  return found;
}

async function isDamaged(store: Store, id: string): Promise<boolean> {
  try {
    const snapshot = await snapshotOf(store, id);
    let damaged = snapshot.damage !== undefined;
    const onDamage = () => {
      damaged = true;
    };
    for await (const _box of wholeHistory(store, snapshot, onDamage)) if (damaged) break;
    return damaged;
  } catch (error) {
    if (hasCode(error, 'not_found')) return false;
    throw error;
  }
}
