import type { ToolCallId } from '../boxes/call-id.js';
import { callChanges } from '../domain/call-lists.js';
import { awaitsAnswer, awaitsApproval, type CallRecord } from '../domain/calls.js';
import type { Settings } from '../domain/control.js';
import { isUnfinished, nextWake, type Overview, stateOf, tokensUnderWay } from '../domain/overview.js';
import type { ConversationStatus } from '../view/events.js';

// A store keeps an overview in three places, so that a write costs only what has changed: a row for each open call,
// the settings, and the rest.

/** The columns by which a store finds conversations without reading their records. */
export interface Columns {
  readonly state: ConversationStatus['state'];
  readonly needsApproval: boolean;
  readonly needsAnswer: boolean;
  readonly unfinished: boolean;
  readonly dueAt: number | undefined;
  /** Its own input and output tokens, with the estimate for a request under way. */
  readonly tokens: number;
}

/** What to write, to go from one overview to the next. */
export interface OverviewWrite extends Columns {
  /** All but the calls and the settings, as JSON. */
  readonly record: string;
  /** Present only if they have changed. */
  readonly settings: Settings | undefined;
  /** The calls that are new or have changed. */
  readonly calls: readonly CallRecord[];
  readonly ended: readonly ToolCallId[];
}

export function columnsOf(overview: Overview): Columns {
  const { calls, control } = overview;
  return {
    state: stateOf(overview),
    needsApproval: awaitsApproval(calls),
    needsAnswer: awaitsAnswer(calls),
    unfinished: isUnfinished(overview),
    dueAt: nextWake(overview),
    tokens: control.usage.inputTokens + control.usage.outputTokens + tokensUnderWay(overview),
  };
}

/** Parts are compared by identity, as a transition replaces only those that it changes. */
export function overviewWrite(before: Overview | undefined, after: Overview): OverviewWrite {
  const { owed, stall, calls, control } = after;
  const { settings } = control;
  const changes = callChanges(before?.calls ?? [], calls);
  return {
    record: JSON.stringify({ owed, stall, ...control, settings: undefined }),
    settings: settings === before?.control.settings ? undefined : settings,
    calls: changes.flatMap((change) => change.after ?? []),
    ended: changes.flatMap((change) => (change.before && !change.after ? change.before.callId : [])),
    ...columnsOf(after),
  };
}
