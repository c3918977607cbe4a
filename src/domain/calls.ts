import { type ApprovalRequest, requestOf } from '../boxes/approval.js';
import type { CallEnd, CancelReason, ChildDecision, Decision, ScriptCounts } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { ToolOutcome } from '../boxes/tool-fields.js';
import { leastOf, someCall } from './call-lists.js';

/** How long a call waits for a decision or a deferred result, unless its tool says otherwise. */
export const DEFAULT_DEADLINE_MS = 30 * 24 * 3_600_000;

/** How far an open call has come. In the first three phases its tool is not running. */
export type CallPhase =
  /** Its arguments, and whether it needs approval, are being checked. */
  | { readonly kind: 'checking' }
  | ApprovalPhase
  /** It may start, as soon as one of the `concurrentTools` slots is free. */
  | { readonly kind: 'queued' }
  | { readonly kind: 'running' }
  /** It is handed to a worker, and so outlives the conversation's owner. */
  | { readonly kind: 'remote' }
  | DeferredPhase
  | ScriptPhase;

/** The call waits for `decide`. A request that an earlier format stored has no `dueAt`. */
export interface ApprovalPhase extends ApprovalRequest {
  readonly kind: 'awaitingApproval';
  /** Its tool has no `approvalTimeoutMs`, so `dueAt` is the default one. */
  readonly defaultDeadline?: true;
}

/** A digest of each field of a parsed input. */
export type Fingerprint = readonly (readonly [field: string, digest: string])[];

/** The input that an approver has put in place of the one asked for. */
export interface Edit {
  /** As JSON. */
  readonly input: string;
  readonly fingerprint: Fingerprint;
}

/** An outcome, and whether a script is to read its text as JSON. */
export type ValueOutcome = ToolOutcome & Pick<CallEnd, 'json'>;

/** The call is a script that has started. Its calls have records of their own. */
export interface ScriptPhase {
  readonly kind: 'script';
  /** Its code has yet to start, or to react to a result, or has made calls that are not stored. Otherwise it only waits. */
  readonly hasWork: boolean;
  /** For those who have not loaded its history. */
  readonly counts: ScriptCounts;
  /** The end of what it has printed. It is stored only while the script may be parked, and so have no engine to ask. */
  readonly printed?: string;
  /** How often its code has called `notify`. A replay skips that many. */
  readonly notices?: number;
  /** Each of these stands for every later request for approval by that tool. */
  readonly decisions?: readonly { readonly tool: string; readonly decision: Decision }[];
  /** Its code has failed. The calls that were running have `until` then to finish, and `text` is for its result. */
  readonly failure?: { readonly text: string; readonly until: number };
  /** The `traceparent` of its span, if it has one, so that its calls are traced beneath it in any process. */
  readonly trace?: string;
}

/** What a run of a call knows of the script that made it. */
export interface ScriptLink extends Pick<ScriptPhase, 'trace'> {
  readonly callId: ToolCallId;
  /** What its idempotency key is made from. */
  readonly key: string;
}

/** The call waits for `resolve`, for its deadline, for a child or for a polled job. Once its tool has returned, it needs no owner. */
export interface DeferredPhase {
  readonly kind: 'deferred';
  /** Present until its tool has returned, as the job may not have started before that. It is `checking` before a rerun. */
  readonly run?: 'checking' | 'running' | 'remote';
  readonly dueAt?: number;
  /** Its tool gave no deadline, so `dueAt` is the default one. */
  readonly defaultDeadline?: true;
  /** Its result at `dueAt`, in place of an error. */
  readonly otherwise?: ValueOutcome;
  readonly child?: ChildLink;
  /** Present if its tool has `onCancel`. */
  readonly job?: Job;
  /** Present while any process may poll its job. */
  readonly poll?: Poll;
}

/** When a job is next asked for news. `at` is not moved on while the conversation is loaded. */
export interface Poll {
  readonly at: number;
  readonly everyMs: number;
}

/** What a tool's `onCancel` needs to know of its call. It has no need of history, so a delete can use it too. */
export interface Job {
  readonly name: string;
  /** The input that the tool was given, as JSON. */
  readonly arguments: string;
  readonly calledAt: number;
  readonly script?: ScriptLink;
  /** Present if the call is polled: what its tool gave to `deferPolled`, as JSON. */
  readonly handle?: string;
}

