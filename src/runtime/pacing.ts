import { USER_MESSAGE } from '../boxes/box.js';
import type { Wave } from '../codex/shim.js';
import type { BoxValue } from '../state/values.js';
import type { CallControl } from '../store/control.js';
import type { Snapshot } from '../store/store.js';
import { findCall } from './call-records.js';
import { within } from './clock.js';
import type { Environment } from './environment.js';
import type { Journal } from './journal.js';

// Every model request costs the user money, so these short waits let results that land together share one.

/** A broken stream is silent while a call is held, so the wait for a response's end must be bounded. */
const RESPONSE_END_MS = 3000;
const GRACE_MS = 100;
const GATHER_MS = 30;

/**
 * Holds a wave until its response has ended and the quick ones among `calls` have had their grace.
 * Returns whether it falls to this wave to flush the mailbox.
 */
export async function holdWave(
  env: Environment,
  journal: Journal,
  wave: Wave<BoxValue>,
  calls: readonly CallControl[],
  signal: AbortSignal,
): Promise<boolean> {
  if ((await within(env.clock, RESPONSE_END_MS, wave.next)) === 'laterCall') return false;
  if (!(await within(env.clock, RESPONSE_END_MS, wave.held))) return false;

  const begun = env.clock.now();
  const graces = calls.map(({ callId, name }) => ({ callId, ms: env.toolbox.find(name)?.graceMs ?? GRACE_MS }));
  for (const { callId, ms } of graces) {
    const done = (stored: Snapshot) => {
      const call = findCall(stored.control, callId);
      return !call || call.gate?.kind === 'asked' || stored.inbox.some(({ box }) => box.type === USER_MESSAGE);
    };
    await journal.until(done, signal, Math.max(0, Math.min(ms, begun + ms - env.clock.now())));
  }
  return true;
}

/** Before a turn that a result has set off, gives the other running calls a moment to land. A user never waits. */
export function gather(journal: Journal, signal: AbortSignal): Promise<void> {
  // A message sets the count of requests back to zero.
  return journal.until(({ control }) => control.calls.length === 0 || control.requests === 0, signal, GATHER_MS);
}
