import { hasCode, MeanwhileError, messageOf, type StallCode } from '../../base/errors.js';
import { CodexError } from '../../codex/errors.js';
import { type Control, type Stall, turnIsDue } from '../../store/control.js';
import { failed, type Toolbox } from '../../tools/registry.js';
import { recordResult } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';

/** How many failures or crashes in a row are recovered from unasked. */
export const MAX_RECOVERIES = 3;
/** A rate limit or an overload can last minutes. At the default `retryMs`, these tries span a quarter of an hour. */
const MAX_OVERLOADS = 12;

export const OUTCOME_UNKNOWN =
  'The outcome is unknown: the host stopped while this call was open. It may have run in full, in part or not at all, ' +
  'and it was not started again. Check its effects before you repeat it.';

/** The first step of a new owner: settles what the last one left open. It changes nothing if run twice. */
export function takeOver(journal: Journal, toolbox: Toolbox, crashed: boolean): void {
  const { control } = journal;
  for (const call of control.calls) {
    if (call.gate || call.remote) continue;
    if (crashed) call.crashes += 1;
    if (!toolbox.find(call.name)?.rerun || call.crashes > MAX_RECOVERIES) {
      recordResult(journal, call.callId, failed(OUTCOME_UNKNOWN));
    }
  }
  if (!crashed || !turnIsDue(control)) return;
  control.crashes = (control.crashes ?? 0) + 1;
  if (control.crashes <= MAX_RECOVERIES) return;
  const message = 'The host keeps dying while it runs this conversation. Find the cause, then retry.';
  stall(control, { code: 'crash_loop', message });
}

/** Decides what follows a failed turn: another try, or a stall. */
export function recordFailure(control: Control, error: unknown, now: number, retryMs: number): void {
  const failure = { code: stallCodeOf(error), message: messageOf(error) };
  const known = error instanceof CodexError ? error : undefined;
  let tries: number | undefined;
  if (known?.overloaded) {
    control.overloads = (control.overloads ?? 0) + 1;
    if (control.overloads <= MAX_OVERLOADS) tries = control.overloads;
  } else if (known?.transient || known?.code === 'context_overflow') {
    control.failures += 1;
    if (control.failures <= MAX_RECOVERIES) tries = control.failures;
  }
  if (tries) control.retry = { ...failure, at: now + Math.min(retryMs * 4 ** (tries - 1), longestBackoffMs(retryMs)) };
  else stall(control, { ...failure, ...(known?.resetsAt && { resetsAt: known.resetsAt }) });
}

/** The model has finished a response, so the faults before it have passed. */
export function recordProgressOfTurn(control: Control): void {
  control.failures = 0;
  delete control.overloads;
}

/** Only a whole turn clears the count of crashes, as a host can die again and again at the same call. */
export function recordTurnEnd(control: Control): void {
  recordProgressOfTurn(control);
  delete control.crashes;
}

export function stallCodeOf(error: unknown): StallCode {
  const known = error instanceof CodexError || error instanceof Stalling;
  return known && !hasCode(error, 'interrupted') && !hasCode(error, 'closed')
    ? (error.code as StallCode)
    : 'turn_failed';
}

/** A failure of our own finding, which no retry would mend. */
export class Stalling extends MeanwhileError {
  declare readonly code: StallCode;
}

/** Somebody has asked for another try, so every count starts again. */
export function leaveStall(control: Control): void {
  if (control.stall) recordTurnEnd(control);
  delete control.stall;
  control.requests = 0;
  control.malformed = 0;
}

export function longestBackoffMs(retryMs: number): number {
  return 480 * retryMs;
}

function stall(control: Control, reason: Stall): void {
  control.stall = reason;
  delete control.retry;
}
