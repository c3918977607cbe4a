// When a conversation that has nothing to do gives up its memory and its owner.
import { leastOf } from '../../domain/call-lists.js';
import type { CallRecord } from '../../domain/calls.js';
import { isHeld } from '../../domain/overview.js';
import type { Journal } from '../journal/journal.js';
import type { Limits } from '../limits.js';

/** When a call gets its result with nobody's help, if it does. A child may answer at any moment. */
function resultAt({ phase }: CallRecord): number | undefined {
  if (phase.kind !== 'deferred') return undefined;
  return phase.child ? 0 : phase.otherwise && phase.dueAt;
}
const firstResultAt = leastOf(resultAt);
const firstTimerAt = leastOf((call: CallRecord) => call.timer && resultAt(call));

/** How long it stays loaded once it is idle. */
export function unloadAfterMs({ calls }: Journal, { idleMs, parkMs }: Limits): number {
  return calls.length > 0 ? parkMs : idleMs;
}

/**
 * Whether the open turn waits for a child, or it or a script for a timer due within `waitMs`. Parking would lose the turn's
 * prompt cache, and would make the script replay.
 */
export function expectsResult(journal: Journal, inTurn: boolean, { waitMs }: Limits): boolean {
  const firstExpected = inTurn ? firstResultAt : firstTimerAt;
  return !isHeld(journal.stored) && firstExpected(journal.calls) <= journal.now() + waitMs;
}
