import type { StoredAttachment } from '../../boxes/attachment.js';
import { writeAttachment } from '../../boxes/attachment.js';
import type { ChatBox } from '../../boxes/box.js';
import { TOOL_CALL } from '../../boxes/box.js';
import type { CallEnd, Ending } from '../../boxes/call-end.js';
import { writeCallEnd } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { ResultMetadata, ToolOutcome } from '../../boxes/tool-boxes.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import type { CallControl, ParkedPhase } from '../../domain/control.js';
import { childOf, findCall } from '../../domain/control.js';
import { tokenKey, withdrawnKey } from '../../domain/keys.js';
import type { BoxValue, Call } from '../../state/values.js';
import { failed } from '../../tools/outcome.js';
import { latestOutput } from '../../view/output-change.js';
import type { Journal } from './journal.js';

/** The endings at which a tool has returned nothing, so that what it has shown is all there is to tell. */
const CUT_SHORT = new Set<Ending>(['cancelled', 'stopped', 'timed_out']);

// These functions run inside a step. Each changes a call's boxes and its entry in the control record together.

export function callOf(box: ChatBox | undefined): Call {
  const call = box && readToolBox(box);
  if (call?.kind !== 'call') throw new Error('An open call has no Tool Call box.');
  return { name: call.name, arguments: call.arguments };
}

export interface Stage {
  readonly job: number;
  readonly since: number;
  readonly text: string;
  readonly values: readonly BoxValue[];
}

/** Appends a wave, and returns the calls that are to run. A malformed call gets its result at once. */
export function recordStage(journal: Journal, { job, since, text, values }: Stage): CallControl[] {
  const before = journal.state.boxes().length;
  const prepared = journal.change((state) => state.prepareStage(job, text, values), since);
  const callBoxes = journal.state
    .boxes()
    .slice(before)
    .filter(({ type }) => type === TOOL_CALL);
  const calledAt = journal.now();
  const calls = prepared.map(({ toolCallId: callId, name }, index): CallControl => {
    return { callId, name, boxId: callBoxes[index]?.id ?? 0, calledAt, phase: { kind: 'checking' }, crashes: 0 };
  });
  journal.record.callsMade(calls);
  return calls.filter(({ callId }, index) => {
    const disposition = prepared[index]?.disposition;
    if (disposition?.kind !== 'immediateError') return true;
    recordResult(journal, callId, { ...refusal(disposition.error.message), metadata: disposition.error.metadata });
    return false;
  });
}

/** A call's result on its way into history. Without an `ending`, its status says whether it is done or failed. */
export interface CallResult extends ToolOutcome, Partial<CallEnd> {
  readonly attachments?: readonly StoredAttachment[];
  /** Stored in place of how the call ended. */
  readonly metadata?: ResultMetadata;
  /** It ends any wait of the model: the call was refused before it started, or somebody has cancelled it. */
  readonly urgent?: true;
}

export function refusal(text: string): CallResult {
  return { ...failed(text), urgent: true };
}

/** `now` is when the call ended, unless its result says otherwise. */
export function callEndOf(call: CallControl, result: CallResult, now?: number): CallEnd {
  const ending = result.ending ?? (result.status === 'ok' ? 'done' : 'failed');
  return {
    ending,
    decision: result.decision ?? call.decision,
    startedAt: call.startedAt ?? result.startedAt,
    endedAt: ending === 'unknown' ? undefined : (result.endedAt ?? now),
    child: childOf(call)?.id,
    changes: result.changes,
  };
}

/** The first result wins: this returns false, and does nothing, for a call that has one. */
export function recordResult(journal: Journal, callId: ToolCallId, result: CallResult): boolean {
  const call = findCall(journal.control, callId);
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
  journal.change((state) =>
    state.acceptToolReturnV2(callId, outcome, result.metadata ?? writeCallEnd({ ...end, output })),
  );
  journal.record.callEnded(call, result.urgent === true);
  journal.addEnding(callId, end.ending);
  return true;
}

export function recordProgress(journal: Journal, callId: ToolCallId, message: string, wake: boolean): void {
  if (!findCall(journal.control, callId)) return;
  journal.change((state) => state.acceptToolMessage(callId, message, { wake }));
  if (wake) journal.record.callNotified();
}

/** A deferred call's deadline, its result at that deadline, and the digest of the token that may resolve it. */
export interface Deferral extends Pick<ParkedPhase, 'dueAt' | 'otherwise'> {
  readonly tokenDigest: string;
}

export function recordDeferral(journal: Journal, callId: ToolCallId, { tokenDigest, ...deadline }: Deferral): boolean {
  const call = findCall(journal.control, callId);
  if (!call || call.phase.kind === 'parked') return false;
  journal.addKey(tokenKey(callId), tokenDigest);
  journal.record.callParked(callId, { kind: 'parked', ...deadline });
  return true;
}

/** Ends every deferred call whose deadline has come. */
export function recordDeadlines(journal: Journal): void {
  const now = journal.now();
  for (const { callId, phase } of journal.control.calls) {
    if (phase.kind !== 'parked' || phase.dueAt === undefined || phase.dueAt > now) continue;
    const timedOut = {
      ...failed('Timed out: no result came before the deadline. The job may still be running.'),
      ending: 'timed_out',
    } as const;
    recordResult(journal, callId, phase.otherwise ?? timedOut);
  }
}
