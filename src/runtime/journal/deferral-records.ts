// These functions run inside a step. Each changes a deferred call, or a call whose run was cut off.
import type { ToolCallId } from '../../boxes/call-id.js';
import { withChildId } from '../../boxes/child-text.js';
import {
  type CallRecord,
  DEFAULT_DEADLINE_MS,
  deadlineOf,
  isPolled,
  type Job,
  pollOf,
  stageOf,
} from '../../domain/calls.js';
import { type CallResult, type Deferral, OUTCOME_UNKNOWN, urgentError } from '../../domain/commands.js';
import { laterTokenKey, tokenKey } from '../../domain/keys.js';
import { failed } from '../../tools/outcome.js';
import { recordUndecided } from './approval-records.js';
import { recordJobOff, recordProgress, recordResult } from './call-records.js';
import { recordCancelRetriesDue } from './cancellation-records.js';
import { MAX_RECOVERIES } from './control-record.js';
import type { Journal } from './journal.js';

const JOB_IN_DOUBT =
  'The host stopped while this call was starting its job, so the job may not have started. The call stays open for its ' +
  'result. Check whether the job exists, and cancel this call before you repeat it.';

const DIES_IN_CHECK: CallResult = {
  ...urgentError('Nothing ran: the host died each time that it checked this call. Do not repeat it.'),
  neverStarted: true,
};

/** A rerun's deadline replaces the earlier one, and the tokens of both are good. */
export function recordDeferral(
  journal: Journal,
  callId: ToolCallId,
  { tokenDigest, question, ...fields }: Deferral,
): boolean {
  const call = journal.record.call(callId);
  if (!call || stageOf(call) === 'deferred') return false;
  journal.addKey(call.phase.kind === 'deferred' ? laterTokenKey(callId, tokenDigest) : tokenKey(callId), tokenDigest);
  journal.record.callDeferred(callId, { kind: 'deferred', ...fields });
  // A rerun leaves the question that a person may be reading.
  if (question && !call.question) journal.record.questionAsked(callId, question);
  return true;
}

/** The call's deadline counts from the first time that it is deferred. */
export function recordPolled(journal: Journal, callId: ToolCallId, job: Job, everyMs: number | undefined): void {
  const call = journal.record.call(callId);
  if (!call) return;
  const now = Math.ceil(journal.now());
  const dueAt = deadlineOf(call) ?? now + DEFAULT_DEADLINE_MS;
  const poll = everyMs === undefined ? undefined : { at: now + everyMs, everyMs };
  journal.record.callDeferred(callId, { kind: 'deferred', run: 'running', dueAt, defaultDeadline: true, job, poll });
}

/** Has a polled call's tool run again. Its last run came to an end, so earlier crashes no longer count. */
export function recordNews(journal: Journal, callId: ToolCallId): void {
  const call = journal.record.call(callId);
  if (call && pollOf(call)) journal.record.callRestarted(call, 0);
}

/** No tool works on the deferred call any more. Returns false if none did. */
export function recordRunOver(journal: Journal, callId: ToolCallId): boolean {
  const phase = journal.record.call(callId)?.phase;
  if (phase?.kind !== 'deferred' || !phase.run) return false;
  journal.record.callDeferred(callId, { ...phase, run: undefined });
  return true;
}

/** The tool of a deferred call was cut off, and cannot run again. The call stays open, as its job may yet report. */
export function recordJobInDoubt(journal: Journal, callId: ToolCallId): boolean {
  const wasStarting = recordRunOver(journal, callId);
  if (wasStarting) recordProgress(journal, callId, JOB_IN_DOUBT, true);
  return wasStarting;
}

/** Deals with a call whose check or run in the conversation's owner was cut off. */
export function recordCutOff(journal: Journal, call: CallRecord, how: { rerun?: boolean; crashed: boolean }): void {
  const stage = stageOf(call);
  if (stage !== 'checking' && stage !== 'queued' && stage !== 'running') return;
  // A queued call only waited. It is checked again, and a crash in that check will count.
  const crashes = call.crashes + Number(how.crashed && stage !== 'queued');
  const hasRun = stage === 'running' || call.startedAt !== undefined;
  if ((stage !== 'running' || how.rerun || isPolled(call)) && crashes <= MAX_RECOVERIES)
    journal.record.callRestarted(call, crashes);
  else if (isPolled(call) || !recordJobInDoubt(journal, call.callId))
    recordResult(journal, call.callId, hasRun ? OUTCOME_UNKNOWN : DIES_IN_CHECK);
}

/** Deals with every deadline that has come. Calls end earliest first, since a script sees their order. */
export function recordDeadlines(journal: Journal): void {
  recordCancelRetriesDue(journal);
  const now = journal.now();
  const due = journal.calls.filter((call) => (deadlineOf(call) ?? Number.POSITIVE_INFINITY) <= now);
  for (const call of due.sort((a, b) => (deadlineOf(a) ?? 0) - (deadlineOf(b) ?? 0))) {
    const { callId, phase } = call;
    if (phase.kind === 'awaitingApproval') recordUndecided(journal, callId);
    if (phase.kind !== 'deferred') continue;
    const problem = phase.child
      ? withChildId(phase.child.id, 'Timed out: it had not answered by the deadline, and is stopped.')
      : call.question
        ? 'Timed out: nobody answered before the deadline.'
        : 'Timed out: no result came before the deadline. The job may still be running.';
    // The call succeeds with `otherwise`, but its job is no longer wanted either.
    if (phase.otherwise) recordJobOff(journal, call, 'timed_out');
    recordResult(journal, callId, phase.otherwise ?? { ...failed(problem), ending: 'timed_out' });
  }
}
