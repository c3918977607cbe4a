import type { Stall } from '../../base/errors.js';
import { newActivity } from '../../domain/activity.js';
import type { Description } from '../../store/store.js';
import type { Environment } from '../environment.js';

/**
 * Gives an item to a conversation that cannot be loaded, and so cannot store its own stall. Every later attempt to load it
 * fails too, and adds none. Call it while holding the lease, so that two nodes do not both add one.
 */
export async function reportUnloadable(
  { store, clock }: Pick<Environment, 'store' | 'clock'>,
  { id, agent, parent, control, updatedAt }: Description,
  { code, message }: Stall,
): Promise<void> {
  // A child's parent gets an error result.
  if (parent !== undefined) return;
  const latest = await store.activity.latestOf(id, 'stalled');
  if (latest?.type === 'stalled' && latest.stall.code === code && latest.at >= updatedAt) return;
  const { title, context } = control.settings;
  const stall = { code, message };
  const at = Math.max(clock.now(), updatedAt);
  await store.activity.add(newActivity({ type: 'stalled', at, conversationId: id, agent, title, context, stall }));
}
