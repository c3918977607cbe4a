import type { Decision } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Preview } from '../../boxes/file-change.js';
import type { CallControl, Control, ParkedPhase, Settings } from '../../domain/control.js';
import { findCall, utcOffsetAt } from '../../domain/control.js';
import type { Stall } from '../../view/events.js';
import type { Usage } from '../../view/usage.js';
import { sumUsage } from '../../view/usage.js';
import type { HeldWait } from './unread-input.js';
import { UnreadInput } from './unread-input.js';

/** How many failures or crashes in a row are recovered from without anybody asking. */
export const MAX_RECOVERIES = 3;
/** A rate limit or an overload can last minutes. At the default `retryMs`, these tries span a quarter of an hour. */
const MAX_OVERLOADS = 12;
const NO_FAULTS = { failures: 0, overloads: undefined } as const;

/** Why a turn failed, and whether it is worth another try. */
export interface TurnFailure {
  readonly stall: Stall;
  readonly kind: 'overload' | 'passing' | 'lasting';
  /** How long the provider asked us to wait. */
  readonly retryAfterMs?: number;
}

export function longestBackoffMs(retryMs: number): number {
  return 480 * retryMs;
}

/**
 * A conversation's control record in memory, and every transition that it can make. Nothing else changes the record.
 * Each transition replaces the value, so an earlier one can be kept and compared.
 */
export class ControlRecord {
  readonly #unread = new UnreadInput();
  #value: Control;
  /** What the model is waiting for while its wave is held. It is not stored, because a wait ends with its turn. */
  #awaited: HeldWait | undefined;

  constructor(stored: Control) {
    this.#value = stored;
  }

  get value(): Control {
    return this.#value;
  }

  /** What has come for the model since it was last sent anything. */
  get unread(): Pick<UnreadInput, 'any' | 'hasMessage' | 'interrupts' | 'comesFromOutside'> {
    return this.#unread;
  }

  // Input from outside

