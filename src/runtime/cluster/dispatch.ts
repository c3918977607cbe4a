import type { ToolCallId } from '../../boxes/call-id.js';
import type { Dispatch } from '../../store/cluster.js';
import type { CallControl, Control } from '../../store/control.js';
import type { Lease, Store } from '../../store/store.js';
import { OUTCOME_UNKNOWN } from '../actor/takeover.js';
import { callOf } from '../journal/call-records.js';
import { writeCommand } from './mail.js';

function remoteCalls({ calls }: Control): Map<ToolCallId, CallControl> {
  return new Map(calls.filter(({ phase }) => phase.kind === 'remote').map((call) => [call.callId, call]));
}

/**
 * Adds to each commit the jobs that follow from it. So a call is queued for a worker by the very transaction that makes
 * it remote, and withdrawn by the one that gives it a result.
 */
export function withDispatch(lease: Lease, store: Store): Lease {
  let before = remoteCalls(lease.description.control);
  const jobFor = async ({ callId, boxId, calledAt }: CallControl): Promise<Dispatch> => {
    const [made] = await store.read(lease.description.id, boxId - 1, 1);
    const ifLost = writeCommand({ type: 'result', callId, result: OUTCOME_UNKNOWN });
    return { call: { ...callOf(made?.box), callId, boxId, calledAt }, ifLost };
  };
  return {
    ...lease,
    async commit(change) {
      const after = remoteCalls(change.control);
      const dispatched = await Promise.all([...after.values()].filter(({ callId }) => !before.has(callId)).map(jobFor));
      await lease.commit({
        ...change,
        dispatched,
        recalled: [...before.keys()].filter((callId) => !after.has(callId)),
      });
      before = after;
    },
  };
}
