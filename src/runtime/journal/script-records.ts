// These functions run inside a step. Each changes a script's boxes and the records of its calls together.

import { readFileReference } from '../../boxes/attachment.js';
import { TOOL_ATTACHMENT } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { ScriptStart } from '../../boxes/script-boxes.js';
import type { ScriptStep } from '../../boxes/tool-fields.js';
import { type CallRecord, neverStarted, scriptOf } from '../../domain/calls.js';
import type { CallResult } from '../../domain/commands.js';
import type { LoggedResult, ScriptLog } from '../../state/script-log.js';
import type { Call } from '../../state/values.js';
import { failed, succeeded } from '../../tools/outcome.js';
import { recordCalledOff, recordProgress, recordResult } from './call-records.js';
import type { Journal } from './journal.js';

/** How long the calls that are running may go on after their script has failed. */
const FINISH_MS = 10_000;

export function recordScriptStart(journal: Journal, start: ScriptStart, trace: string | undefined): void {
  journal.change((state) => state.startScript(start));
  journal.record.scriptStarted(start.callId, trace);
}

export function recordScriptCall(journal: Journal, script: ScriptLog, call: Call, step: ScriptStep): ToolCallId {
  const parent = script.start.callId;
  const { value: callId } = journal.change((state) => state.acceptScriptCall(parent, call, step));
  const boxId = journal.record.call(parent)?.boxId ?? 0;
  journal.record.callMade({
    callId,
    parent,
    name: call.name,
    boxId,
    calledAt: journal.now(),
    ...(step.timer && { timer: true }),
  });
  journal.record.scriptChanged(parent, { counts: script.counts });
  return callId;
}

export function recordTimer(journal: Journal, callId: ToolCallId, ms: number): void {
  // JSON with no text is `undefined`.
  const otherwise = { ...succeeded(''), json: true } as const;
  journal.record.callDeferred(callId, { kind: 'deferred', dueAt: journal.now() + ms, otherwise });
}

/** Gives a call the result of an earlier one. */
export function recordReuse(
  journal: Journal,
  callId: ToolCallId,
  { call, text, apart, end, attachments }: LoggedResult,
): void {
  for (const box of attachments) journal.change((state) => state.acceptScriptAttachment(box));
  recordResult(journal, callId, {
    ...succeeded(text),
    apart,
    json: end.json,
    input: end.input,
    // A result that came after its script had ended has the model's text, and the script's value beside it.
    value: end.value,
    // The old time keeps the script's clock as it was then, so an input that holds a time is the same again.
    endedAt: call.step.at ?? end.endedAt,
    reused: call.callId,
  });
}

export function recordScriptNotice(journal: Journal, callId: ToolCallId, text: string): void {
  recordProgress(journal, callId, text, true);
  journal.record.scriptChanged(callId, { notices: (scriptOf(journal.record.call(callId))?.notices ?? 0) + 1 });
}

/** The code has returned. `pictures` are the handles that it gave to `image`. */
export function recordScriptReturn(
  journal: Journal,
  script: ScriptLog,
  result: CallResult,
  pictures: readonly string[],
): void {
  for (const handle of pictures) {
    const [index, place] = handle.split(':').map(Number);
    const box = script.calls.get(index ?? -1)?.result?.attachments[place ?? -1];
    if (box && readFileReference(box)) journal.accept({ ...box, type: TOOL_ATTACHMENT });
  }
  recordResult(journal, script.start.callId, result);
}

/** The code has thrown, or cannot go on. `text` says why. The script gets its result from `recordWindingDown`. */
export function recordScriptFailure(journal: Journal, callId: ToolCallId, text: string): void {
  journal.record.scriptChanged(callId, { hasWork: true, failure: { text, until: journal.now() + FINISH_MS } });
}

/** Ends a failed script's calls that have not started, and the script once the others have finished or their time is up. */
export function recordWindingDown(journal: Journal, call: CallRecord, script: ScriptLog): void {
  const failure = scriptOf(call)?.failure;
  if (!failure) return;
  const isRunning = (kind: string | undefined) => kind === 'running' || kind === 'remote';
  let running = false;
  for (const { callId, step } of script.open) {
    const stored = journal.storedCall(callId);
    const kind = journal.record.call(callId)?.phase.kind;
    // A call that a crash has put back to be checked would have to start anew, even if that start is in this write.
    const isAtWork = stored && !neverStarted(stored) && isRunning(stored.phase.kind) && isRunning(kind);
    if (kind === 'deferred' && !step.timer) continue;
    if (isAtWork && journal.now() < failure.until) running = true;
    else recordCalledOff(journal, callId, 'scriptEnd');
  }
  if (!running) recordResult(journal, call.callId, failed(failure.text));
}
