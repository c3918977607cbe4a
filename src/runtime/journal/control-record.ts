import type { Stall } from '../../base/errors.js';
import { utcOffsetIn } from '../../base/time-zone.js';
import type { Decision } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Question } from '../../boxes/question.js';
import { withCallReplaced } from '../../domain/call-lists.js';
import {
  type ApprovalPhase,
  awaitsResolve,
  type CallPhase,
  type CallRecord,
  type Cancellation,
  type DeferredPhase,
  type Edit,
  type Fingerprint,
  runStartOf,
  type ScriptPhase,
  scriptOf,
} from '../../domain/calls.js';
import {
  type ArrivedFiring,
  type Control,
  type ExchangeEnd,
  lastOf,
  type Settings,
  type StoredWait,
  utcOffsetAt,
} from '../../domain/control.js';
import type { ConversationState } from '../../state/conversation-state.js';
import type { StateChange } from '../../state/values.js';
import { sumUsage, type Usage } from '../../view/usage.js';

/** How many failures or crashes in a row are recovered from without anybody asking. */
export const MAX_RECOVERIES = 3;
/** A rate limit or an overload can last minutes. At the default `retryMs`, these tries span a quarter of an hour. */
const MAX_OVERLOADS = 12;
/** Past this many changes to calls in a row, it is cheaper to list the calls anew than to copy the list for each. */
const MAX_LIST_EDITS = 8;
const NO_FAULTS = { failures: 0, overloads: undefined } as const;

/** Why a turn failed, and whether it is worth another try. */
export interface TurnFailure {
  readonly stall: Stall;
  readonly kind: 'overload' | 'passing' | 'lasting';
  /** How long the provider asked us to wait. */
  readonly retryAfterMs?: number;
}

export function longestRetryMs(retryMs: number): number {
  return 480 * retryMs;
}

/**
 * What the state cannot tell about a conversation and about each of its calls, and every transition that it can make.
 * Each transition replaces the value, so an earlier one can be kept and compared.
 */
export class ControlRecord {
  #value: Control;
  readonly #calls: Map<ToolCallId, CallRecord>;
  readonly #scripts: Set<ToolCallId>;
  /** What `callsOf` gives next, if that is known. */
  #listed: readonly CallRecord[] | undefined;
  #listEdits = 0;

  constructor(control: Control, calls: readonly CallRecord[]) {
    this.#value = control;
    this.#calls = new Map(calls.map((call) => [call.callId, call]));
    this.#scripts = new Set(calls.filter(scriptOf).map(({ callId }) => callId));
  }

  /** The open calls that are scripts, and have started. */
  get scripts(): ReadonlySet<ToolCallId> {
    return this.#scripts;
  }

  get value(): Control {
    return this.#value;
  }

  /** The record of a call, while it is open. */
  call(callId: ToolCallId): CallRecord | undefined {
    return this.#calls.get(callId);
  }

  /** The records of the calls that are open in `state`. */
  callsOf(state: Pick<ConversationState, 'openCalls'>): readonly CallRecord[] {
    this.#listed ??= state.openCalls().flatMap((callId) => this.#calls.get(callId) ?? []);
    this.#listEdits = 0;
    return this.#listed;
  }

  stateChanged({ queued, ended }: StateChange<unknown>): void {
    if (queued > 0) this.#set({ queued: this.#value.queued + queued });
    for (const callId of ended) {
      this.#editList(this.#calls.get(callId));
      this.#calls.delete(callId);
      this.#scripts.delete(callId);
    }
  }

  // Input from outside

