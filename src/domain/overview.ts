import type { Stall } from '../base/errors.js';
import type { InboxEntry } from '../state/values.js';
import type { ConversationStatus } from '../view/events.js';
import { leastOf, someCall } from './call-lists.js';
import { type CallRecord, childOf, dueAtOf, pollOf, requestKeysOf, scriptOf, stageOf } from './calls.js';
import { type Control, newControl } from './control.js';

/**
 * Where a conversation stands, for those who have not loaded its history. The owner keeps no overview of its own: each
 * write takes the first three fields from the state, and the next owner recovers its state with them.
 */
export interface Overview {
  /** The model has input to answer, and is not waiting for more. */
  readonly owed: boolean;
  readonly stall?: Stall;
  /** In the order in which they were made. */
  readonly calls: readonly CallRecord[];
  readonly control: Control;
}

/** Everything about a conversation but its boxes, as of one transaction. */
export interface Snapshot extends Overview {
  readonly inbox: readonly InboxEntry[];
  readonly boxCount: number;
  /**
   * Present while posted commands wait for the owner. It lists the messages among them: the text of a user's, and `null`
   * for any other.
   */
  readonly posted?: readonly (string | null)[];
}

export function newOverview(control: Partial<Control> = {}): Overview {
  return { owed: false, calls: [], control: { ...newControl(), ...control } };
}

export function stateOf({ stall, owed, calls, control }: Overview): ConversationStatus['state'] {
  if (stall) return 'stalled';
  return owed || control.compact ? 'running' : calls.length > 0 ? 'waiting' : 'quiet';
}

export const RESTORED: Stall = {
  code: 'restored',
  message:
    'The store was restored from a backup, and this work may have gone further since. ' +
    'Nothing runs until you retry or stop it. A message waits until then.',
};

/** Whether it was unfinished in a backup. Its calls, its deadlines and what it has to deliver all wait. */
export function isHeld({ stall }: Pick<Overview, 'stall'>): boolean {
  return stall?.code === RESTORED.code;
}

/** Whether its agent's `tools` function has failed. Its calls and cancellations then wait for a retry, and need no owner. */
export function lacksTools({ stall }: Pick<Overview, 'stall'>): boolean {
  return stall?.code === 'tools_failed';
}

/** Whether one of its agent's functions has failed while it has calls open. A child then keeps those calls, and its task. */
export function keepsCalls({ stall, calls }: { readonly stall?: Stall; readonly calls: readonly unknown[] }): boolean {
  return calls.length > 0 && (lacksTools({ stall }) || stall?.code === 'instructions_failed');
}

/** When it next needs an owner for a deadline. */
export function nextDeadline(overview: Overview): number | undefined {
  if (isHeld(overview)) return undefined;
  let earliest = dueAtOf(overview.calls);
  for (const { retryAt } of overview.control.cancellations ?? [])
    if (retryAt !== undefined) earliest = Math.min(retryAt, earliest ?? retryAt);
  return earliest;
}

const earliestPoll = leastOf((call: CallRecord) => pollOf(call)?.at);

/** When one of its jobs is next to be polled. */
export function nextPoll(overview: Overview): number | undefined {
  const at = earliestPoll(overview.calls);
  return Number.isFinite(at) && !isHeld(overview) && !lacksTools(overview) ? at : undefined;
}

/** When a process must next look at it while it is parked, for a deadline or a poll. */
export function nextWake(overview: Overview): number | undefined {
  const [deadline, poll] = [nextDeadline(overview), nextPoll(overview)];
  return deadline === undefined || poll === undefined ? (deadline ?? poll) : Math.min(deadline, poll);
}

const someNeedOwner = someCall((call: CallRecord) => {
  const stage = stageOf(call);
  return scriptOf(call)?.hasWork ?? (stage !== 'deferred' && stage !== 'awaitingApproval');
});

const someHaveUnsentTask = someCall((call: CallRecord) => childOf(call)?.task !== undefined);

/** Whether an owner would have something to do now. Deferred calls whose tools have returned, and undecided approvals, need none. */
export function isUnfinished(overview: Overview): boolean {
  if (isHeld(overview)) return false;
  if (lacksTools(overview)) return hasOutgoing(overview);
  if (overview.control.cancellations?.some(({ retryAt }) => retryAt === undefined)) return true;
  return stateOf(overview) === 'running' || someNeedOwner(overview.calls) || hasOutgoing(overview);
}

/** Whether it has something to tell its parent or a child. */
export function hasOutgoing(overview: Overview): boolean {
  if (isHeld(overview)) return false;
  return owesReport(overview) || Boolean(overview.control.childrenToStop?.length) || someHaveUnsentTask(overview.calls);
}

export function owesReport(overview: Overview): boolean {
  const { reportTo } = overview.control;
  if (!reportTo) return false;
  if (keepsCalls(overview) && !reportTo.toldOfStall) return true;
  const requests = requestKeysOf(overview.calls);
  return hasEnded(overview) || reportTo.words !== undefined || requests.join() !== reportTo.approvals.join();
}

/** Whether the conversation is quiet, or stalled in a way that ends a child's task. */
export function hasEnded(overview: Overview): boolean {
  return stateOf(overview) === 'quiet' || (stateOf(overview) === 'stalled' && !keepsCalls(overview));
}

/** What its request under way counts against a budget. A conversation that is not running has none, however its turn ended. */
export function tokensUnderWay(overview: Overview): number {
  return stateOf(overview) === 'running' && !overview.control.retry ? (overview.control.estimate ?? 0) : 0;
}
