import type { ToolCallId } from '../boxes/call-id.js';
import type { ConversationStatus, OpenCall, StatusChange } from './events.js';

export function statusChange(before: ConversationStatus, after: ConversationStatus): StatusChange {
  const { calls, queued, ...status } = after;
  const earlier = new Map(before.calls.map((call) => [call.callId, call]));
  const changed = calls.filter((call) => JSON.stringify(earlier.get(call.callId)) !== JSON.stringify(call));
  for (const { callId } of calls) earlier.delete(callId);
  return { status, calls: { changed, ended: [...earlier.keys()] }, queued: queueChange(before.queued, queued) };
}

export function queueChange(before: readonly string[], after: readonly string[]): StatusChange['queued'] {
  const common = Math.min(after.length, before.length);
  let kept = 0;
  while (kept < common && after[kept] === before[kept]) kept += 1;
  return { kept, added: after.slice(kept) };
}

/** Whether the state has changed, or the reason for it has. Every reader is given such a status, and at once. */
export function isNewState(before: StatusChange['status'], after: StatusChange['status']): boolean {
  return (
    before.state !== after.state ||
    before.stopped !== after.stopped ||
    before.stall?.message !== after.stall?.message ||
    before.retry?.at !== after.retry?.at
  );
}

/** Changes that follow one another, as one. Adding one costs nothing for those before it. */
export class MergedChanges<Change extends StatusChange> {
  #last: Change;
  /** Absent while there is one change. A call that has ended is `undefined`. */
  #all: { calls: Map<ToolCallId, OpenCall | undefined>; kept: number; added: string[] } | undefined;

  constructor(first: Change) {
    this.#last = first;
  }

  add(change: Change): this {
    if (!this.#all) this.#merge(this.#last);
    this.#merge(change);
    this.#last = change;
    return this;
  }

  get merged(): Change {
    if (!this.#all) return this.#last;
    const { calls, kept, added } = this.#all;
    const changed = [...calls.values()].filter((call) => call !== undefined).sort(inListOrder);
    const ended = [...calls.keys()].filter((callId) => !calls.get(callId));
    return { ...this.#last, calls: { changed, ended }, queued: { kept, added } };
  }

  #merge({ calls, queued }: Change): void {
    this.#all ??= { calls: new Map(), kept: queued.kept, added: [] };
    const all = this.#all;
    for (const call of calls.changed) all.calls.set(call.callId, call);
    for (const callId of calls.ended) all.calls.set(callId, undefined);
    all.kept = Math.min(all.kept, queued.kept);
    all.added.splice(queued.kept - all.kept);
    for (const text of queued.added) all.added.push(text);
  }
}

/** Returns the status that follows from `before` and a `statusChange` event. `before` is left as it is. */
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
    const { calls, queued, ...fields } = status;
    this.#calls = new Map(calls.map((call) => [call.callId, call]));
    this.#queued = [...queued];
    this.#fields = fields;
    this.#whole = status;
  }

  get calls(): ReadonlyMap<ToolCallId, OpenCall> {
    return this.#calls;
  }

  get queued(): readonly string[] {
    return this.#queued;
  }

  /** How many calls and queued messages it lists. */
  get size(): number {
    return this.#calls.size + this.#queued.length;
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

/** The order of a status's calls: by box. A script's calls follow its own, and then come those of children. */
export function inListOrder(a: OpenCall, b: OpenCall): number {
  const rank = ({ conversationId }: OpenCall) => Number(conversationId !== undefined);
  return a.boxId - b.boxId || rank(a) - rank(b) || a.callId.length - b.callId.length || (a.callId < b.callId ? -1 : 1);
}
