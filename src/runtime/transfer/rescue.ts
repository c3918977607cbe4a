import { hasCode } from '../../base/errors.js';
import type { Description, Store } from '../../store/store.js';
import { type RescuedSchedules, rescueSchedules } from '../schedules/rescue.js';
import { Copy } from './copy.js';
import { exportOf } from './export.js';
import { importFrom } from './import.js';
import { conversationsOf } from './inspect.js';

export interface Rescue {
  copied: number;
  /** The IDs of those that were copied without their damaged parts. */
  readonly inPart: string[];
  /** The IDs of those of which nothing could be read. */
  readonly lost: string[];
  /** Absent if there were none. */
  schedules?: RescuedSchedules;
  /** Set if entries of the usage ledger were damaged, and were left out. */
  lostUsage?: true;
}

/** Exports every conversation of a damaged store, and imports it under the same ID into an empty one, with its usage. */
export async function rescue(from: Store, to: Store): Promise<Rescue> {
  const ids = (await from.findIds?.()) ?? (await listedIds(from));
  const done: Rescue = { copied: 0, inPart: [], lost: [] };
  // A child comes with its root. If that is lost, the second pass copies the child by itself.
  for (const rootsOnly of [true, false]) {
    for (const id of ids) {
      try {
        const description = (await to.describe(id)) ? undefined : await from.describe(id);
        if (description && !(rootsOnly && description.parent !== undefined))
          done.inPart.push(...(await copyTree(from, to, description)));
      } catch (error) {
        const codes = ['store_damaged', 'not_found', 'invalid_history', 'already_exists'] as const;
        if (!codes.some((code) => hasCode(error, code))) throw error;
      }
    }
  }
  for (const id of ids) {
    if (await to.describe(id)) done.copied += 1;
    else done.lost.push(id);
  }
  const hasAllUsage = await from.usage.readAll(to.usage.add).catch((error) => {
    if (!hasCode(error, 'store_damaged')) throw error;
  });
  if (!hasAllUsage) done.lostUsage = true;
  const schedules = await rescueSchedules(from, to);
  return schedules ? { ...done, schedules } : done;
}

/** Returns the IDs of the conversations that have lost a part. */
async function copyTree(from: Store, to: Store, top: Description): Promise<string[]> {
  const inPart: string[] = [];
  await importFrom(exportOf(from, top, { full: true, onDamage: (id) => inPart.push(id) }), {
    now: Date.now(),
    lineBytes: Number.POSITIVE_INFINITY,
    begin: (empty) => new Copy(to, top.id, { agent: top.agent, ...empty }),
  });
  return inPart;
}

async function listedIds(store: Store): Promise<string[]> {
  const ids: string[] = [];
  for await (const { id } of conversationsOf(store)) ids.push(id);
  return ids.reverse();
}
