// These functions run inside a step. They carry a sub-agent's decided requests up to every conversation above it.
import { shortened } from '../../base/shortened.js';
import type { ChildDecision, Decision } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Journal } from './journal.js';

/** A script can ask thousands of times, and the child's own history has every decision in full. */
const KEPT_DECISIONS = 20;
const ARGUMENT_CHARS = 300;
const REASON_CHARS = 300;

/** In a child: keeps the decision on a request for the parent's call. Call it before the decision is recorded. */
export function recordDecisionForParent(journal: Journal, callId: ToolCallId, decision: Decision, edited?: string) {
  const call = journal.record.call(callId);
  if (call?.phase.kind !== 'awaitingApproval') return;
  const input = shortened(edited ?? call.phase.arguments, ARGUMENT_CHARS);
  const reason = decision.reason && shortened(decision.reason, REASON_CHARS);
  passUp(journal, [{ callId, name: call.name, arguments: input, decision: { ...decision, reason } }]);
}

/** In a parent: takes the decisions that the child of an open call has reported. The same report may come twice. */
export function recordChildDecisions(journal: Journal, callId: ToolCallId, decisions?: readonly ChildDecision[]) {
  const phase = journal.record.call(callId)?.phase;
  if (!decisions || phase?.kind !== 'deferred' || !phase.child) return;
  const known = new Set(phase.child.decisions?.map((each) => JSON.stringify(each)));
  journal.record.callDeferred(callId, { ...phase, child: { ...phase.child, decisions } });
  passUp(
    journal,
    decisions.filter((each) => !known.has(JSON.stringify(each))),
  );
}

function passUp({ control: { reportTo }, record }: Journal, added: readonly ChildDecision[]): void {
  if (!reportTo || added.length === 0) return;
  record.reportChanged(reportTo.callId, {
    decisions: [...(reportTo.decisions ?? []), ...added].slice(-KEPT_DECISIONS),
  });
}
