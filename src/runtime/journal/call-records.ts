// These functions run inside a step. Each changes a call's boxes and its record together.
import { MeanwhileError } from '../../base/errors.js';
import { writeAttachment } from '../../boxes/attachment.js';
import { TOOL_CALL } from '../../boxes/box.js';
import { type CallEnd, type CancelReason, type Ending, writeCallEnd } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import {
  type CallRecord,
  childOf,
  isPolled,
  jobOf,
  neverStarted,
  runStartOf,
  scriptOf,
  stageOf,
} from '../../domain/calls.js';
import { type CallResult, urgentError } from '../../domain/commands.js';
import { recalledKey, stoppedTaskKey } from '../../domain/keys.js';
import { LABELS, quoted, withAccount } from '../../state/script-account.js';
import type { ScriptLog } from '../../state/script-log.js';
import type { BoxValue, Call } from '../../state/values.js';
import { latestOutput } from '../../view/output-change.js';
import type { Journal } from './journal.js';

/** The endings at which a call is ended from outside, before its tool has returned. */
function isCutShort(ending: Ending): ending is Ending & CancelReason {
  return ending === 'cancelled' || ending === 'stopped' || ending === 'timed_out';
}

const PARTLY_DONE = 'It may have done a part of its work.';

/** What the model is told of a call that is ended from outside: if it had started, and if it had not. */
const CALLED_OFF = {
  cancel: [`Cancelled. ${PARTLY_DONE}`, 'Cancelled before it started, so nothing ran.'],
  stop: [
    `Cancelled: the user stopped the conversation. ${PARTLY_DONE}`,
    'The user stopped the conversation before this call started, so nothing ran.',
  ],
  stall: [
    `Cancelled, as the task ended in a stall. ${PARTLY_DONE}`,
    'The task ended in a stall before this call started, so nothing ran.',
  ],
  scriptEnd: [
    `Cancelled, as its script ended. ${PARTLY_DONE}`,
    'Its script ended before this call started, so nothing ran.',
  ],
} as const;

/** What an open call is to run with: the input that it asks for, or an approver's edit of that. */
export function callOf({ state }: Journal, { callId, boxId, edited }: CallRecord): Call {
  const box = state.boxes()[boxId - 1];
  const call = state.scriptCall(callId) ?? (box && readToolBox(box));
  if (!call || !('arguments' in call)) throw new Error('An open call has no Tool Call box.');
  return { name: call.name, arguments: edited ?? call.arguments };
}

export interface WaveToRecord {
  readonly job: number;
  /** When the model began on the text. */
  readonly since: number;
  readonly text: string;
  readonly values: readonly BoxValue[];
  /** The list that an earlier wave of the same response has begun. */
  readonly list: ToolCallId | undefined;
}

/** Appends a wave, and returns the list that its calls are in. A malformed call gets its result at once. */
export function recordWave(journal: Journal, wave: WaveToRecord): ToolCallId | undefined {
  const { job, since, text, values } = wave;
  const { value: prepared, appended } = journal.change((state) => state.prepareStage(job, text, values), since);
  const callBoxes = appended.filter(({ box }) => box.type === TOOL_CALL);
  const list = wave.list ?? prepared[0]?.toolCallId;
  const calledAt = journal.now();
  for (const [index, { toolCallId: callId, name, disposition }] of prepared.entries()) {
    journal.record.callMade({ callId, list, name, boxId: callBoxes[index]?.box.id ?? 0, calledAt });
    if (disposition.kind === 'immediateError')
      recordResult(journal, callId, {
        ...urgentError(disposition.error.message),
        metadata: disposition.error.metadata,
      });
  }
  return list;
}

/** `now` is when the call ended, unless its result says otherwise. */
export function callEndOf(call: CallRecord, result: CallResult, now?: number): CallEnd {
  const ending = result.ending ?? (result.status === 'ok' ? 'done' : 'failed');
  return {
    ending,
    decision: result.decision ?? call.decision,
    neverStarted: result.neverStarted,
    fromTool: result.fromTool,
    earlierRuns: call.earlierRuns,
    startedAt: result.neverStarted ? undefined : (runStartOf(call) ?? result.startedAt),
    endedAt: ending === 'unknown' ? undefined : (result.endedAt ?? now),
    child: childOf(call)?.id,
    childDecisions: childOf(call)?.decisions,
    changes: result.changes,
    input: result.input ?? call.input ?? (result.neverStarted || neverStarted(call) ? undefined : call.edited),
    ...(call.parent !== undefined && {
      json: result.json,
      value: result.value,
      dropped: result.dropped,
      deferred: call.phase.kind === 'deferred' || undefined,
      reused: result.reused,
    }),
  };
}

/** A script gets a result's `value` in place of its text, and a string is stored as it is. */
export function resultFor({ parent }: CallRecord, result: CallResult): CallResult {
  if (parent === undefined || result.status === 'error' || result.value === undefined) return result;
  const value: unknown = JSON.parse(result.value);
  return {
    ...result,
    value: undefined,
    apart: undefined,
    ...(typeof value === 'string' ? { text: value } : { text: result.value, json: true }),
  };
}

