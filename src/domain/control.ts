import type { Context } from '../base/context.js';
import type { Decision } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Preview } from '../boxes/file-change.js';
import type { ToolOutcome } from '../boxes/tool-boxes.js';
import type { ConversationStatus, Retry, Stall } from '../view/events.js';
import type { Budget, Usage } from '../view/usage.js';

/** How far an open call has come. In the first three phases its tool has certainly not started. */
export type CallPhase =
  /** Its arguments, and whether it needs approval, are being checked. */
  | { readonly kind: 'checking' }
  | { readonly kind: 'awaitingApproval'; readonly arguments: string; readonly preview?: Preview }
  /** It may start, as soon as one of the `concurrentTools` slots is free. */
  | { readonly kind: 'queued' }
  | { readonly kind: 'running' }
  /** It is handed to a worker, and so outlives the conversation's owner. */
  | { readonly kind: 'remote' }
  | ParkedPhase;

/** The call is deferred: it waits for `resolve`, for its deadline or for a child, and needs no owner meanwhile. */
export interface ParkedPhase {
  readonly kind: 'parked';
  readonly dueAt?: number;
  /** Its result at `dueAt`, in place of an error. */
  readonly otherwise?: ToolOutcome;
  readonly child?: ChildLink;
}

/** The conversation that works on a sub-agent's call. */
export interface ChildLink {
  readonly id: string;
  readonly agent: string;
  /** Present until the child is known to have it. */
  readonly task?: string;
  /** The calls that await approval in the child or below it, as it last reported them. */
  readonly approvals?: readonly ForwardedApproval[];
}

export interface ForwardedApproval {
  /** The conversation that made the call. */
  readonly conversationId: string;
  readonly callId: ToolCallId;
  readonly name: string;
  readonly arguments: string;
  readonly preview?: Preview;
  readonly calledAt: number;
}

/** What `update` can change. A model, an effort or a budget that is not set here is the agent's. */
export interface Settings {
  /** Until somebody sets it, the start of the first User Message. */
  readonly title: string;
  readonly context: Context;
  readonly model?: string;
  readonly effort?: string;
  readonly budget?: Budget;
}

/** A call that has no result yet. */
export interface CallControl {
  readonly callId: ToolCallId;
  readonly name: string;
  readonly boxId: number;
  readonly calledAt: number;
  readonly phase: CallPhase;
  /** The approval that it was given. */
  readonly decision?: Decision;
  /** When its tool first started in the conversation's owner. */
  readonly startedAt?: number;
  /** What its tool last gave to `save`, as JSON. */
  readonly saved?: string;
  /** How many owners have died while it ran. */
  readonly crashes: number;
}

/** What history alone cannot tell. It is stored in the same transaction as the boxes and the inbox. */
export interface Control {
  /** The model has input to answer. */
  readonly owed: boolean;
  readonly stall?: Stall;
  readonly retry?: Retry;
  /** It was parked while the model waited for all the calls from this Tool Call box on, and still waits. */
  readonly awaitsAllFrom?: number;
  /** The turn that is owed follows from `resolve`, whose caller may be a process that exits at once. */
  readonly resolved?: true;
  /** In the order of their Tool Call boxes. */
  readonly calls: readonly CallControl[];
  /** Turns that failed by an overload or a rate limit since the model last finished a response. */
  readonly overloads?: number;
  /** Turns that failed by any other passing fault since then. */
  readonly failures: number;
  /** Crashes that left a turn due, since a turn last ended. */
  readonly crashes?: number;
  /** Model requests since the last message from outside. */
  readonly requests: number;
  /** Responses in a row whose calls were all malformed. */
  readonly malformed: number;
  /** The last box in history when the conversation was last stopped. */
  readonly stoppedAt: number;
  /** How many boxes have ever entered the inbox. A reader compares two counts to find the new ones. */
  readonly queued: number;
  readonly usage: Usage;
  /** The host's offset from UTC in minutes, each time that it changed, oldest first. Before the first it was 0. */
  readonly utcOffsets?: readonly (readonly [since: number, minutes: number])[];
  /** The boxes up to this one were imported, so their true times are not known. */
  readonly imported?: number;
  /** `usage` split by model. What format 1 counted is under no model. */
  readonly usageByModel?: Readonly<Record<string, Usage>>;
  /** The tokens of the model's last request and response. */
  readonly contextTokens?: number;
  readonly settings: Settings;
  /** In a child: the parent's call that waits for it, the last box before its task, and the approvals that the parent knows of. */
  readonly reportTo?: {
    readonly callId: ToolCallId;
    readonly afterBoxId: number;
    readonly approvals: readonly ToolCallId[];
  };
  /** In a parent: children that must still be told to stop, because their call ended before they answered. */
  readonly childrenToStop?: readonly { readonly id: string; readonly callId: ToolCallId }[];
}

