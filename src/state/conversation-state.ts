import { MeanwhileError, type Stall } from '../base/errors.js';
import {
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  type ChatBox,
  type NewBox,
  newBox,
  numbered,
  SCRIPT_ATTACHMENT,
  STOPPED_HIDDEN_TYPE,
} from '../boxes/box.js';
import { sessionToHex, type ToolCallId } from '../boxes/call-id.js';
import { type Checkpoint, writeCheckpoint } from '../boxes/checkpoint.js';
import { Ledger, type LedgerEntry } from '../boxes/ledger.js';
import { goesWithMessage, isMessage, readMessageId } from '../boxes/message.js';
import { hasScriptFormat, isInsideScript, type ScriptStart, writeScriptStart } from '../boxes/script-boxes.js';
import { writeToolBox } from '../boxes/tool-boxes.js';
import type { InScript, ResultMetadata, ScriptStep, ToolBox, ToolOutcome } from '../boxes/tool-fields.js';
import { type Arrival, boxOfArrival } from './arrival.js';
import { replayOf } from './model-input.js';
import { type LoggedCall, type ScriptLog, ScriptLogs } from './script-log.js';
import type { BoxValue, Call, InboxEntry, InputValue, ShimOutput, StateChange, Trigger } from './values.js';
import { type PreparedCall, planWave } from './wave.js';

/** A turn to run, as `begin` returns it. */
export interface Start {
  /** The turn's number, to pass to `prepareStage`, `complete` and `fail`. */
  readonly job: number;
  /** What the model has yet to read, to pass to the shim's `infer`. */
  readonly boxes: readonly InputValue[];
}

/**
 * Whether a `ConversationState` has work for the model. `running` covers a turn that is scheduled as well as one that
 * has begun.
 */
export type Status =
  | { readonly kind: 'running' }
  | { readonly kind: 'quiet' }
  | { readonly kind: 'stalled'; readonly message: string; readonly restartable: boolean };

/**
 * A token for sending input into an open turn. Only the state that made the token accepts it, and only until it is
 * committed or its turn ends.
 */
export interface PreparedMailboxFlush {
  /** What the model has yet to read, to pass to the wave's `steer`. */
  readonly values: readonly InputValue[];
}

/** The error that `restart` throws when there is no stall, or when the stall cannot be restarted. */
export class RestartError extends MeanwhileError {
  override readonly name = 'RestartError';
  declare readonly code: 'not_stalled' | 'not_restartable';
}

interface OpenTurn {
  readonly kind: 'turn';
  readonly job: number;
  /** `afterWave` lasts from a wave until the next steer. Only then may queued input take box numbers. */
  step: 'begun' | 'afterWave' | 'steered';
  flush?: PreparedMailboxFlush;
}

type Phase = { readonly kind: 'idle' } | OpenTurn | (Extract<Status, { kind: 'stalled' }> & { readonly stall?: Stall });

interface Pending<T> {
  readonly item: T;
  readonly triggers: boolean;
}

/** What the change that is under way has done so far. */
interface Effects {
  readonly at: number;
  readonly appended: StateChange<unknown>['appended'][number][];
  queued: number;
  readonly ended: ToolCallId[];
}

/**
 * One conversation's history, and what its model has yet to read. The state does no I/O and reads no clock. A method
 * that throws has changed nothing.
 *
 * A turn runs from `begin` to `complete` or `fail`. The calls that the model makes back to back are a wave, which
 * `prepareStage` appends. Input that comes during a turn waits in the inbox, which the method names call the mailbox.
 */
export class ConversationState {
  #ledger: Ledger;
  #boxes: ChatBox[] = [];
  readonly #scripts = new ScriptLogs();
  #phase: Phase = { kind: 'idle' };
  #lastJob = 0;
  /** Input that came during the turn, and has no box number yet. */
  #inbox: Pending<InboxEntry>[] = [];
  /** Whether the inbox holds a box of a script's run, which no later one may overtake. */
  #scriptInInbox = false;
  /** Boxes in history that the thread has not been sent. */
  #unsubmitted: Pending<InputValue>[] = [];
  /** One for each box in `#unsubmitted` and then in `#inbox` that triggers. */
  #unread: Trigger[] = [];
  #replay = false;
  #forced = false;
  #effects: Effects | undefined;

