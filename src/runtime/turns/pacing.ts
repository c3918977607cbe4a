import type { CallControl } from '../../domain/control.js';
import { findCall } from '../../domain/control.js';
import type { Wait } from '../../state/values.js';
import type { Snapshot } from '../../store/store.js';
import type { Agent } from '../agents/agent.js';
import type { Environment } from '../environment.js';
import type { Journal } from '../journal/journal.js';
import { listHasEnded } from '../journal/unread-input.js';

// Every model request costs the user money, so these waits decide when one is worth making.

const GRACE_MS = 100;
const GATHER_MS = 50;
/** The longest that the first result of a list waits for the rest of that list under `any`. */
const MAX_BATCH_MS = 400;

/** What one model response has asked for. */
export interface Launch {
  readonly calls: readonly CallControl[];
  readonly wait: Wait;
  /** Its calls have Tool Call boxes from this ID on. With no calls it is 0, so that every open call counts. */
  readonly firstBoxId: number;
  /** How long the model took to write it. */
  readonly responseMs: number;
}

/** Resolves with true when the model is to be asked again, and with false if `limits.waitMs` passes first. */
export async function waitForResults(
  env: Environment,
  agent: Agent,
  journal: Journal,
  { calls, wait, firstBoxId, responseMs }: Launch,
  signal: AbortSignal,
): Promise<boolean> {
  const { record } = journal;
  const began = env.clock.now();
  // The clock can be set back, which must not lengthen a wait.
  const left = (ms: number) => Math.max(0, ms - Math.max(0, env.clock.now() - began));

  if (wait === 'none') {
    for (const { callId, name } of calls) {
      const over = ({ control }: Snapshot) => {
        const call = findCall(control, callId);
        return !call || call.phase.kind === 'awaitingApproval' || record.unread.comesFromOutside(firstBoxId);
      };
      await journal.until(over, signal, left(agent.tools.find(name)?.graceMs ?? GRACE_MS));
    }
    return true;
  }

  // If the list is empty and the model has unread input, `any` makes the wait end at once.
  await journal.step(
    () => record.waitBegan({ wait: calls.length === 0 && record.unread.any ? 'any' : wait, firstBoxId }),
    signal,
  );
  await journal.until(({ control }) => control.owed, signal, env.limits.waitMs);
  if (!journal.control.owed) return false;
  record.waitEnded();

  // A request takes about as long as the last one, and no result can be acted on during it. So waiting that long for
  // the other calls of this list saves a request and loses no time on average.
  const listEnded = ({ control }: Snapshot) => listHasEnded(control.calls, firstBoxId);
  const batchMs = calls.length > 0 ? left(Math.min(responseMs, MAX_BATCH_MS)) : 0;
  await Promise.all([
    journal.until((stored) => listEnded(stored) || record.unread.interrupts(firstBoxId), signal, batchMs),
    gather(journal, signal),
  ]);
  return true;
}

/** Before a request that a result has set off, gives the other open calls a moment to end. A message never waits. */
export function gather(journal: Journal, signal: AbortSignal): Promise<void> {
  return journal.until(
    ({ control }) => control.calls.length === 0 || journal.record.unread.hasMessage,
    signal,
    GATHER_MS,
  );
}
