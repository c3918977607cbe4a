import { createHash } from 'node:crypto';
import type { ToolCallId } from '../../boxes/call-id.js';
import { type CallRecord, stageOf } from '../../domain/calls.js';
import { OUTCOME_UNKNOWN } from '../../domain/commands.js';
import type { Overview } from '../../domain/overview.js';
import type { Dispatch, RemoteCall } from '../../store/cluster.js';
import { writeCommand } from '../../store/posted.js';
import type { Change, Lease } from '../../store/store.js';
import { DEFAULT_AGENT } from '../agents/agent.js';

/** The queue's name for an agent's tool, within its limit of 128 characters. No plain tool name has the space. */
export function taskOf(agent: string, tool: string): string {
  if (agent === DEFAULT_AGENT) return tool;
  return `${tool.slice(0, 64).toWellFormed()} ${createHash('sha256').update(`${agent} ${tool}`).digest('hex').slice(0, 16)}`;
}

/** The queue's name for all the tools that an agent's function gives, as a worker cannot list those. */
export function taskOfOffer({ by, rerun }: NonNullable<RemoteCall['offer']>): string {
  return `any ${rerun ? 'rerun' : 'other'} tool ${createHash('sha256').update(by).digest('hex').slice(0, 16)}`;
}

function remoteCalls({ calls }: Overview): Map<ToolCallId, CallRecord> {
  return new Map(calls.filter((call) => stageOf(call) === 'remote').map((call) => [call.callId, call]));
}

/**
 * Adds to each commit the jobs that follow from it. So a call is queued for a worker by the very transaction that makes
 * it remote, and recalled by the one that gives it a result.
 */
export function withDispatch(lease: Lease): Lease {
  const { agent } = lease.description;
  let before = remoteCalls(lease.description);
  const jobFor = ({ callId, name, boxId, calledAt, saved }: CallRecord, { overview, handedOver }: Change): Dispatch => {
    const made = handedOver?.get(callId);
    if (!made) throw new Error('A remote call was not handed over.');
    const { context } = overview.control.settings;
    const ifLost = writeCommand({ type: 'result', callId, result: OUTCOME_UNKNOWN });
    return {
      task: made.offer ? taskOfOffer(made.offer) : taskOf(agent, name),
      call: { ...made, callId, boxId, calledAt, agent, context, saved },
      ifLost,
    };
  };
  return {
    ...lease,
    async commit(change) {
      const after = remoteCalls(change.overview);
      const dispatched = [...after.values()]
        .filter(({ callId }) => !before.has(callId))
        .map((call) => jobFor(call, change));
      await lease.commit({
        ...change,
        dispatched,
        recalled: [...before.keys()].filter((callId) => !after.has(callId)),
      });
      before = after;
    },
  };
}
