import type { Stall } from '../../base/errors.js';
import { HistoryError } from '../../boxes/ledger.js';
import { newActivity } from '../../domain/activity.js';
import { damaged } from '../../store/damage.js';
import type { Description, Lease } from '../../store/store.js';
import type { Environment } from '../environment.js';
import { type ActorParts, cannotBeLoaded } from './loading.js';

/** Gives up a claimed conversation with `release`, and tells of it if it can never be loaded. Returns the error to throw. */
export async function failedToLoad(
  { env, feeds, hooks }: ActorParts,
  { description }: Lease,
  thrown: unknown,
  release: () => Promise<void>,
): Promise<unknown> {
  const { id } = description;
  const error = thrown instanceof HistoryError ? damaged(`box ${thrown.position} is not valid`, id) : thrown;
  // If the item cannot be written now, the next attempt to load writes it.
  if (cannotBeLoaded(error)) await reportUnloadable(env, description, error).catch(() => undefined);
  await release();
  if (cannotBeLoaded(error)) {
    feeds.find(description)?.detachActor({ code: error.code, message: error.message });
    hooks.unloadable(id, error);
  }
  return error;
}

/**
 * Gives an item to a conversation that cannot be loaded, and so cannot store its own stall. Every later attempt to load it
 * fails too, and adds none. Call it while holding the lease, so that two nodes do not both add one.
 */
async function reportUnloadable(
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
