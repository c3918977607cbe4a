import type { Decision } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Preview } from '../boxes/file-change.js';
import type { ToolOutcome } from '../boxes/tool-boxes.js';

/** How far an open call has come. In the first three phases its tool is not running. */
export type CallPhase =
  /** Its arguments, and whether it needs approval, are being checked. */
  | { readonly kind: 'checking' }
  | { readonly kind: 'awaitingApproval'; readonly arguments: string; readonly preview?: Preview }
  /** It may start, as soon as one of the `concurrentTools` slots is free. */
  | { readonly kind: 'queued' }
  | { readonly kind: 'running' }
  /** It is handed to a worker, and so outlives the conversation's owner. */
  | { readonly kind: 'remote' }
  | DeferredPhase;

/** The call waits for `resolve`, for its deadline or for a child, and needs no owner meanwhile. */
export interface DeferredPhase {
  readonly kind: 'deferred';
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
  /** The last box of the child whose words have been passed on. */
  readonly heard?: number;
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

/** What is stored about a call that has no result yet. */
export interface CallRecord {
  readonly callId: ToolCallId;
  /** The call that made this one, if the model did not make it itself. */
  readonly parent?: ToolCallId;
  /** The calls of one model response are a list, which is known by the ID of its first call. */
  readonly list?: ToolCallId;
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
  /** How many owners have died while it was checked or run. */
  readonly crashes: number;
}

export function findCall(calls: readonly CallRecord[], callId: ToolCallId): CallRecord | undefined {
  return calls.find((call) => call.callId === callId);
}

export function childOf({ phase }: CallRecord): ChildLink | undefined {
  return phase.kind === 'deferred' ? phase.child : undefined;
}

/** Whether its tool has certainly not run, in this process or in an earlier one. */
export function neverStarted({ phase: { kind }, startedAt }: CallRecord): boolean {
  return startedAt === undefined && (kind === 'checking' || kind === 'awaitingApproval' || kind === 'queued');
}

/** What a person is shown in order to decide. */
export function requestOf({ arguments: text, preview }: Pick<ForwardedApproval, 'arguments' | 'preview'>) {
  return { arguments: text, ...(preview && { preview }) };
}

/** The calls that await approval in the conversation `id`, whose open calls these are, and in its children. */
export function approvalsOf(calls: readonly CallRecord[], id: string): ForwardedApproval[] {
  return calls.flatMap(({ callId, name, calledAt, phase }) => {
    if (phase.kind === 'awaitingApproval') return { conversationId: id, callId, name, ...requestOf(phase), calledAt };
    return (phase.kind === 'deferred' && phase.child?.approvals) || [];
  });
}

/** The earliest deadline of the deferred calls. */
export function dueAtOf(calls: readonly CallRecord[]): number | undefined {
  const earliest = calls.reduce(
    (min, { phase }) => Math.min(min, (phase.kind === 'deferred' ? phase.dueAt : undefined) ?? min),
    Number.POSITIVE_INFINITY,
  );
  return Number.isFinite(earliest) ? earliest : undefined;
}
