// These functions run inside a step. Each records a request for approval, or what came of it.
import type { Decision } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Preview } from '../../boxes/file-change.js';
import { type CallRecord, DEFAULT_DEADLINE_MS, type Edit, type Fingerprint, scriptOf } from '../../domain/calls.js';
import { urgentError } from '../../domain/commands.js';
import { callOf, recordApprovalTold, recordResult } from './call-records.js';
import { recordDecisionForParent } from './child-decisions.js';
import type { Journal } from './journal.js';

const UNDECIDED: Decision = { approved: false, reason: 'Nobody decided before the deadline.', expired: true };

/** What the check of a call has found out for the person who decides. */
export interface ApprovalToAsk {
  readonly preview: Preview | undefined;
  readonly fingerprint: Fingerprint;
  readonly timeoutMs: number | undefined;
  /** Present if the call was approved, and its tool now reads the input differently: that reading, as JSON. */
  readonly parsed?: string;
}

/** The decision that was given for all calls to this tool by the script that made this one. */
export function standingDecision({ record }: Journal, { parent, name }: CallRecord): Decision | undefined {
  return scriptOf(record.call(parent ?? ''))?.decisions?.find(({ tool }) => tool === name)?.decision;
}

/** Asks for approval, unless the call has been decided meanwhile. */
export function recordApprovalNeeded(journal: Journal, callId: ToolCallId, asked: ApprovalToAsk): void {
  const { preview, fingerprint, timeoutMs, parsed } = asked;
  const call = journal.record.call(callId);
  const isFirst = parsed === undefined;
  if (!call || (call.decision && isFirst)) return;
  const decision = isFirst && standingDecision(journal, call);
  if (decision) recordDecision(journal, callId, decision);
  else {
    journal.record.approvalAsked(callId, fingerprint, {
      arguments: callOf(journal, call).arguments,
      ...(preview && { preview }),
      ...(!isFirst && { parsed }),
      dueAt: Math.ceil(journal.now() + (timeoutMs ?? DEFAULT_DEADLINE_MS)),
      ...(timeoutMs === undefined && { defaultDeadline: true }),
    });
  }
}

export function recordDecision(journal: Journal, callId: ToolCallId, decision: Decision, edit?: Edit): void {
  recordDecisionForParent(journal, callId, decision, edit?.input);
  if (!decision.approved) {
    const denial = `Approval was denied, so nothing ran.${decision.reason ? ` ${decision.reason}` : ''}`;
    recordResult(journal, callId, { ...urgentError(denial), ending: 'denied', decision });
    return;
  }
  journal.record.callApproved(callId, decision, edit);
  // The model learns about a script's calls from the script's account.
  if (journal.record.call(callId)?.parent === undefined) recordApprovalTold(journal, callId);
}

/** Gives the same decision to each call to this tool that the script of `call` has asked about, or will ask about. */
export function recordDecisionForAll(journal: Journal, { parent, name }: CallRecord, decision: Decision): void {
  const script = scriptOf(journal.record.call(parent ?? ''));
  if (parent === undefined || !script) return;
  const others = script.decisions?.filter(({ tool }) => tool !== name) ?? [];
  journal.record.scriptChanged(parent, { decisions: [...others, { tool: name, decision }] });
  for (const each of journal.calls)
    if (each.parent === parent && each.name === name && each.phase.kind === 'awaitingApproval')
      recordDecision(journal, each.callId, decision);
}

/** The deadline of a request has come. */
export function recordUndecided(journal: Journal, callId: ToolCallId): void {
  recordDecision(journal, callId, UNDECIDED);
}
