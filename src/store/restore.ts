import { activityOf } from '../domain/activity.js';
import { type Overview, RESTORED, stateOf } from '../domain/overview.js';
import { unseal } from './checksum.js';
import { type PostedCommand, readCommand } from './posted.js';
import type { Change, Description } from './store.js';

/** The tickets of the posted commands that would end a hold. They were given before the restore, so they are dropped. */
export function ticketsToDrop(posted: readonly PostedCommand[]): string[] {
  return posted.flatMap(({ ticket, command }) => {
    const text = unseal(command);
    const type = text && readCommand(text).type;
    return type === 'retry' || type === 'stop' ? ticket : [];
  });
}

/**
 * The write that holds a conversation of a restored store, or `undefined` if it has nothing that could be done twice. It
 * keeps the time of change, and so the order of lists.
 */
export function holdOf(description: Description): Change | undefined {
  const { owed, calls, control, posted = [], parent, damage, updatedAt } = description;
  // A child whose answer has yet to be checked against a schema may be asked to correct it, and can then call tools.
  const isAtRest = calls.length === 0 && posted.length === 0 && control.reportTo?.output === undefined;
  // A child that has reported its stall goes on only with a new task from its parent.
  const hasEnded = stateOf(description) === 'quiet' || (description.stall && parent !== undefined && !control.reportTo);
  if (damage || (isAtRest && hasEnded)) return undefined;
  const overview: Overview = { owed, stall: RESTORED, calls, control: { ...control, retry: undefined } };
  return {
    at: updatedAt,
    overview,
    boxes: [],
    drained: false,
    inbox: [],
    keys: new Map(),
    files: new Map(),
    exchanges: [],
    activity: activityOf(description, {
      at: Date.now(),
      before: description,
      after: overview,
      exchanges: [],
      history: [],
    }),
  };
}