/** The first result wins: this returns false, and does nothing, for a call that has one. */
export function recordResult(journal: Journal, callId: ToolCallId, given: CallResult): boolean {
  const call = journal.record.call(callId);
  if (!call) return false;
  const parent = call.parent === undefined ? undefined : journal.record.call(call.parent);
  const script = journal.state.scriptLog(callId);
  // A script whose code has failed has dealt with its calls, and leaves the deferred ones open.
  if (script && !scriptOf(call)?.failure) recordCallsOfScriptOff(journal, script, 'scriptEnd');
  // Once its script has ended, the result is for the model.
  if (call.parent !== undefined && !parent) recordApprovalTold(journal, callId);
  const result = parent ? resultFor(call, given) : given;
  for (const file of result.attachments ?? []) {
    const box = writeAttachment({ ...file, callId });
    if (parent) journal.acceptForScript(box);
    else journal.accept(box);
  }
  const child = childOf(call);
  if (child && result.child !== child.id) {
    journal.record.childAbandoned(child.id, callId);
    if (child.task !== undefined) journal.addKey(stoppedTaskKey(callId), child.id);
  }
  const end = callEndOf(call, result, journal.now());
  if (isCutShort(end.ending)) recordJobOff(journal, call, end.ending);
  // Nobody will fetch the job's result any more.
  else if ((end.ending === 'failed' || end.ending === 'unknown') && isPolled(call))
    recordJobOff(journal, call, 'cancelled');
  const returnedNothing = isCutShort(end.ending) || end.ending === 'unknown';
  const output = (returnedNothing && !result.fromTool && journal.outputOf(callId)) || undefined;
  const shown =
    output &&
    (script ? quoted(LABELS.printedSoFar, latestOutput(output)) : `Its output so far:\n${latestOutput(output)}`);
  const told = { status: result.status, text: shown ? `${result.text}\n${shown}` : result.text };
  const outcome = script ? { ...told, text: withAccount(told, script, call.boxId) } : told;
  const metadata = result.metadata ?? writeCallEnd({ ...end, output, script: script?.counts });
  const trigger = { kind: 'result', list: call.list, urgent: result.urgent } as const;
  journal.acceptResult(callId, { ...outcome, apart: result.apart, metadata }, trigger);
  journal.addEnding(callId, end.ending);
  if (!parent) return true;
  journal.record.scriptChanged(parent.callId, {
    hasWork: true,
    counts: journal.state.scriptLog(parent.callId)?.counts,
  });
  // A script can answer each crash with a timer or a refused call, so only a call that has run is progress.
  const hasRun = end.startedAt !== undefined || call.phase.kind === 'deferred';
  if (hasRun && !call.timer && end.ending !== 'unknown') journal.record.scriptCrashesChanged(parent.callId, 0);
  return true;
}

/** Leaves word for the call's `onCancel`, and for a worker that has the call. Call it before the result is recorded. */
export function recordJobOff(journal: Journal, call: CallRecord, reason: CancelReason): void {
  const { callId, saved } = call;
  const job = jobOf(call);
  if (job) journal.record.jobCalledOff({ ...job, callId, saved, reason });
  if (stageOf(call) === 'remote') journal.addKey(recalledKey(callId), reason);
}

/** Ends a call from outside, and says whether its tool had started. Returns false if it has ended already. */
export function recordCalledOff(journal: Journal, callId: ToolCallId, by: keyof typeof CALLED_OFF): boolean {
  // A tool starts only once its start is stored, so a start in this same write has not happened.
  const stored = journal.storedCall(callId);
  const [ifStarted, ifNot] = CALLED_OFF[by];
  const result =
    !stored || neverStarted(stored) ? { ...urgentError(ifNot), neverStarted: true as const } : urgentError(ifStarted);
  const script = scriptOf(journal.record.call(callId));
  const log = script && journal.state.scriptLog(callId);
  if (log) recordCallsOfScriptOff(journal, log, by);
  const text = script?.failure ? `${result.text}\n${script.failure.text}` : result.text;
  return recordResult(journal, callId, { ...result, text, ending: by === 'stop' ? 'stopped' : 'cancelled' });
}

function recordCallsOfScriptOff(journal: Journal, script: ScriptLog, by: keyof typeof CALLED_OFF): void {
  for (const { callId } of script.open) recordCalledOff(journal, callId, by);
}

/** Tells the model of an approval's reason and edit, if it has either. That does not wake the model. */
export function recordApprovalTold(journal: Journal, callId: ToolCallId): void {
  const { decision, edited } = journal.record.call(callId) ?? {};
  if (!decision || (!decision.reason && edited === undefined)) return;
  const approved =
    edited === undefined ? 'Approved.' : `Approved with this input, which replaces the one asked for: ${edited}`;
  recordProgress(
    journal,
    callId,
    decision.reason ? `${approved}\nThe approver says: ${decision.reason}` : approved,
    false,
  );
}

export function recordProgress(journal: Journal, callId: ToolCallId, message: string, wake: boolean): void {
  if (journal.record.call(callId)) journal.change((state) => state.acceptToolMessage(callId, message, { wake }));
}

export function requireCall(journal: Journal, callId: ToolCallId): void {
  if (!journal.state.hasCall(callId))
    throw new MeanwhileError('not_found', `This conversation has no call ${JSON.stringify(callId)}.`);
}
