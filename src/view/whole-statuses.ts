import type { ConversationEvent, ConversationStatus, StatusChange } from './events.js';
import { ChangingStatus, isNewState } from './status-change.js';

/** A status with this many calls and queued messages, or fewer, never waits. */
const SHORT_STATUS = 8;
/** Each change to a call or to the queue pays for this many entries of the next whole status. */
const ENTRIES_PER_CHANGE = 4;
/** A status that the changes have not paid for waits this long for each of its entries. */
const WAIT_MS_PER_ENTRY = 5;

/** Gives the next event, or `undefined` at the end. */
export type NextEvent = () => Promise<ConversationEvent | undefined>;

interface Timers {
  now(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, action: () => void): () => void;
}

/**
 * Turns each `statusChange` into a whole `status`. One for every change would cost the square of the number of open calls,
 * so a long status waits to be merged with those that follow it. A new state never waits. `shared` can give the status
 * that these fields belong to, if it exists already.
 */
export function withWholeStatuses(
  next: NextEvent,
  timers: Timers,
  shared?: (fields: StatusChange['status']) => ConversationStatus | undefined,
): NextEvent {
  let status: ChangingStatus | undefined;
  let held: { readonly of: ChangingStatus; readonly since: number; changes: number } | undefined;
  let reading: ReturnType<NextEvent> | undefined;

  function release(of: ChangingStatus): ConversationEvent {
    held = undefined;
    return { type: 'status', status: shared?.(of.fields) ?? of.whole };
  }

  /** The clock can be set back, which must not lengthen the wait. */
  function msLeft({ of, since }: NonNullable<typeof held>): number {
    return Math.max(0, of.size * WAIT_MS_PER_ENTRY - Math.abs(timers.now() - since));
  }

  async function within(ms: number, read: ReturnType<NextEvent>): ReturnType<NextEvent> {
    let cancel = () => {};
    const due = new Promise<undefined>((resolve) => {
      cancel = timers.after(ms, () => resolve(undefined));
    });
    return Promise.race([read, due]).finally(cancel);
  }

  return async () => {
    for (;;) {
      reading ??= next();
      const event = await (held ? within(msLeft(held), reading) : reading);
      if (!event) return held && release(held.of);
      reading = undefined;
      if (event.type === 'status' || event.type === 'reset') {
        held = undefined;
        status = event.type === 'status' ? new ChangingStatus(event.status) : undefined;
      }
      if (event.type !== 'statusChange' || !status) return event;
      const isUrgent = isNewState(status.fields, event.status);
      status.apply(event);
      held ??= { of: status, since: timers.now(), changes: 0 };
      held.changes += Math.max(1, event.calls.changed.length + event.calls.ended.length + event.queued.added.length);
      const isPaidFor = status.size <= Math.max(SHORT_STATUS, held.changes * ENTRIES_PER_CHANGE);
      if (isUrgent || isPaidFor || msLeft(held) === 0) return release(status);
    }
  };
}
