import type { ToolCallId } from '../boxes/call-id.js';
import type { ConversationStatus, OpenCall, StatusChange } from './events.js';

export function statusChange(before: ConversationStatus, after: ConversationStatus): StatusChange {
  const { calls, queued, ...status } = after;
  const earlier = new Map(before.calls.map((call) => [call.callId, call]));
  const changed = calls.filter((call) => !isSame(earlier.get(call.callId), call));
  for (const { callId } of calls) earlier.delete(callId);
  const common = Math.min(queued.length, before.queued.length);
  let kept = 0;
  while (kept < common && queued[kept] === before.queued[kept]) kept += 1;
  return { status, calls: { changed, ended: [...earlier.keys()] }, queued: { kept, added: queued.slice(kept) } };
}

/** The status that follows `before`. */
export function applyStatusChange(before: ConversationStatus, change: StatusChange): ConversationStatus {
  const status = new ChangingStatus(before);
  status.apply(change);
  return status.whole;
}

/** A status that takes changes in place, so that a change costs nothing for the calls that it leaves alone. */
export class ChangingStatus {
  readonly #calls: Map<ToolCallId, OpenCall>;
  readonly #queued: string[];
  #fields: StatusChange['status'];
  #whole: ConversationStatus | undefined;

  constructor(status: ConversationStatus) {
    this.#calls = new Map(status.calls.map((call) => [call.callId, call]));
    this.#queued = [...status.queued];
    this.#fields = status;
    this.#whole = status;
  }

  get calls(): ReadonlyMap<ToolCallId, OpenCall> {
    return this.#calls;
  }

  /** Everything but the two lists. */
  get fields(): StatusChange['status'] {
    return this.#fields;
  }

  /** Built on the first read after a change. */
  get whole(): ConversationStatus {
    this.#whole ??= { ...this.#fields, calls: [...this.#calls.values()].sort(inListOrder), queued: [...this.#queued] };
    return this.#whole;
  }

  apply({ status, calls, queued }: StatusChange): void {
    for (const call of calls.changed) this.#calls.set(call.callId, call);
    for (const callId of calls.ended) this.#calls.delete(callId);
    this.#queued.splice(queued.kept);
    for (const text of queued.added) this.#queued.push(text);
    this.#fields = status;
    this.#whole = undefined;
  }
}

/** The order of a status's calls: by box, with a child's calls after the sub-agent's own. */
export function inListOrder(a: OpenCall, b: OpenCall): number {
  const rank = ({ conversationId, callId }: OpenCall) => (conversationId === undefined ? '' : callId);
  return a.boxId - b.boxId || rank(a).localeCompare(rank(b), 'en', { numeric: true });
}

/** A call's other fields never change. */
function isSame(a: OpenCall | undefined, b: OpenCall): boolean {
  return (
    a !== undefined &&
    a.boxId === b.boxId &&
    a.approval?.arguments === b.approval?.arguments &&
    !a.approved === !b.approved &&
    a.approved?.startedAt === b.approved?.startedAt &&
    !a.deferred === !b.deferred &&
    a.deferred?.dueAt === b.deferred?.dueAt &&
    a.deferred?.child === b.deferred?.child
  );
}
