import type { Arena } from '../arena.js';
import { INVOICES } from '../model/plans.js';
import type { Run } from '../processes/player.js';
import type { Lane } from '../race.js';
import { repeatsIn } from './books.js';
import type * as Server from './server.js';

/** How many tools the ERP has in the rows that check its invoices. */
export const ERP_TOOLS = 80;

/** Starts a mock ERP, and makes a place from which a contender uses it. */
export async function startErp(arena: Arena, { tools = ERP_TOOLS, rerun = false } = {}) {
  const erp = arena.spawn<typeof Server>(new URL('./server.js', import.meta.url));
  const url = await erp.call('listen', tools);
  return { erp, place: { ...(await arena.place()), erp: { url, rerun } } };
}

/** Has a new process check the invoices this many times, and holds each run against the ERP's ledger. */
export async function checkUndisturbed(arena: Arena, lane: Lane, count: number): Promise<Run[]> {
  const { erp, place } = await startErp(arena);
  const player = await arena.coldPlayer(lane, place);
  const runs: Run[] = [];
  while (runs.length < count) {
    runs.push(...(await player.call('conversations', [INVOICES], { gapMs: 0, wait: lane.wait })));
    if (repeatsIn(await erp.call('takeLedger')) > 0) throw new Error(`${lane.label} repeated a call.`);
  }
  await player.close();
  await erp.close();
  return runs;
}
