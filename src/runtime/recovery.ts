import { hasCode, MeanwhileError, messageOf, type StallCode } from '../boxes/errors.js';
import { CodexError } from '../codex/errors.js';
import { type Control, turnIsDue } from '../store/control.js';
import { failed, type Toolbox } from '../tools/toolbox.js';
import { recordResult } from './call-records.js';
import type { Journal } from './journal.js';

/** How many failures or crashes in a row are recovered from unasked. */
export const MAX_RECOVERIES = 3;

export const OUTCOME_UNKNOWN =
  'The outcome is unknown: the host stopped while this call was open. It may have run in full, in part or not at all, ' +
  'and it was not started again. Check its effects before you repeat it.';

/** The first step of a new owner: settles what the last one left open. It changes nothing if run twice. */
export function takeOver(journal: Journal, toolbox: Toolbox, crashed: boolean): void {
  const { control } = journal;
  if (crashed && turnIsDue(control)) {
    const message = 'The host keeps dying while it runs this conversation. Find the cause, then retry.';
    countFailure(control, 'crash_loop', message);
  }
  for (const call of control.calls) {
    if (call.gate || call.remote) continue;
    if (crashed) call.crashes += 1;
    if (!toolbox.find(call.name)?.rerun || call.crashes > MAX_RECOVERIES) {
      recordResult(journal, call.callId, failed(OUTCOME_UNKNOWN));
    }
  }
}

/** Decides what follows a failed turn: another try, or a stall. */
export function recordFailure(control: Control, error: unknown): void {
  const code = stallCodeOf(error);
  const retriable = error instanceof CodexError && (error.transient || code === 'context_overflow');
  if (retriable) countFailure(control, code, messageOf(error));
  else control.stall = { code, message: messageOf(error) };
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
  if (control.stall) control.failures = 0;
  delete control.stall;
  control.requests = 0;
  control.malformed = 0;
}

export function backoffMs({ failures }: Control, retryMs: number): number {
  return failures === 0 ? 0 : retryMs * 4 ** (failures - 1);
}

function countFailure(control: Control, code: StallCode, message: string): void {
  control.failures += 1;
  if (control.failures > MAX_RECOVERIES) control.stall = { code, message };
}
