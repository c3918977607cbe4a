import { type ChatBox, type NewBox, USER_MESSAGE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Usage } from '../../codex/provider.js';
import type { Retry, Stall } from '../../store/control.js';
import type { BoxTime, Snapshot } from '../../store/store.js';
import { sumUsage } from '../../view/usage.js';

/** A call that has no result yet. */
export interface OpenCall {
  readonly callId: ToolCallId;
  readonly name: string;
  /** The ID of its Tool Call box. */
  readonly boxId: number;
  readonly calledAt: number;
  /** Present while the call waits for `decide`. */
  readonly approval?: { readonly arguments: string };
}

export interface ConversationStatus {
  /** `running` while the model has input to answer, and `waiting` while only tools are at work. */
  readonly state: 'running' | 'waiting' | 'quiet' | 'stalled';
  readonly stall?: Stall;
  /** Present while a failed turn waits for its next try. The state is `running` then. */
  readonly retry?: Retry;
  readonly calls: readonly OpenCall[];
  /** User messages that are stored, but not yet in history. */
  readonly queued: readonly string[];
  /** The conversation's total so far. */
  readonly usage: Usage;
}

/** Later releases may add types: ignore those that you do not know. */
export type ConversationEvent =
  /** A box is in history. An Agent Response replaces the deltas that came before it. */
  | { readonly type: 'box'; readonly box: ChatBox; readonly time: BoxTime }
  /** Input was stored at the time `at`, and waits for the model's next request. It will come again as a `box`. */
  | { readonly type: 'queued'; readonly box: NewBox; readonly at: number }
  /** More of the next Agent Response. */
  | { readonly type: 'delta'; readonly text: string }
  /** More of a summary of the model's reasoning. It is never stored, and ends at the next Agent Response or `discard`. */
  | { readonly type: 'reasoning'; readonly text: string }
  /** The deltas since the last Agent Response are void. */
  | { readonly type: 'discard' }
  /** The latest output of a running call, in place of the one before. */
  | { readonly type: 'output'; readonly callId: ToolCallId; readonly text: string }
  | { readonly type: 'approval'; readonly callId: ToolCallId; readonly name: string; readonly arguments: string }
  /** `usage` is what was spent since the last such event. */
  | { readonly type: 'usage'; readonly usage: Usage; readonly total: Usage }
  | { readonly type: 'status'; readonly status: ConversationStatus };

/** The events that nothing is stored for. */
export type LiveEvent = Extract<ConversationEvent, { type: 'delta' | 'reasoning' | 'discard' | 'output' }>;

export function statusOf({ control, inbox, posted = [] }: Snapshot): ConversationStatus {
  const { owed, calls, usage } = control;
  // A message on its way to the owner is as good as there: it will end a stall and start a turn.
  const stall = posted.length > 0 ? undefined : control.stall;
  const working = owed || posted.length > 0 ? 'running' : calls.length > 0 ? 'waiting' : 'quiet';
  return {
    state: stall ? 'stalled' : working,
    ...(stall && { stall: { ...stall } }),
    ...(control.retry && { retry: { ...control.retry } }),
    calls: calls.map(({ callId, name, boxId, calledAt, gate }) => ({
      callId,
      name,
      boxId,
      calledAt,
      ...(gate?.kind === 'asked' && { approval: { arguments: gate.arguments } }),
    })),
    queued: [
      ...inbox.flatMap(({ box }) => (box.type === USER_MESSAGE ? [box.contents] : [])),
      ...posted.flatMap((text) => text ?? []),
    ],
    usage: { ...usage },
  };
}

/** What a viewer is told, besides boxes and status, when a conversation goes from one snapshot to the next. */
export function eventsBetween(before: Snapshot | undefined, after: Snapshot): ConversationEvent[] {
  const arrivals = after.control.queued - (before?.control.queued ?? 0);
  const queued = after.inbox.slice(Math.max(0, after.inbox.length - arrivals));
  const events: ConversationEvent[] = queued.map(({ box, at }) => ({ type: 'queued', box, at }));

  const asked = new Set(before?.control.calls.flatMap(({ callId, gate }) => (gate?.kind === 'asked' ? callId : [])));
  for (const { callId, name, gate } of after.control.calls) {
    if (gate?.kind === 'asked' && !asked.has(callId)) {
      events.push({ type: 'approval', callId, name, arguments: gate.arguments });
    }
  }

  const total = { ...after.control.usage };
  const usage = sumUsage(total, before?.control.usage ?? total, -1);
  if (usage.inputTokens + usage.outputTokens > 0) events.push({ type: 'usage', usage, total });
  return events;
}
