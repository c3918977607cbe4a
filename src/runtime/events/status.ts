import { USER_MESSAGE } from '../../boxes/box.js';
import type { Decision } from '../../boxes/call-end.js';
import { approvalsOf, type CallRecord, requestOf } from '../../domain/calls.js';
import { type Snapshot, stateOf } from '../../domain/overview.js';
import type { ConversationEvent, ConversationStatus, OpenCall } from '../../view/events.js';
import { inListOrder } from '../../view/status-change.js';
import { sumUsage } from '../../view/usage.js';

type Inbox = Snapshot['inbox'];

/** The messages in an inbox. `known` are those of an earlier inbox, which are not looked for again if this one continues it. */
export function queuedIn(
  inbox: Inbox,
  known?: { readonly inbox: Inbox; readonly queued: readonly string[] },
): string[] {
  const continued = known && known.inbox.at(-1) === inbox[known.inbox.length - 1] ? known : undefined;
  const added = inbox
    .slice(continued?.inbox.length)
    .flatMap(({ box }) => (box.type === USER_MESSAGE ? box.contents : []));
  return continued?.queued.concat(added) ?? added;
}

export function statusOf(snapshot: Snapshot, queued: readonly string[] = queuedIn(snapshot.inbox)): ConversationStatus {
  const { control, boxCount, posted = [] } = snapshot;
  const { retry, usage, usageByModel, contextTokens } = control;
  // A message on its way to the owner counts as delivered: it will end a stall and start a turn.
  const stall = posted.length > 0 ? undefined : snapshot.stall;
  const state = posted.length > 0 ? 'running' : stateOf(snapshot);
  return {
    state,
    ...(state === 'quiet' &&
      control.lastExchange?.stopped &&
      control.lastExchange.through === boxCount && { stopped: true }),
    ...(stall && { stall: { ...stall } }),
    ...(retry && { retry: { ...retry } }),
    calls: snapshot.calls.flatMap(openCallsOf),
    queued: queued.concat(posted.flatMap((text) => text ?? [])),
    usage: { ...usage },
    ...(usageByModel && { usageByModel: structuredClone(usageByModel) }),
    ...(contextTokens && { contextTokens }),
  };
}

/** A call, followed by the calls of its child that await approval. */
function openCallsOf({ callId, parent, name, boxId, calledAt, phase, decision, startedAt }: CallRecord): OpenCall[] {
  const call: OpenCall = {
    callId,
    name,
    boxId,
    calledAt,
    ...(parent && { parent }),
    ...(decision && { approved: approvedOf(decision, startedAt) }),
  };
  if (phase.kind === 'awaitingApproval') return [{ ...call, approval: requestOf(phase) }];
  if (phase.kind !== 'deferred') return [call];
  const { dueAt, child } = phase;
  const deferred = { ...(dueAt !== undefined && { dueAt }), ...(child && { child: child.id }) };
  const forwarded = (child?.approvals ?? []).map(({ conversationId, callId, name, calledAt, ...request }) => ({
    conversationId,
    callId,
    name,
    calledAt,
    boxId,
    approval: requestOf(request),
  }));
  return [{ ...call, deferred }, ...forwarded.sort(inListOrder)];
}

function approvedOf({ by, reason }: Decision, startedAt: number | undefined): OpenCall['approved'] {
  return { ...(by && { by }), ...(reason && { reason }), ...(startedAt !== undefined && { startedAt }) };
}

/** What a viewer is told, besides boxes and status, when a conversation goes from one snapshot to the next. */
export function eventsBetween(before: Snapshot | undefined, after: Snapshot): ConversationEvent[] {
  const arrivals = after.control.queued - (before?.control.queued ?? 0);
  const queued = after.inbox.slice(Math.max(0, after.inbox.length - arrivals));
  const events: ConversationEvent[] = queued.map(({ box, at }) => ({ type: 'queued', box, at }));

  const asked = new Set(before && approvalsOf(before.calls, '').map(({ callId }) => callId));
  for (const { conversationId, callId, name, ...request } of approvalsOf(after.calls, '')) {
    if (!asked.has(callId))
      events.push({ type: 'approval', callId, name, ...requestOf(request), ...(conversationId && { conversationId }) });
  }

  const total = { ...after.control.usage };
  const usage = sumUsage(total, before?.control.usage ?? total, -1);
  if (usage.inputTokens + usage.outputTokens > 0) events.push({ type: 'usage', usage, total });
  return events;
}