  /** Call it before the message's boxes are added, so that the offset from UTC applies to them. */
  messageArrived(title: string, now: number): void {
    const { utcOffsets = [] } = this.#value;
    const minutes = 0 - new Date(now).getTimezoneOffset();
    if (minutes !== utcOffsetAt(this.#value, now)) this.#set({ utcOffsets: [...utcOffsets, [now, minutes]] });
    if (title && !this.#value.settings.title) this.#set({ settings: { ...this.#value.settings, title } });
    this.#leaveStall();
    this.#unread.addMessage();
    this.#wake();
  }

  enteredInbox(boxes: number): void {
    this.#set({ queued: this.#value.queued + boxes });
  }

  retryRequested(): void {
    this.#leaveStall();
    this.backoffEnded();
  }

  /** A new budget is a reason to check again whether it is exceeded. */
  settingsChanged(settings: Settings): void {
    if (settings.budget !== this.#value.settings.budget && this.#value.stall?.code === 'budget_exceeded')
      this.#leaveStall();
    this.#set({ settings });
  }

  /** `stoppedAt` is set only if no call is left open, because an open call's result will wake the model again. */
  stopped(boxCount: number): void {
    this.#leaveStall();
    this.#set({
      ...NO_FAULTS,
      crashes: undefined,
      retry: undefined,
      resolved: undefined,
      awaitsAllFrom: undefined,
      owed: false,
    });
    if (this.#value.calls.length === 0) this.#set({ stoppedAt: boxCount });
  }

  // Calls

  callsMade(calls: readonly CallControl[]): void {
    this.#set({ calls: [...this.#value.calls, ...calls] });
  }

  /** This ends a wait, but does not wake a model that has ended its turn. */
  approvalAsked(callId: ToolCallId, text: string, preview: Preview | undefined): void {
    this.#setCall(callId, { phase: { kind: 'awaitingApproval', arguments: text, ...(preview && { preview }) } });
    this.#unread.addUrgent();
    if (this.#awaited) this.#wake();
  }

  callApproved(callId: ToolCallId, decision: Decision): void {
    this.#setCall(callId, { phase: { kind: 'queued' }, decision });
  }

  callQueued(callId: ToolCallId): void {
    this.#setCall(callId, { phase: { kind: 'queued' } });
  }

  callStarted(callId: ToolCallId, now: number): void {
    this.#setCall(callId, { phase: { kind: 'running' }, startedAt: findCall(this.#value, callId)?.startedAt ?? now });
  }

  callHandedToWorker(callId: ToolCallId): void {
    this.#setCall(callId, { phase: { kind: 'remote' } });
  }

  /** The call's last owner has gone, and its tool may run again. It is checked anew, as the tool may have changed. */
  callRestarted({ callId, crashes }: CallControl, crashed: boolean): void {
    this.#setCall(callId, { phase: { kind: 'checking' }, crashes: crashes + Number(crashed) });
  }

  /** Also records each later change to a child's link. */
  callParked(callId: ToolCallId, phase: ParkedPhase): void {
    this.#setCall(callId, { phase, saved: undefined });
  }

  callSaved(callId: ToolCallId, saved: string): void {
    this.#setCall(callId, { saved });
  }

  callResolved(): void {
    this.#set({ resolved: true });
  }

  callNotified(): void {
    this.#unread.addNotification();
    this.#wake();
  }

  callEnded({ callId, boxId }: CallControl, urgent: boolean): void {
    this.#set({ calls: this.#value.calls.filter((call) => call.callId !== callId) });
    this.#unread.addResult(boxId);
    if (urgent) this.#unread.addUrgent();
    this.#wake();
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
  taskArrived(callId: ToolCallId, afterBoxId: number): void {
    this.#set({ reportTo: { callId, afterBoxId, approvals: [] } });
  }

  /** Records that the parent was sent these approvals. Without `approvals`, the parent's call has ended. */
  reported(callId: ToolCallId, approvals?: readonly ToolCallId[]): void {
    const { reportTo } = this.#value;
    if (reportTo?.callId === callId) this.#set({ reportTo: approvals && { ...reportTo, approvals } });
  }

  // Turns

  /** The model's next request holds all that has come. */
  inputDelivered(): void {
    this.#unread.clear();
  }

  requestMade(): void {
    this.#set({ requests: this.#value.requests + 1 });
  }

  contextMeasured({ inputTokens, outputTokens }: Usage): void {
    // Some providers report no usage.
    if (inputTokens > 0) this.#set({ contextTokens: inputTokens + outputTokens });
  }

  tokensSpent(usage: Usage, model = 'unknown'): void {
    const { usage: total, usageByModel } = this.#value;
    const earlier = usageByModel?.[model];
    this.#set({
      usage: sumUsage(total, usage),
      usageByModel: { ...usageByModel, [model]: earlier ? sumUsage(earlier, usage) : usage },
    });
  }

  /** The model has finished a response, so the faults before it have passed. */
  responseEnded(malformed: number): void {
    this.#set({ ...NO_FAULTS, malformed });
  }

  /** Resets the failure counts. That cannot cause endless retries, as each checkpoint covers more boxes than the last. */
  checkpointStored(): void {
    this.#set(NO_FAULTS);
  }

  /** No turn is owed from now until the wait is over, so a crash during it costs no model request. */
  waitBegan(awaited: HeldWait): void {
    this.#awaited = awaited;
    this.#set({ resolved: undefined, owed: this.#unread.ends(awaited, this.#value.calls) });
  }

  /** A held turn ends here, and a wait for `all` goes on without it. */
  parked(): void {
    if (!this.#awaited) return;
    this.turnEnded(false);
    if (this.#awaited.wait === 'all') this.#set({ awaitsAllFrom: this.#awaited.firstBoxId });
  }

  waitEnded(): void {
    this.#awaited = undefined;
  }

  /** Only a whole turn clears the count of crashes, as a host can die again and again at the same call. */
  turnEnded(owed: boolean): void {
    this.#set({ ...NO_FAULTS, crashes: undefined, resolved: undefined, owed });
  }

  /** Schedules another try, or stalls. */
  turnFailed({ stall, kind, retryAfterMs = 0 }: TurnFailure, now: number, retryMs: number): void {
    const [count, most] =
      kind === 'overload' ? (['overloads', MAX_OVERLOADS] as const) : (['failures', MAX_RECOVERIES] as const);
    const tries = (this.#value[count] ?? 0) + 1;
    if (kind === 'lasting' || tries > most) {
      this.#set({ stall, retry: undefined });
      return;
    }
    const at = now + Math.min(Math.max(retryAfterMs, retryMs * 4 ** (tries - 1)), longestBackoffMs(retryMs));
    this.#set({ [count]: tries, retry: { code: stall.code, message: stall.message, at } });
  }

  backoffEnded(): void {
    this.#set({ retry: undefined });
  }

  /** The last owner died, and left a turn due. */
  hostCrashed(): void {
    const crashes = (this.#value.crashes ?? 0) + 1;
    const message = 'The host keeps dying while it runs this conversation. Find the cause, then retry.';
    this.#set({
      crashes,
      ...(crashes > MAX_RECOVERIES && { stall: { code: 'crash_loop', message }, retry: undefined }),
    });
  }

  /** Somebody has asked for another try, so every count starts again. */
  #leaveStall(): void {
    if (this.#value.stall) this.#set({ ...NO_FAULTS, crashes: undefined, stall: undefined });
    this.#set({ requests: 0, malformed: 0 });
  }

  #wake(): void {
    const { awaitsAllFrom: firstBoxId, calls } = this.#value;
    const awaited = this.#awaited ?? (firstBoxId === undefined ? undefined : ({ wait: 'all', firstBoxId } as const));
    if (!awaited || this.#unread.ends(awaited, calls)) this.#set({ owed: true, awaitsAllFrom: undefined });
  }

  #setCall(callId: ToolCallId, fields: Partial<CallControl>): void {
    this.#set({ calls: this.#value.calls.map((call) => (call.callId === callId ? { ...call, ...fields } : call)) });
  }

  /** Keeps the same value if nothing differs, so that no write is made for it. */
  #set(fields: Partial<Control>): void {
    const differs = Object.entries(fields).some(([name, value]) => this.#value[name as keyof Control] !== value);
    if (differs) this.#value = { ...this.#value, ...fields };
  }
}
