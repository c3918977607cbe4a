// These functions run inside a step. Each changes a call's boxes and its record together.
import { MeanwhileError } from '../../base/errors.js';
import { writeAttachment } from '../../boxes/attachment.js';
import { type ChatBox, TOOL_CALL } from '../../boxes/box.js';
import { type CallEnd, type Ending, writeCallEnd } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { type CallRecord, childOf, findCall, neverStarted } from '../../domain/calls.js';
import { type CallResult, type Deferral, urgentError } from '../../domain/commands.js';
import { tokenKey, withdrawnKey } from '../../domain/keys.js';
import type { BoxValue, Call } from '../../state/values.js';
import { failed } from '../../tools/outcome.js';
import { latestOutput } from '../../view/output-change.js';
import type { Journal } from './journal.js';

/** The endings at which a tool has returned nothing, so that what it has shown is all there is to tell. */
const CUT_SHORT = new Set<Ending>(['cancelled', 'stopped', 'timed_out']);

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
} as const;

export function callOf(box: ChatBox | undefined): Call {
  const call = box && readToolBox(box);
  if (call?.kind !== 'call') throw new Error('An open call has no Tool Call box.');
  return { name: call.name, arguments: call.arguments };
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
    startedAt: result.neverStarted ? undefined : (call.startedAt ?? result.startedAt),
    endedAt: ending === 'unknown' ? undefined : (result.endedAt ?? now),
    child: childOf(call)?.id,
    changes: result.changes,
  };
}

/** The first result wins: this returns false, and does nothing, for a call that has one. */
export function recordResult(journal: Journal, callId: ToolCallId, result: CallResult): boolean {
  const call = journal.record.call(callId);
  if (!call) return false;
  for (const file of result.attachments ?? []) journal.accept(writeAttachment({ ...file, callId }));
  const child = childOf(call);
  if (child && result.child !== child.id) {
    journal.record.childAbandoned(child.id, callId);
    if (child.task !== undefined) journal.addKey(withdrawnKey(callId), child.id);
  }
  const end = callEndOf(call, result, journal.now());
  const output = (CUT_SHORT.has(end.ending) && journal.outputOf(callId)) || undefined;
  const outcome = output ? { ...result, text: `${result.text}\nIts output so far:\n${latestOutput(output)}` } : result;
  const metadata = result.metadata ?? writeCallEnd({ ...end, output });
  const trigger = { kind: 'result', list: call.list, urgent: result.urgent } as const;
  journal.change((state) => state.acceptToolReturnV2(callId, outcome, metadata, trigger));
  journal.addEnding(callId, end.ending);
  return true;
}

/** Ends a call from outside, and says whether its tool had started. Returns false if it has ended already. */
export function recordCalledOff(journal: Journal, callId: ToolCallId, by: keyof typeof CALLED_OFF): boolean {
  // A tool starts only once its start is stored, so a start in this same write has not happened.
  const stored = findCall(journal.stored.calls, callId);
  const [ifStarted, ifNot] = CALLED_OFF[by];
  const result =
    !stored || neverStarted(stored) ? { ...urgentError(ifNot), neverStarted: true as const } : urgentError(ifStarted);
  return recordResult(journal, callId, { ...result, ending: by === 'stop' ? 'stopped' : 'cancelled' });
}

export function recordProgress(journal: Journal, callId: ToolCallId, message: string, wake: boolean): void {
  if (journal.record.call(callId)) journal.change((state) => state.acceptToolMessage(callId, message, { wake }));
}

export function recordDeferral(journal: Journal, callId: ToolCallId, { tokenDigest, ...deadline }: Deferral): boolean {
  const call = journal.record.call(callId);
  if (!call || call.phase.kind === 'deferred') return false;
  journal.addKey(tokenKey(callId), tokenDigest);
  journal.record.callDeferred(callId, { kind: 'deferred', ...deadline });
  return true;
}

/** Ends every deferred call whose deadline has come. */
export function recordDeadlines(journal: Journal): void {
  const now = journal.now();
  for (const { callId, phase } of journal.calls) {
    if (phase.kind !== 'deferred' || phase.dueAt === undefined || phase.dueAt > now) continue;
    const timedOut = {
      ...failed('Timed out: no result came before the deadline. The job may still be running.'),
      ending: 'timed_out',
    } as const;
    recordResult(journal, callId, phase.otherwise ?? timedOut);
  }
}

export function requireCall(journal: Journal, callId: ToolCallId): void {
  if (!journal.state.hasCall(callId))
    throw new MeanwhileError('not_found', `This conversation has no call ${JSON.stringify(callId)}.`);
}
