import type { ToolCallId } from '../boxes/call-id.js';
import { approvalsOf, type CallRecord, dueAtOf } from '../domain/calls.js';
import type { Settings } from '../domain/control.js';
import { isUnfinished, type Overview, stateOf } from '../domain/overview.js';
import type { ConversationStatus } from '../view/events.js';

// A store keeps an overview in three places, so that a write costs only what has changed: a row for each open call,
// the settings, and the rest.

/** The columns by which a store finds conversations without reading their records. */
export interface Columns {
  readonly state: ConversationStatus['state'];
  readonly needsApproval: boolean;
  readonly unfinished: boolean;
  readonly dueAt: number | undefined;
  /** Its own input and output tokens. */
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
    needsApproval: approvalsOf(calls, '').length > 0,
    unfinished: isUnfinished(overview),
    dueAt: dueAtOf(calls),
    tokens: control.usage.inputTokens + control.usage.outputTokens,
  };
}

/** Parts are compared by identity, as a transition replaces only those that it changes. */
export function overviewWrite(before: Overview | undefined, after: Overview): OverviewWrite {
  const { owed, stall, calls, control } = after;
  const { settings } = control;
  const stored = new Set(before?.calls);
  const open = new Set(calls.map(({ callId }) => callId));
  return {
    record: JSON.stringify({ owed, stall, ...control, settings: undefined }),
    settings: settings === before?.control.settings ? undefined : settings,
    calls: calls.filter((call) => !stored.has(call)),
    ended: before?.calls.map(({ callId }) => callId).filter((callId) => !open.has(callId)) ?? [],
    ...columnsOf(after),
  };
}
