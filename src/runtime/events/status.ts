import { USER_MESSAGE } from '../../boxes/box.js';
import type { Snapshot } from '../../store/store.js';
import type { ConversationEvent, ConversationStatus } from '../../view/events.js';
import { sumUsage } from '../../view/usage.js';

export function statusOf({ control, inbox, posted = [] }: Snapshot): ConversationStatus {
  const { owed, calls, usage } = control;
  // A message on its way to the owner is as good as there: it will end a stall and start a turn.
  const stall = posted.length > 0 ? undefined : control.stall;
  const working = owed || posted.length > 0 ? 'running' : calls.length > 0 ? 'waiting' : 'quiet';
  return {
    state: stall ? 'stalled' : working,
    ...(stall && { stall: { ...stall } }),
    ...(control.retry && { retry: { ...control.retry } }),
    calls: calls.map(({ callId, name, boxId, calledAt, phase }) => ({
      callId,
      name,
      boxId,
      calledAt,
      ...(phase.kind === 'awaitingApproval' && { approval: { arguments: phase.arguments } }),
    })),
    queued: [
      ...inbox.flatMap(({ box }) => (box.type === USER_MESSAGE ? [box.contents] : [])),
      ...posted.flatMap((text) => text ?? []),
    ],
    usage: { ...usage },
  };
}

/** What a viewer is told, besides boxes and status, when a conversation goes from one snapshot to the next. */
export function eventsBetween(before: Snapshot | undefined, after: Snapshot): ConversationEvent[] {
  const arrivals = after.control.queued - (before?.control.queued ?? 0);
  const queued = after.inbox.slice(Math.max(0, after.inbox.length - arrivals));
  const events: ConversationEvent[] = queued.map(({ box, at }) => ({ type: 'queued', box, at }));

  const asked = new Set(
    before?.control.calls.flatMap(({ callId, phase }) => (phase.kind === 'awaitingApproval' ? callId : [])),
  );
  for (const { callId, name, phase } of after.control.calls) {
    if (phase.kind === 'awaitingApproval' && !asked.has(callId)) {
      events.push({ type: 'approval', callId, name, arguments: phase.arguments });
    }
  }

  const total = { ...after.control.usage };
  const usage = sumUsage(total, before?.control.usage ?? total, -1);
  if (usage.inputTokens + usage.outputTokens > 0) events.push({ type: 'usage', usage, total });
  return events;
}