  /** Starts an empty history. `session` is twelve random bytes, which become the first part of every call ID. */
  constructor(session: Uint8Array) {
    this.#ledger = new Ledger(sessionToHex(session));
  }

  /**
   * Continues a stored history on a new thread. With `force`, a turn is scheduled at once. Throws a `HistoryError` if
   * the history breaks a rule or holds a call of another session.
   */
  static recover(session: Uint8Array, boxes: readonly ChatBox[], force: boolean): ConversationState {
    const state = new ConversationState(session);
    state.#ledger = Ledger.of(sessionToHex(session), boxes);
    state.#boxes = boxes.map((box) => (Object.isFrozen(box) ? box : numbered(box.id, box)));
    for (const box of state.#boxes) state.#scripts.add(box);
    state.#replay = true;
    state.#forced = force;
    return state;
  }

  /** Returns the history itself and not a copy, so the array grows as boxes are appended. */
  boxes(): readonly ChatBox[] {
    return this.#boxes;
  }

  /** Returns the input that waits in the inbox, oldest first, without the first `skip` boxes. */
  queued(skip = 0): NewBox[] {
    return this.#inbox.slice(skip).map(({ item }) => item.box);
  }

  /** Returns the IDs of the calls that have no result, either in history or in the inbox. */
  openCalls(): ToolCallId[] {
    return this.#ledger.openCalls();
  }

  /** Returns whether a turn is scheduled or open, nothing is left to do, or the conversation is stalled. */
  status(): Status {
    const phase = this.#phase;
    if (phase.kind === 'stalled') return { kind: 'stalled', message: phase.message, restartable: phase.restartable };
    return { kind: phase.kind === 'turn' || this.#scheduled() ? 'running' : 'quiet' };
  }

  /** Appends input to the history, or to the inbox during a turn, and schedules a turn. */
  accept(arrival: Arrival): void {
    if (arrival.kind === 'return') {
      this.acceptToolReturn(arrival.toolCallId, arrival.result);
      return;
    }
    const box = boxOfArrival(arrival);
    this.#admit(box, { kind: isMessage(box) ? 'message' : 'other' });
  }

  /**
   * Like `accept`, but it schedules nothing: the model reads the box when it is next asked.
   * @internal
   */
  acceptNote(box: NewBox): void {
    this.#admit(box, undefined);
  }

  /**
   * Gives an open call its one result, and schedules a turn. Throws `not_found` for an unknown call, and
   * `invalid_state` for a call that has its result.
   */
  acceptToolReturn(callId: ToolCallId, result: ToolOutcome): void {
    this.#admitTool(this.#result(callId, result), { kind: 'result' });
  }

  /** Gives an open call its one result, with metadata that the model does not read, and schedules a turn. */
  acceptToolReturnV2(
    callId: ToolCallId,
    result: ToolOutcome,
    metadata: ResultMetadata,
    trigger: Trigger = { kind: 'result' },
  ): void {
    requireText(metadata.type, metadata.contents);
    this.#admitTool({ ...this.#result(callId, result), metadata }, trigger);
  }

  /** Adds a progress message to an open call. No turn is scheduled, unless `wake` is true. */
  acceptToolMessage(callId: ToolCallId, message: string, { wake = false } = {}): void {
    requireText(message);
    const { boxId, messages } = this.#openCall(callId);
    this.#admitTool(
      { kind: 'message', callId, callBoxId: boxId, index: messages + 1, message, ...this.#inScript(callId, wake) },
      wake ? { kind: 'notice' } : undefined,
    );
  }

  /** Adds a summary that a new thread reads in place of the boxes that it covers. No turn is scheduled. */
  acceptCheckpoint(checkpoint: Checkpoint): void {
    requireText(checkpoint.summary);
    if (!Number.isInteger(checkpoint.through) || !this.#boxes[checkpoint.through - 1]) {
      throw new MeanwhileError('invalid_argument', 'A checkpoint must end at a box of this history.');
    }
    this.#admit(writeCheckpoint(checkpoint), undefined);
  }

  /**
   * Records that the thread is gone, so that the next `begin` gives the whole history again. No turn is scheduled.
   * Throws `invalid_state` during a turn.
   */
  retireThread(): void {
    if (this.#phase.kind === 'turn') throw new MeanwhileError('invalid_state', 'Complete or fail the turn first.');
    this.#replay = true;
  }

  /** Returns what the thread has not been sent. The next `begin` or flush starts with these values. */
  unsubmitted(): InputValue[] {
    if (this.#replay) return replayOf(this.#boxes).map((box) => ({ kind: 'box', box }));
    return this.#unsubmitted.map(({ item }) => item);
  }

  /** Opens the scheduled turn. Returns `undefined` if no turn is scheduled, during a turn, and in a stall. */
  begin(): Start | undefined {
    if (this.#phase.kind !== 'idle' || !this.#scheduled()) return undefined;
    const boxes = this.#submission();
    this.#unsubmitted = [];
    this.#unread = [];
    this.#replay = false;
    this.#forced = false;
    this.#lastJob += 1;
    this.#phase = { kind: 'turn', job: this.#lastJob, step: 'begun' };
    return { job: this.#lastJob, boxes };
  }

  /**
   * Appends one wave: an Agent Response that holds `text`, and then the wave's messages and calls in order. Returns the
   * calls, which the caller must run. Throws `invalid_state` unless `job` is the open turn.
   */
  prepareStage(job: number, text: string, values: readonly BoxValue[]): PreparedCall[] {
    const turn = this.#openTurn(job);
    requireText(text);
    const entries = planWave(values);
    turn.step = 'afterWave';
    this.#append(newBox(AGENT_RESPONSE, text));
    return entries.flatMap((entry) => {
      if ('message' in entry) {
        this.#append(newBox(AGENT_MESSAGE, entry.message));
        return [];
      }
      const callId = this.#ledger.nextCallId();
      const call = { kind: 'call', callId, name: entry.name, arguments: entry.arguments } as const;
      const box = this.#append(writeToolBox(call));
      this.#ledger.record(call, box.id);
      this.#unsubmitted.push({ item: { kind: 'box', box, echo: true }, triggers: false });
      return [{ toolCallId: callId, ...entry }];
    });
  }

  /**
   * After a wave, moves the inbox into history and returns those boxes. The boxes still have to be submitted. Throws
   * `invalid_state` at any other point of a turn.
   */
  mailboxFlush(job: number): ChatBox[] {
    if (this.#openTurn(job).step !== 'afterWave') {
      throw new MeanwhileError(
        'invalid_state',
        'The inbox is released only after a wave, while the model is not writing.',
      );
    }
    return this.#release();
  }

  /**
   * After a wave, moves the inbox into history and returns a token with all that the thread has not been sent. Returns
   * `undefined` if there is nothing to send. Until the token is committed, the method returns the same token again.
   * After the commit, it throws `invalid_state` until the next wave.
   */
  prepareMailboxFlush(job: number): PreparedMailboxFlush | undefined {
    const turn = this.#openTurn(job);
    if (turn.flush) return turn.flush;
    this.mailboxFlush(job);
    if (this.#unsubmitted.length > 0) turn.flush = Object.freeze({ values: Object.freeze(this.#submission()) });
    return turn.flush;
  }

  /** Throws `invalid_state` unless `commitMailboxFlush` would take the token. */
  validateMailboxFlush(flush: PreparedMailboxFlush): void {
    this.#turnOfFlush(flush);
  }

  /**
   * Records that the token's boxes were submitted. Those boxes need no new turn, but input that came later still does.
   */
  commitMailboxFlush(flush: PreparedMailboxFlush): void {
    const turn = this.#turnOfFlush(flush);
    const submitted = this.#unsubmitted.splice(0, flush.values.length - 1);
    this.#unread.splice(0, submitted.filter(({ triggers }) => triggers).length);
    turn.flush = undefined;
    turn.step = 'steered';
  }

  /**
   * Ends the turn with an Agent Response that joins the output's texts with nothing between them, and then appends the
   * inbox.
   */
  complete(job: number, output: ShimOutput<BoxValue>): void {
    this.#openTurn(job);
    const texts = output.items.map((item) => {
      if (item.kind === 'text') return item.text;
      throw new MeanwhileError('invalid_argument', 'A completion holds only text. Calls belong in a wave.');
    });
    requireText(...texts);
    this.#append(newBox(AGENT_RESPONSE, texts.join('')));
    this.#release();
    this.#phase = { kind: 'idle' };
  }

  /**
   * Stalls the turn and appends the inbox. If the turn has had a wave, an empty Agent Response comes first, and the
   * stall cannot be restarted whatever the caller says. A `job` that is not running is ignored.
   */
  fail(job: number, message: string, restartableBeforeLaunch: boolean): void {
    if (this.#phase.kind !== 'turn' || this.#phase.job !== job) return;
    const acted = this.#phase.step !== 'begun';
    if (acted) this.#append(newBox(AGENT_RESPONSE, ''));
    this.#release();
    this.#phase = { kind: 'stalled', message, restartable: restartableBeforeLaunch && !acted };
  }

  /**
   * Leaves a restartable stall and schedules the turn again, for a new thread. Throws a `RestartError` if there is no
   * such stall.
   */
  restart(): void {
    if (this.#phase.kind !== 'stalled') throw new RestartError('not_stalled', 'The conversation is not stalled.');
    if (!this.#phase.restartable) {
      throw new RestartError(
        'not_restartable',
        'This stall cannot be restarted. Continue with ConversationState.recover.',
      );
    }
    this.reset(true);
  }

  // The members from here on extend the specification, for the runtime.

  /**
   * Runs `operation` on this state at the time `at`, and returns what it did.
   * @internal
   */
  change<T>(at: number, operation: (state: this) => T): StateChange<T> {
    const effects: Effects = { at, appended: [], queued: 0, ended: [] };
    this.#effects = effects;
    try {
      return { value: operation(this), ...effects };
    } finally {
      this.#effects = undefined;
    }
  }

  /** @internal */
  inbox(skip = 0): InboxEntry[] {
    return this.#inbox.slice(skip).map(({ item }) => item);
  }

  /**
   * Takes a message and its files out of the inbox, if it is there.
   * @internal
   */
  withdraw(messageId: string): void {
    const inbox = this.#inbox;
    const first = inbox.findIndex(({ item }) => readMessageId(item.box) === messageId);
    if (first < 0) return;
    const next = inbox.findIndex(({ item }, index) => index > first && !goesWithMessage(item.box));
    const triggersIn = (entries: readonly Pending<InboxEntry>[]) => entries.filter(({ triggers }) => triggers).length;
    const firstTrigger = this.#unread.length - triggersIn(inbox.slice(first));
    this.#unread.splice(firstTrigger, triggersIn(inbox.splice(first, (next < 0 ? inbox.length : next) - first)));
  }

  /**
   * Why the input that the thread has not been sent calls for a request, oldest first.
   * @internal
   */
  unread(): readonly Trigger[] {
    return this.#unread;
  }

  /**
   * `forced` means that a turn is scheduled whatever is unread, as after a recovery.
   * @internal
   */
  turn(): 'none' | 'open' | 'forced' {
    return this.#phase.kind === 'turn' ? 'open' : this.#forced ? 'forced' : 'none';
  }

  /**
   * Whether the next `begin` gives the whole history, and so needs a new thread.
   * @internal
   */
  replays(): boolean {
    return this.#replay;
  }

  /**
   * Whether this history has made the call.
   * @internal
   */
  hasCall(callId: ToolCallId): boolean {
    return this.#ledger.get(callId) !== undefined;
  }

  /**
   * What `stall` was given, until the next `reset`.
   * @internal
   */
  stalled(): Stall | undefined {
    return this.#phase.kind === 'stalled' ? this.#phase.stall : undefined;
  }

  /**
   * Between turns: stalls for a reason that has a code.
   * @internal
   */
  stall(stall: Stall): void {
    this.retireThread();
    this.#phase = { kind: 'stalled', message: stall.message, restartable: false, stall };
  }

  /**
   * Between turns: leaves any stall and gives up the thread, as `recover` would. Unread input still calls for a request.
   * @internal
   */
  reset(force: boolean): void {
    this.retireThread();
    this.#phase = { kind: 'idle' };
    this.#forced ||= force;
  }

  /**
   * Like `reset`, but nothing that has come so far calls for a request any more.
   * @internal
   */
  dismiss(): void {
    this.reset(false);
    this.#forced = false;
    this.#unsubmitted = [];
    this.#unread = [];
  }

  /**
   * Appends something that the provider has done by itself, such as a web search. Its thread knows of it already.
   * @internal
   */
  recordAction(type: string, contents: string): void {
    this.#append(newBox(type, contents));
  }

  /**
   * Appends text that a stop has cut off, as a wave with no calls. The turn must fail next.
   * @internal
   */
  recordStoppedText(job: number, text: string): void {
    this.#openTurn(job).step = 'afterWave';
    this.#append(newBox(AGENT_RESPONSE, text, STOPPED_HIDDEN_TYPE));
  }

  /**
   * Right after `recover`: says that a thread has read this whole history, so the next `begin` does not replay.
   * @internal
   */
  resumeThread(): void {
    this.#replay = false;
  }

  /**
   * Says that an open call of the model is a script, which may make calls of its own from now on.
   * @internal
   */
  startScript(start: ScriptStart): void {
    this.#openCall(start.callId);
    const box = writeScriptStart(start);
    this.#admit(box, undefined);
    this.#ledger.recordScript(start.callId);
    this.#scripts.add(box);
  }

  /**
   * Adds a call of a script. It gets its messages and its result as any call does, but they trigger nothing, and are not
   * submitted, unless a message is to `wake` the model or the script has ended.
   * @internal
   */
  acceptScriptCall(parent: ToolCallId, call: Call, step: ScriptStep): ToolCallId {
    const [callId, scriptBoxId] = [this.#ledger.nextCallId(), this.#openCall(parent).boxId];
    this.#admitTool({ kind: 'call', callId, ...call, step, parent, scriptBoxId, forModel: false }, undefined);
    return callId;
  }

  /**
   * Adds a file for a script. The result that it belongs to must come next.
   * @internal
   */
  acceptScriptAttachment({ contents, hiddenType, hiddenContents }: NewBox): void {
    const box = newBox(SCRIPT_ATTACHMENT, contents, hiddenType, hiddenContents);
    this.#admit(box, undefined);
    this.#scripts.add(box);
  }

  /**
   * After a wave: releases the inbox if a script's boxes wait there. Its later ones then go straight into history.
   * @internal
   */
  flushScripts(job: number): void {
    if (this.#scriptInInbox) this.mailboxFlush(job);
  }

  /** @internal */
  scriptLog(callId: ToolCallId): ScriptLog | undefined {
    return this.#scripts.of(callId);
  }

  /**
   * An open call, if a script has made it.
   * @internal
   */
  scriptCall(callId: ToolCallId): LoggedCall | undefined {
    return this.#scripts.openCall(callId);
  }

  #scheduled(): boolean {
    return this.#forced || this.#unread.length > 0;
  }

  #submission(): InputValue[] {
    return [...this.unsubmitted(), { kind: 'header', id: this.#boxes.length + 1 }];
  }

  #openTurn(job: number): OpenTurn {
    if (this.#phase.kind === 'turn' && this.#phase.job === job) return this.#phase;
    throw new MeanwhileError('invalid_state', `Job ${job} is not running.`);
  }

  #turnOfFlush(flush: PreparedMailboxFlush): OpenTurn {
    if (this.#phase.kind === 'turn' && flush && this.#phase.flush === flush) return this.#phase;
    throw new MeanwhileError('invalid_state', 'This flush is already committed, or belongs to another turn.');
  }

  #openCall(callId: ToolCallId): Readonly<LedgerEntry> {
    const call = this.#ledger.get(callId);
    if (!call) throw new MeanwhileError('not_found', `There is no call ${callId}.`);
    if (!this.#ledger.isOpen(callId))
      throw new MeanwhileError('invalid_state', `Call ${callId} already has its result.`);
    return call;
  }

  #result(callId: ToolCallId, { status, text, apart }: ToolOutcome): Extract<ToolBox, { kind: 'result' }> {
    requireText(text);
    if (status !== 'ok' && status !== 'error') throw new MeanwhileError('invalid_argument', 'A status is ok or error.');
    const callBoxId = this.#openCall(callId).boxId;
    return { kind: 'result', callId, callBoxId, status, text, apart, ...this.#inScript(callId) };
  }

  #inScript(callId: ToolCallId, wake = false): InScript | undefined {
    const call = this.#scripts.openCall(callId);
    if (!call) return undefined;
    const parent = call.script.start.callId;
    const forModel = wake || !this.#ledger.isOpen(parent);
    return { parent, scriptBoxId: this.#openCall(callId).boxId, name: call.name, forModel };
  }

  #admitTool(tool: ToolBox, trigger: Trigger | undefined): void {
    const box = writeToolBox(tool);
    this.#admit(box, trigger);
    if (tool.parent !== undefined) this.#scripts.add(box, tool);
    this.#ledger.record(tool);
    if (tool.kind === 'result') this.#effects?.ended.push(tool.callId);
  }

  #admit(box: NewBox, trigger: Trigger | undefined): void {
    const phase = this.#phase;
    const isHidden = isInsideScript(box);
    const triggers = trigger !== undefined && !isHidden;
    if (triggers) this.#unread.push(trigger);
    // From a wave until the next steer, the model has been given no box number that a script's box could take.
    const skipsInbox =
      phase.kind !== 'turn' || (isHidden && phase.step === 'afterWave' && !phase.flush && !this.#scriptInInbox);
    if (skipsInbox) return void this.#enter(box, triggers);
    this.#inbox.push({ item: { box: Object.freeze(box), at: this.#effects?.at ?? 0 }, triggers });
    this.#scriptInInbox ||= isHidden || hasScriptFormat(box);
    if (this.#effects) this.#effects.queued += 1;
  }

  #release(): ChatBox[] {
    this.#scriptInInbox = false;
    return this.#inbox.splice(0).map(({ item, triggers }) => this.#enter(item.box, triggers, item.at));
  }

  /** Appends input from outside the model. */
  #enter(draft: NewBox, triggers: boolean, queuedAt?: number): ChatBox {
    const box = this.#append(draft, queuedAt);
    if (!isInsideScript(box)) this.#unsubmitted.push({ item: { kind: 'box', box }, triggers });
    return box;
  }

  #append(draft: NewBox, queuedAt?: number): ChatBox {
    const box = numbered(this.#boxes.length + 1, draft);
    this.#boxes.push(box);
    this.#effects?.appended.push({ box, queuedAt });
    return box;
  }
}

function requireText(...values: unknown[]): void {
  if (values.some((value) => typeof value !== 'string'))
    throw new MeanwhileError('invalid_argument', 'Expected a string.');
}