export function newControl(): Control {
  return {
    owed: false,
    calls: [],
    failures: 0,
    requests: 0,
    malformed: 0,
    stoppedAt: 0,
    queued: 0,
    usage: { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 },
    settings: { title: '', context: {} },
  };
}

export function turnIsDue(control: Control): boolean {
  return control.owed && !control.stall;
}

/** Whether an owner would have something to do now. Deferred calls and undecided approvals need none. */
export function isUnfinished(control: Control): boolean {
  const needsOwner = ({ phase }: CallControl) => phase.kind !== 'parked' && phase.kind !== 'awaitingApproval';
  return turnIsDue(control) || control.calls.some(needsOwner) || hasOutgoing(control);
}

/** Whether it has something to tell its parent or a child. */
export function hasOutgoing(control: Control): boolean {
  const unsent = (call: CallControl) => childOf(call)?.task !== undefined;
  return owesReport(control) || Boolean(control.childrenToStop?.length) || control.calls.some(unsent);
}

export function owesReport(control: Control): boolean {
  if (!control.reportTo) return false;
  return (
    hasEnded(control) ||
    approvalsOf(control, '')
      .map(({ callId }) => callId)
      .join() !== control.reportTo.approvals.join()
  );
}

/** Whether the conversation is quiet or stalled. */
export function hasEnded(control: Control): boolean {
  return stateOf(control) === 'quiet' || stateOf(control) === 'stalled';
}

export function stateOf({ stall, owed, calls }: Control): ConversationStatus['state'] {
  if (stall) return 'stalled';
  return owed ? 'running' : calls.length > 0 ? 'waiting' : 'quiet';
}

/** What a person is shown in order to decide. */
export function requestOf({ arguments: text, preview }: Pick<ForwardedApproval, 'arguments' | 'preview'>) {
  return { arguments: text, ...(preview && { preview }) };
}

/** The calls that await approval in the conversation `id` and in its children. */
export function approvalsOf({ calls }: Control, id: string): ForwardedApproval[] {
  return calls.flatMap(({ callId, name, calledAt, phase }) => {
    if (phase.kind === 'awaitingApproval') return { conversationId: id, callId, name, ...requestOf(phase), calledAt };
    return (phase.kind === 'parked' && phase.child?.approvals) || [];
  });
}

/** The earliest deadline of its deferred calls. */
export function dueAtOf({ calls }: Control): number | undefined {
  const earliest = calls.reduce(
    (min, { phase }) => Math.min(min, (phase.kind === 'parked' ? phase.dueAt : undefined) ?? min),
    Number.POSITIVE_INFINITY,
  );
  return Number.isFinite(earliest) ? earliest : undefined;
}

export function findCall(control: Control, callId: ToolCallId): CallControl | undefined {
  return control.calls.find((call) => call.callId === callId);
}

export function utcOffsetAt({ utcOffsets }: Control, at: number): number {
  return utcOffsets?.findLast(([since]) => since <= at)?.[1] ?? 0;
}

export function childOf({ phase }: CallControl): ChildLink | undefined {
  return phase.kind === 'parked' ? phase.child : undefined;
}
