import type { ConversationStatus, OpenCall, StatusChange } from './events.js';

export function statusChange(before: ConversationStatus, after: ConversationStatus): StatusChange {
  const { calls, queued, ...status } = after;
  const earlier = new Map(before.calls.map((call) => [call.callId, call]));
  const changed = calls.filter((call) => !isSame(earlier.get(call.callId), call));
  for (const { callId } of calls) earlier.delete(callId);
  const differs = queued.findIndex((text, index) => text !== before.queued[index]);
  const kept = differs < 0 ? queued.length : differs;
  return { status, calls: { changed, ended: [...earlier.keys()] }, queued: { kept, added: queued.slice(kept) } };
}

/** The status that follows `before`. */
export function applyStatusChange(
  before: ConversationStatus,
  { status, calls, queued }: StatusChange,
): ConversationStatus {
  const open = new Map([...before.calls, ...calls.changed].map((call) => [call.callId, call]));
  for (const callId of calls.ended) open.delete(callId);
  return {
    ...status,
    calls: [...open.values()].sort(inListOrder),
    queued: [...before.queued.slice(0, queued.kept), ...queued.added],
  };
}

/** The order of a status's calls: by box, with a child's calls after the sub-agent's own. */
export function inListOrder(a: OpenCall, b: OpenCall): number {
  const rank = ({ conversationId, callId }: OpenCall) => (conversationId === undefined ? '' : callId);
  return a.boxId - b.boxId || rank(a).localeCompare(rank(b), 'en', { numeric: true });
}

/** A call's other fields never change. */
function isSame(a: OpenCall | undefined, b: OpenCall): boolean {
  return a !== undefined && !a.approval === !b.approval && !a.deferred === !b.deferred;
}
