import { createHash } from 'node:crypto';
import type { Context } from '../../base/context.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { CallRecord } from '../../domain/calls.js';
import { OUTCOME_UNKNOWN } from '../../domain/commands.js';
import type { Overview } from '../../domain/overview.js';
import type { Dispatch } from '../../store/cluster.js';
import { writeCommand } from '../../store/posted.js';
import type { Lease, Store } from '../../store/store.js';
import { DEFAULT_AGENT } from '../agents/agent.js';
import { callOf } from '../journal/call-records.js';

/** The queue's name for an agent's tool, within its limit of 128 characters. No plain tool name has the space. */
export function taskOf(agent: string, tool: string): string {
  if (agent === DEFAULT_AGENT) return tool;
  return `${tool.slice(0, 64).toWellFormed()} ${createHash('sha256').update(`${agent} ${tool}`).digest('hex').slice(0, 16)}`;
}

function remoteCalls({ calls }: Overview): Map<ToolCallId, CallRecord> {
  return new Map(calls.filter(({ phase }) => phase.kind === 'remote').map((call) => [call.callId, call]));
}

/**
 * Adds to each commit the jobs that follow from it. So a call is queued for a worker by the very transaction that makes
 * it remote, and withdrawn by the one that gives it a result.
 */
export function withDispatch(lease: Lease, store: Store): Lease {
  const { agent } = lease.description;
  let before = remoteCalls(lease.description);
  const jobFor = async ({ callId, name, boxId, calledAt, saved }: CallRecord, context: Context): Promise<Dispatch> => {
    const [made] = await store.read(lease.description, boxId - 1, 1);
    const ifLost = writeCommand({ type: 'result', callId, result: OUTCOME_UNKNOWN });
    return {
      task: taskOf(agent, name),
      call: { ...callOf(made?.box), callId, boxId, calledAt, agent, context, saved },
      ifLost,
    };
  };
  return {
    ...lease,
    async commit(change) {
      const after = remoteCalls(change.overview);
      const dispatched = await Promise.all(
        [...after.values()]
          .filter(({ callId }) => !before.has(callId))
          .map((call) => jobFor(call, change.overview.control.settings.context)),
      );
      await lease.commit({
        ...change,
        dispatched,
        recalled: [...before.keys()].filter((callId) => !after.has(callId)),
      });
      before = after;
    },
  };
}
