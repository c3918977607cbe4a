// When the model is asked. Every request costs the user money, so this decides when one is worth making. It is pure:
// the turn loop calls it between turns, a turn calls it while it holds a wave, and both call it again after each write.
import type { Stall } from '../base/errors.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Trigger, Wait } from '../state/values.js';
import type { CallRecord } from './calls.js';
import type { Control, StoredWait } from './control.js';

/** How long a request waits for a call under `none`, unless its tool says otherwise. */
const GRACE_MS = 100;
/** How long a request that a result has set off waits for other open calls to end. */
const GATHER_MS = 50;
/** The longest that the first result of a list waits for the rest of that list under `any`. */
const MAX_BATCH_MS = 400;

/** The facts that decide. All but `control` come from the state. */
export interface Situation {
  readonly turn: 'none' | 'open' | 'forced';
  readonly unread: readonly Trigger[];
  readonly stall?: Stall;
  readonly calls: readonly CallRecord[];
  readonly control: Pick<Control, 'wait' | 'retry' | 'compact'>;
}

/** A model response that has made its calls, and is not acknowledged yet. */
export interface HeldResponse {
  readonly wait: Wait;
  /** Absent if it made no call. */
  readonly list?: ToolCallId;
  /** How long the model took to write it. */
  readonly tookMs: number;
  /** Input that was sent too late for the model to be sure to have read it before this response. */
  readonly missed: readonly Trigger[];
  graceMsOf(tool: string): number | undefined;
}

export interface Timing {
  readonly now: number;
  /** How long the caller has been waiting, and for how much of that time a request has been owed. */
  readonly waitedMs: number;
  readonly owedMs: number;
  /** Bounds the wait for a retry, since the clock can be set back. */
  readonly longestRetryMs: number;
  readonly held?: HeldResponse;
}

/** In how many milliseconds the model is to be asked: 0 for now, and `Infinity` if only a change can call for it. */
export function whenToAsk(situation: Situation, { now, waitedMs, owedMs, longestRetryMs, held }: Timing): number {
  const { stall, calls, control } = situation;
  const unread = held?.missed.length ? [...held.missed, ...situation.unread] : situation.unread;
  if (stall || !(control.compact || isOwed(situation))) return Number.POSITIVE_INFINITY;
  if (control.retry) return Math.max(0, Math.min(control.retry.at - now, longestRetryMs - waitedMs));
  if (control.compact || calls.length === 0 || unread.some(({ kind }) => kind === 'message')) return 0;

  const listed = held?.list === undefined ? [] : calls.filter(({ list }) => list === held.list);
  if (held?.wait === 'none') {
    if (unread.some((trigger) => comesFromOutside(trigger, held.list))) return 0;
    const running = listed.filter(({ phase }) => phase.kind !== 'awaitingApproval');
    return running.reduce((ms, { name }) => Math.max(ms, (held.graceMsOf(name) ?? GRACE_MS) - waitedMs), 0);
  }
  // A request takes about as long as the last one, and no result can be acted on during it. So waiting that long for
  // the other calls of this list saves a request and loses no time on average.
  const batches = held && listed.length > 0 && !isInterrupted(unread, held.list);
  return Math.max(0, GATHER_MS - owedMs, batches ? Math.min(held.tookMs, MAX_BATCH_MS) - waitedMs : 0);
}

/** Whether the model has input to answer, and is not waiting for more. This much of the answer is stored. */
export function isOwed(situation: Situation): boolean {
  const { turn, unread, calls, control } = situation;
  if (turn === 'forced') return true;
  if (!control.wait) return turn === 'open' || unread.length > 0;
  const { mode, list } = control.wait;
  const listIsOpen = calls.some((call) => list === undefined || call.list === list);
  return !listIsOpen || (mode === 'any' && unread.length > 0) || isInterrupted(unread, list);
}

/** The wait that a held response begins, if it begins one. */
export function waitOf({ unread }: Situation, { wait, list, missed }: HeldResponse): StoredWait | undefined {
  if (wait === 'none' || missed.length > 0) return undefined;
  // A model that waits with an empty list has not seen what is unread, which may be what it waits for.
  return { mode: list === undefined && unread.length > 0 ? 'any' : wait, list };
}

/** Whether a model that goes on by itself, with no call to hold, lacks something that it must be told. */
export function lacksInput({ unread }: Situation, missed: readonly Trigger[]): boolean {
  return unread.length + missed.length > 0;
}

/** Whether something has come that ends any wait for `list`. */
function isInterrupted(unread: readonly Trigger[], list: ToolCallId | undefined): boolean {
  const interrupts = (trigger: Trigger) =>
    (trigger.kind === 'result' && trigger.urgent) || comesFromOutside(trigger, list);
  return unread.some(interrupts);
}

/** A message, a notice, or the result of a call that is not in the list. */
function comesFromOutside(trigger: Trigger, list: ToolCallId | undefined): boolean {
  return trigger.kind === 'result' ? list !== undefined && trigger.list !== list : trigger.kind !== 'other';
}