/** A deferred call that was called off, until its tool's `onCancel` has been told. */
export interface Cancellation extends Job, Pick<CallRecord, 'callId' | 'saved'> {
  readonly reason: CancelReason;
  /** How many owners have died while `onCancel` was due. */
  readonly crashes?: number;
  /** How often `onCancel` has failed. */
  readonly failures?: number;
  /** Present while it waits to be tried again. It needs no owner until then. */
  readonly retryAt?: number;
}

/** The conversation that works on a sub-agent's call. */
export interface ChildLink {
  readonly id: string;
  readonly agent: string;
  /** Present if a function names its agent, or one above it: what becomes `hookedBy` in its control record. */
  readonly hookedBy?: readonly string[];
  /** Present until the child is known to have it. */
  readonly task?: string;
  /** The JSON Schema, as text, that its answer must fit. */
  readonly output?: string;
  /** The calls that await approval in the child or below it, as it last reported them. */
  readonly approvals?: readonly ForwardedApproval[];
  /** The same for the calls that wait for an answer. */
  readonly questions?: readonly OpenQuestion[];
  /** The latest requests for approval that were decided in the child or below it. */
  readonly decisions?: readonly ChildDecision[];
  /** The last box of the child whose words have been passed on. */
  readonly heard?: number;
}

export interface ForwardedApproval extends ApprovalRequest {
  /** The conversation that made the call. */
  readonly conversationId: string;
  readonly callId: ToolCallId;
  /** The script that made the call there. */
  readonly parent?: ToolCallId;
  readonly name: string;
  readonly calledAt: number;
}

/** A call that waits for a person's answer. */
export interface OpenQuestion
  extends Pick<ForwardedApproval, 'conversationId' | 'callId' | 'parent' | 'name' | 'calledAt'> {
  readonly question: Question;
}

/** What is stored about a call that has no result yet. */
export interface CallRecord {
  readonly callId: ToolCallId;
  /** The script that made it, if the model did not make it itself. `boxId` is then the script's box. */
  readonly parent?: ToolCallId;
  /** It is a script's `sleep` or `setTimeout`. */
  readonly timer?: true;
  /** The calls of one model response are a list, which is known by the ID of its first call. */
  readonly list?: ToolCallId;
  readonly name: string;
  readonly boxId: number;
  readonly calledAt: number;
  readonly phase: CallPhase;
  /** The approval that it was given. */
  readonly decision?: Decision;
  /** The input that an approver has put in place of the one asked for, as JSON. Every run gets it. */
  readonly edited?: string;
  /** Of the input that was shown for approval, or edited there. The call runs with no other. */
  readonly fingerprint?: Fingerprint;
  readonly approvalsAsked?: number;
  readonly questionsAsked?: number;
  /** Present while it waits for a person's answer. The answer ends a deferred call, and goes to the tool of any other. */
  readonly question?: Question;
  /** Present while it runs on a terminal. Input is encrypted for `key`, whose private half is never stored. */
  readonly terminal?: { readonly key: string; readonly prompt?: string };
  /** It has had to wait for one of the `concurrentTools` slots. */
  readonly waitedForSlot?: true;
  /** When its tool last started in the conversation's owner. A later run of a deferred call does not count. */
  readonly startedAt?: number;
  /** When each run began that was cut off, and whose work had to be done again. */
  readonly earlierRuns?: readonly number[];
  /** The input that a `wrapCall` gave to its latest run, as JSON, if the hook changed it. */
  readonly input?: string;
  /** The end of what its run had shown a moment ago, which is all that is left of that after a crash. */
  readonly output?: string;
  /** What its tool last gave to `save`, as JSON. */
  readonly saved?: string;
  /** How many owners have died while it was checked or run; for a script, since one of its calls last ended. */
  readonly crashes: number;
}

export function findCall(calls: readonly CallRecord[], callId: ToolCallId): CallRecord | undefined {
  return calls.find((call) => call.callId === callId);
}

export function childOf({ phase }: CallRecord): ChildLink | undefined {
  return phase.kind === 'deferred' ? phase.child : undefined;
}

export function scriptOf(call: CallRecord | undefined): ScriptPhase | undefined {
  return call?.phase.kind === 'script' ? call.phase : undefined;
}

