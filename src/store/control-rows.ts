import type { CallControl, Control, Settings } from '../domain/control.js';
import { approvalsOf, dueAtOf, isUnfinished, stateOf, turnIsDue } from '../domain/control.js';
import type { ConversationStatus } from '../view/events.js';

// A store keeps a control record in three places, so that a write costs only what has changed: a row for each open
// call, the settings, and the rest.

/** The columns by which a store finds conversations without reading their records. */
export interface Summary {
  readonly state: ConversationStatus['state'];
  readonly needsApproval: boolean;
  readonly unfinished: boolean;
  readonly dueAt: number | undefined;
  /** Its own input and output tokens. */
  readonly tokens: number;
}

/** What to write, to go from one control record to the next. */
export interface ControlWrite extends Summary {
  /** All but the calls and the settings, as JSON. */
  readonly record: string;
  /** Present only if they have changed. */
  readonly settings: Settings | undefined;
  /** The calls that are new or have changed. */
  readonly calls: readonly CallControl[];
  /** The Tool Call boxes of the calls that have ended. */
  readonly ended: readonly number[];
}

/** Parts are compared by identity, as a transition replaces only those that it changes. */
export function controlWrite(before: Control | undefined, after: Control): ControlWrite {
  const { calls, settings, ...rest } = after;
  const stored = new Set(before?.calls);
  const open = new Set(calls.map(({ boxId }) => boxId));
  return {
    record: JSON.stringify(rest),
    settings: settings === before?.settings ? undefined : settings,
    calls: calls.filter((call) => !stored.has(call)),
    ended: before?.calls.map(({ boxId }) => boxId).filter((boxId) => !open.has(boxId)) ?? [],
    state: stateOf(after),
    needsApproval: approvalsOf(after, '').length > 0,
    unfinished: isUnfinished(after),
    // Due at once, so that a runtime which watches for deadlines takes the turn if its owner leaves.
    dueAt: after.resolved && turnIsDue(after) ? 0 : dueAtOf(after),
    tokens: after.usage.inputTokens + after.usage.outputTokens,
  };
}