  /** Call it before the message's boxes are added, so that the offset from UTC applies to them. */
  messageArrived(title: string, now: number): void {
    const { utcOffsets = [] } = this.#value;
    const { timeZone } = this.#value.settings;
    const minutes = timeZone === undefined ? 0 - new Date(now).getTimezoneOffset() : utcOffsetIn(timeZone, now);
    if (minutes !== utcOffsetAt(this.#value, now)) this.#set({ utcOffsets: [...utcOffsets, [now, minutes]] });
    if (title && !this.#value.settings.title) this.#set({ settings: { ...this.#value.settings, title } });
  }

  messageWithdrawn(): void {
    this.#set({ withdrawn: (this.#value.withdrawn ?? 0) + 1 });
  }

  firingsChanged(firings: readonly ArrivedFiring[]): void {
    this.#set({ firings: firings.length > 0 ? firings : undefined });
  }

  /** Somebody has asked the model to go on, so the counts that find a runaway start again. */
  askedToGoOn(): void {
    this.#set({ requests: 0, malformed: 0 });
  }

  /** Only a whole turn or a person clears the count of crashes, as a host can die again and again at the same call. */
  faultsPassed(): void {
    this.#set({ ...NO_FAULTS, crashes: undefined });
  }

  settingsChanged(settings: Settings): void {
    this.#set({ settings });
  }

  exchangeEnded(end: ExchangeEnd): void {
    this.#set({ lastExchange: lastOf([end], this.#value.lastExchange?.through) });
  }

  // Calls

  callMade(call: Pick<CallRecord, 'callId' | 'parent' | 'timer' | 'list' | 'name' | 'boxId' | 'calledAt'>): void {
    this.#calls.set(call.callId, { ...call, phase: { kind: 'checking' }, crashes: 0 });
    this.#listed = undefined;
  }

  approvalAsked(callId: ToolCallId, fingerprint: Fingerprint, request: Omit<ApprovalPhase, 'kind' | 'repeat'>): void {
    const repeat = this.call(callId)?.approvalsAsked ?? 0;
    this.#setCall(callId, {
      phase: { kind: 'awaitingApproval', ...request, ...(repeat > 0 && { repeat }) },
      fingerprint,
      approvalsAsked: repeat + 1,
      decision: undefined,
    });
  }

  callApproved(callId: ToolCallId, decision: Decision, edit?: Edit): void {
    const edited = edit && { edited: edit.input, fingerprint: edit.fingerprint };
    this.#setCall(callId, { phase: { kind: 'queued' }, decision, ...edited });
  }

  questionAsked(callId: ToolCallId, question: Question): void {
    const repeat = this.call(callId)?.questionsAsked ?? 0;
    this.#setCall(callId, { question: { ...question, ...(repeat > 0 && { repeat }) }, questionsAsked: repeat + 1 });
  }

  questionEnded(callId: ToolCallId): void {
    if (this.call(callId)?.question) this.#setCall(callId, { question: undefined });
  }

  terminalChanged(callId: ToolCallId, terminal: CallRecord['terminal']): void {
    this.#setCall(callId, { terminal });
  }

  outputShown(callId: ToolCallId, output: string): void {
    this.#setCall(callId, { output });
  }

  callQueued(callId: ToolCallId): void {
    if (this.call(callId)?.phase.kind !== 'deferred')
      this.#setCall(callId, { phase: { kind: 'queued' }, waitedForSlot: true });
  }

  callStarted(callId: ToolCallId, now: number): void {
    const call = this.call(callId);
    this.#setCall(callId, {
      phase: this.#phaseAt(callId, 'running'),
      startedAt: (call && runStartOf(call)) ?? now,
      input: undefined,
    });
  }

  callHandedToWorker(callId: ToolCallId): void {
    this.#setCall(callId, { phase: this.#phaseAt(callId, 'remote') });
  }

  /** The call's last owner has gone, or its polled job has news. It is checked anew, as its tool may have changed. */
  callRestarted(call: CallRecord, crashes: number): void {
    const { callId, phase, startedAt, calledAt, earlierRuns = [] } = call;
    // Format 1 did not store when a tool started.
    const started = phase.kind === 'running' ? (startedAt ?? calledAt) : startedAt;
    const cutOff = phase.kind === 'running' && { earlierRuns: [...earlierRuns, startedAt ?? calledAt] };
    this.#setCall(callId, {
      phase: this.#phaseAt(callId, 'checking'),
      crashes,
      startedAt: started,
      output: undefined,
      ...cutOff,
    });
    // The run that waited for the answer is gone.
    if (!awaitsResolve(call)) this.questionEnded(callId);
  }

  /** Also records each later change to a child's link. */
  callDeferred(callId: ToolCallId, phase: DeferredPhase): void {
    // Only a rerun or `onCancel` can still read what was saved.
    this.#setCall(callId, phase.run || phase.job ? { phase } : { phase, saved: undefined });
  }

  inputEdited(callId: ToolCallId, input: string): void {
    this.#setCall(callId, { input });
  }

  callSaved(callId: ToolCallId, saved: string): void {
    this.#setCall(callId, { saved });
    const cancellation = this.#value.cancellations?.find((each) => each.callId === callId);
    if (cancellation) this.jobCalledOff({ ...cancellation, saved });
  }

  /** It replaces an earlier cancellation of the same call. */
  jobCalledOff(cancellation: Cancellation): void {
    const others = this.#value.cancellations?.filter(({ callId }) => callId !== cancellation.callId) ?? [];
    this.#set({ cancellations: [...others, cancellation] });
  }

  cancellationsLeft(left: readonly Cancellation[]): void {
    this.#set({ cancellations: left.length > 0 ? left : undefined });
  }

  // Scripts

  scriptStarted(callId: ToolCallId, trace: string | undefined): void {
    const counts = { calls: 0, done: 0, failed: 0 };
    this.#setCall(callId, { phase: { kind: 'script', hasWork: true, counts, trace }, crashes: 0 });
    this.#scripts.add(callId);
  }

  /** Does nothing if the script has ended. */
  scriptChanged(callId: ToolCallId, fields: Partial<Omit<ScriptPhase, 'kind'>>): void {
    const phase = scriptOf(this.call(callId));
    if (phase && differs(phase, fields)) this.#setCall(callId, { phase: { ...phase, ...fields } });
  }

  scriptCrashesChanged(callId: ToolCallId, crashes: number): void {
    if (this.call(callId)?.crashes !== crashes) this.#setCall(callId, { crashes });
  }

  // Parents and children

  /** In a parent: a sub-agent's call has ended while its child may still be at work. */
  childAbandoned(id: string, callId: ToolCallId): void {
    this.#set({ childrenToStop: [...(this.#value.childrenToStop ?? []), { id, callId }] });
  }

  childStopped(callId: ToolCallId): void {
    this.#set({ childrenToStop: this.#value.childrenToStop?.filter((child) => child.callId !== callId) });
  }

  /** In a child: the parent's call `callId` waits for what follows box `afterBoxId`. */
  taskArrived(callId: ToolCallId, afterBoxId: number, output: string | undefined): void {
    this.#set({ reportTo: { callId, afterBoxId, approvals: [], output } });
  }

  /** In a child: changes what the parent's call is known to have, or has yet to be given. */
  reportChanged(callId: ToolCallId, fields: Partial<NonNullable<Control['reportTo']>>): void {
    const { reportTo } = this.#value;
    if (reportTo?.callId === callId) this.#set({ reportTo: { ...reportTo, ...fields } });
  }

  /** In a child: the parent's call has ended. */
  taskEnded(): void {
    this.#set({ reportTo: undefined });
  }

  // Turns

  waitChanged(wait: StoredWait | undefined): void {
    this.#set({ wait });
  }

  instructionsGiven(instructions: Control['instructions']): void {
    this.#set({ instructions });
  }

  requestMade(): void {
    this.#set({ requests: this.#value.requests + 1 });
  }

  requestEstimated(estimate: number | undefined): void {
    this.#set({ estimate });
  }

  contextMeasured({ inputTokens, outputTokens }: Usage): void {
    // Some providers report no usage.
    if (inputTokens > 0) this.#set({ contextTokens: inputTokens + outputTokens });
  }

  tokensSpent(usage: Usage, model: string): void {
    const { usage: total, usageByModel } = this.#value;
    const earlier = usageByModel?.[model];
    this.#set({
      estimate: undefined,
      usage: sumUsage(total, usage),
      usageByModel: { ...usageByModel, [model]: earlier ? sumUsage(earlier, usage) : usage },
    });
  }

  /** The model has finished a response, so the faults before it have passed. */
  responseEnded(malformed: number): void {
    this.#set({ ...NO_FAULTS, malformed });
  }

  compactAsked(): void {
    this.#set({ compact: true });
  }

  compactEnded(): void {
    this.#set({ compact: undefined });
  }

  /** Resets the failure counts. That cannot cause endless retries, as each checkpoint covers more boxes than the last. */
  checkpointStored(): void {
    this.#set({ ...NO_FAULTS, contextTokens: undefined });
  }

  /** Returns false, and schedules nothing, if the failure is not worth another try. */
  retryScheduled({ stall, kind, retryAfterMs = 0 }: TurnFailure, now: number, retryMs: number): boolean {
    const [count, most] =
      kind === 'overload' ? (['overloads', MAX_OVERLOADS] as const) : (['failures', MAX_RECOVERIES] as const);
    const tries = (this.#value[count] ?? 0) + 1;
    if (kind === 'lasting' || tries > most) return false;
    const at = now + Math.min(Math.max(retryAfterMs, retryMs * 4 ** (tries - 1)), longestRetryMs(retryMs));
    this.#set({ [count]: tries, retry: { code: stall.code, message: stall.message, at } });
    return true;
  }

  retryEnded(): void {
    this.#set({ retry: undefined });
  }

  /** The last owner died during a turn. Returns how many have done so in a row. */
  hostCrashed(): number {
    const crashes = (this.#value.crashes ?? 0) + 1;
    this.#set({ crashes });
    return crashes;
  }

  /** A deferred call stays deferred while its tool runs again, so that its result can come at any time. */
  #phaseAt(callId: ToolCallId, stage: NonNullable<DeferredPhase['run']>): CallPhase {
    const phase = this.call(callId)?.phase;
    return phase?.kind === 'deferred' ? { ...phase, run: stage } : { kind: stage };
  }

  #setCall(callId: ToolCallId, fields: Partial<CallRecord>): void {
    const call = this.#calls.get(callId);
    if (!call) return;
    const changed = { ...call, ...fields };
    this.#calls.set(callId, changed);
    this.#editList(call, changed);
  }

  #editList(call: CallRecord | undefined, replacement?: CallRecord): void {
    this.#listEdits += 1;
    const listed = this.#listEdits > MAX_LIST_EDITS ? undefined : this.#listed;
    const index = call && listed ? listed.indexOf(call) : -1;
    this.#listed = listed && index >= 0 ? withCallReplaced(listed, index, replacement) : undefined;
  }

  /** Keeps the same value if nothing differs, so that no write is made for it. */
  #set(fields: Partial<Control>): void {
    if (differs(this.#value, fields)) this.#value = { ...this.#value, ...fields };
  }
}

function differs<T>(value: T, fields: Partial<T>): boolean {
  return Object.entries(fields).some(([name, field]) => value[name as keyof T] !== field);
}