/** Its phase; but for a deferred call whose tool has yet to return, how far that run has come. */
export function stageOf({ phase }: CallRecord): CallPhase['kind'] {
  return (phase.kind === 'deferred' && phase.run) || phase.kind;
}

export function jobOf({ phase }: CallRecord): Job | undefined {
  return phase.kind === 'deferred' ? phase.job : undefined;
}

/** Whether it is deferred to a job whose result its tool has to fetch. Any owner may then run the tool again. */
export function isPolled(call: CallRecord): boolean {
  return jobOf(call)?.handle !== undefined;
}

/** Whether `resolve` ends it. For any other call, `resolve` can only answer a question of the running tool. */
export function awaitsResolve(call: CallRecord): boolean {
  return call.phase.kind === 'deferred' && !isPolled(call);
}

/** Its next poll. There is none while its tool runs. */
export function pollOf({ phase }: CallRecord): Poll | undefined {
  return phase.kind === 'deferred' && !phase.run ? phase.poll : undefined;
}

/** Whether the conversation's owner checks it, runs it, or is about to. */
export function isWorkedOnHere(call: CallRecord | undefined): boolean {
  return call?.phase.kind === 'checking' || call?.phase.kind === 'queued' || call?.phase.kind === 'running';
}

/** Whether its tool has yet to be started, for the first time or again. */
export function isBeforeRun(call: CallRecord): boolean {
  const stage = stageOf(call);
  return stage === 'checking' || stage === 'awaitingApproval' || stage === 'queued';
}

/** When the present run of its tool began. There is none between a run that was cut off and the next. */
export function runStartOf(call: CallRecord): number | undefined {
  return isBeforeRun(call) && call.phase.kind !== 'deferred' ? undefined : call.startedAt;
}

/** Whether its tool has certainly not run, in this process or in an earlier one. */
export function neverStarted(call: CallRecord): boolean {
  return call.startedAt === undefined && call.phase.kind !== 'deferred' && isBeforeRun(call);
}

/** The calls that await approval in the conversation `id`, whose open calls these are, and in its children. */
export function approvalsOf(calls: readonly CallRecord[], id: string): ForwardedApproval[] {
  return calls.flatMap(({ callId, parent, name, calledAt, phase }) => {
    if (phase.kind === 'awaitingApproval')
      return { conversationId: id, callId, ...(parent && { parent }), name, ...requestOf(phase), calledAt };
    return (phase.kind === 'deferred' && phase.child?.approvals) || [];
  });
}

/** Whether a call, or one of a child, awaits approval. */
export const awaitsApproval = someCall(
  ({ phase }: CallRecord) =>
    phase.kind === 'awaitingApproval' || (phase.kind === 'deferred' && phase.child?.approvals?.length),
);

/** The calls that wait for an answer in the conversation `id`, whose open calls these are, and in its children. */
export function questionsOf(calls: readonly CallRecord[], id: string): OpenQuestion[] {
  return calls.flatMap((call) => {
    const { callId, parent, name, calledAt, question } = call;
    if (question) return { conversationId: id, callId, ...(parent && { parent }), name, question, calledAt };
    return childOf(call)?.questions ?? [];
  });
}

/** Whether a call, or one of a child, waits for an answer. */
export const awaitsAnswer = someCall((call: CallRecord) => call.question || childOf(call)?.questions?.length);

/** Tells a request for approval, or a question, from every other. One call can ask several times. */
export function requestKey(request: ForwardedApproval | OpenQuestion): string {
  if ('question' in request) return `${request.callId} question ${request.question.repeat ?? 0}`;
  return request.repeat ? `${request.callId} approval ${request.repeat}` : request.callId;
}

/** The keys of all that waits for a person, here and in the children. */
export function requestKeysOf(calls: readonly CallRecord[]): string[] {
  return [...approvalsOf(calls, ''), ...questionsOf(calls, '')].map(requestKey);
}

export function deadlineOf(call: CallRecord): number | undefined {
  const { phase } = call;
  return phase.kind === 'deferred' || phase.kind === 'awaitingApproval' ? phase.dueAt : scriptOf(call)?.failure?.until;
}

const earliestDeadline = leastOf(deadlineOf);

/** The earliest deadline of the calls. */
export function dueAtOf(calls: readonly CallRecord[]): number | undefined {
  const earliest = earliestDeadline(calls);
  return Number.isFinite(earliest) ? earliest : undefined;
}
