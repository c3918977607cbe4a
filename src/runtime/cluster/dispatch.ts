import type { ChatBox } from '../../boxes/box.js';
import type { Dispatch } from '../../store/cluster.js';
import type { Control } from '../../store/control.js';
import { failed } from '../../tools/registry.js';
import { OUTCOME_UNKNOWN } from '../actor/takeover.js';
import { callOf } from '../journal/call-records.js';
import { writeCommand } from './mail.js';

function withWorkers({ calls }: Control) {
  return new Map(calls.filter(({ remote, gate }) => remote && !gate).map((call) => [call.callId, call]));
}

/**
 * The jobs that go with a commit. They follow from the control record alone, so a remote call is queued by the very
 * transaction that stores it or approves it, and withdrawn by the one that gives it a result.
 */
export function remoteChanges(
  stored: Control,
  next: Control,
  history: readonly ChatBox[],
): { dispatched: Dispatch[]; recalled: string[] } {
  const before = withWorkers(stored);
  const after = withWorkers(next);
  const dispatched = [...after.values()]
    .filter(({ callId }) => !before.has(callId))
    .map((entry) => ({
      call: { ...callOf(history, entry), callId: entry.callId, calledAt: entry.calledAt },
      ifLost: writeCommand({ type: 'result', callId: entry.callId, result: failed(OUTCOME_UNKNOWN) }),
    }));
  return { dispatched, recalled: [...before.keys()].filter((callId) => !after.has(callId)) };
}
