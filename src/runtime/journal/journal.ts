import { AGENT_RESPONSE, type ChatBox, type NewBox, numbered, SCRIPT_ATTACHMENT } from '../../boxes/box.js';
import type { Ending } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { isInsideScript } from '../../boxes/script-boxes.js';
import type { ResultMetadata, ToolOutcome } from '../../boxes/tool-fields.js';
import { activityOf } from '../../domain/activity.js';
import { type CallRecord, scriptOf } from '../../domain/calls.js';
import type { Control, ExchangeEnd } from '../../domain/control.js';
import { detachContents, type Files } from '../../domain/files.js';
import { detachResult } from '../../domain/long-texts.js';
import { isUnfinished, type Overview, type Snapshot } from '../../domain/overview.js';
import { isOwed, type Situation } from '../../domain/when-to-ask.js';
import { ConversationState } from '../../state/conversation-state.js';
import type { StateChange, Trigger } from '../../state/values.js';
import type { RemoteCall } from '../../store/cluster.js';
import { damaged } from '../../store/damage.js';
import { tagsOfContext } from '../../store/search.js';
import type { Lease, TimedBox } from '../../store/store.js';
import type { UsageEntry } from '../../store/usage-rows.js';
import type { BoxTime } from '../../view/events.js';
import type { Usage } from '../../view/usage.js';
import type { Clock } from '../clock.js';
import { ControlRecord } from './control-record.js';
import { Steps, type StepsHost } from './steps.js';

export interface JournalHooks extends Pick<StepsHost, 'afterSteps' | 'writeFailureChanged' | 'broken'> {
  /** What an open call has last shown. */
  outputOf(callId: ToolCallId): string | undefined;
  /** Called after each commit, and before the steps in it resolve. */
  committed(stored: Snapshot, boxes: readonly TimedBox[], endings: ReadonlyMap<ToolCallId, Ending>): void;
  /** What is not stored is about to be forgotten, so an open turn must end now. */
  rewinding(): void;
}

type StateReader = Pick<
  ConversationState,
  | 'boxes'
  | 'queued'
  | 'unsubmitted'
  | 'unread'
  | 'turn'
  | 'replays'
  | 'stalled'
  | 'hasCall'
  | 'scriptLog'
  | 'scriptCall'
>;

type HandedOver = Pick<RemoteCall, 'name' | 'arguments' | 'script' | 'hooks' | 'offer' | 'fingerprint'>;

/** How far a conversation's time of change may lag while only a script's calls change it. */
const SCRIPT_LAG_MS = 1000;

function nothingUnstored() {
  const boxes: TimedBox[] = [];
  const exchanges: ExchangeEnd[] = [];
  return {
    boxes,
    exchanges,
    drained: false,
    forced: false,
    keys: new Map<string, string>(),
    files: new Map<string, Buffer>(),
    replies: new Map<string, string>(),
    endings: new Map<ToolCallId, Ending>(),
    handedOver: new Map<ToolCallId, HandedOver>(),
  };
}

/**
 * Writes a conversation's state and its control record to the store. It keeps no fact of its own but the times of the
 * boxes: what is unread, queued, open or stalled is the state's to say. Every change is made inside a `step`.
 */
export class Journal {
  readonly steps: Steps;
  readonly #lease: Lease;
  readonly #clock: Clock;
  readonly #hooks: JournalHooks;
  readonly #waiters = new Set<() => void>();
  #state: ConversationState;
  #record: ControlRecord;
  #times: BoxTime[] = [];
  #stored: Snapshot;
  #storedCalls: Map<ToolCallId, CallRecord> | undefined;
  #unstored = nothingUnstored();
  /** The ledger's entries that are not stored. They can come during a write, and outlast a rewind. */
  #spent: UsageEntry[] = [];
  #changedAt: number;

  constructor(lease: Lease, history: readonly TimedBox[], clock: Clock, hooks: JournalHooks) {
    this.#lease = lease;
    this.#clock = clock;
    this.#hooks = hooks;
    this.#stored = lease.description;
    this.#changedAt = lease.description.updatedAt;
    this.#record = new ControlRecord(this.#stored.control, this.#stored.calls);
    this.#state = this.#recover(
      history.map(({ box }) => box),
      history.map(({ time }) => time),
    );
    this.steps = new Steps(clock, { ...hooks, prepareWrite: () => this.#prepareWrite(), rewind: () => this.#rewind() });
  }

  /** For reading. Changes go through `change`. */
  get state(): StateReader {
    return this.#state;
  }

  /** A transition made outside a step is stored with the next one. */
  get record(): ControlRecord {
    return this.#record;
  }

  get control(): Control {
    return this.#record.value;
  }

  get calls(): readonly CallRecord[] {
    return this.#record.callsOf(this.#state);
  }

  get situation(): Situation {
    const state = this.#state;
    const { calls, control } = this;
    return { turn: state.turn(), unread: state.unread(), stall: state.stalled(), calls, control };
  }

  /** Ahead of `stored` during a step. */
  get overview(): Overview {
    const { situation, control } = this;
    return { owed: isOwed(situation), stall: situation.stall, calls: situation.calls, control };
  }

  /** What may be shown and acted on. */
  get stored(): Snapshot {
    return this.#stored;
  }

  /** A call's record as of the last write. */
  storedCall(callId: ToolCallId): CallRecord | undefined {
    this.#storedCalls ??= new Map(this.#stored.calls.map((call) => [call.callId, call]));
    return this.#storedCalls.get(callId);
  }

  now(): number {
    return this.#clock.now();
  }

  timeOf(boxId: number): BoxTime | undefined {
    return this.#times[boxId - 1];
  }

  /** Resolves once what `work` did is stored. If `signal` is aborted by the time its turn comes, it rejects without running. */
  step<T>(work: () => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.steps.add(work, { signal });
  }

  /** Stores what is waiting. Later steps reject with `reason`, so nothing is written once the lease is released. */
  close(reason: Error): Promise<void> {
    return this.step(() => this.steps.end(reason));
  }

  /** Changes the state, inside a step. `since` is when the model began the text that it appends. */
  change<T>(operation: (state: ConversationState) => T, since?: number): StateChange<T> {
    const now = this.#clock.now();
    const change = this.#state.change(now, operation);
    for (const { box, queuedAt } of change.appended) {
      const time = { from: queuedAt ?? (box.type === AGENT_RESPONSE ? since : undefined) ?? now, to: now };
      this.#times.push(time);
      this.#unstored.boxes.push({ box, time });
      // The state only ever releases its whole inbox.
      this.#unstored.drained ||= queuedAt !== undefined;
    }
    this.#record.stateChanged(change);
    return change;
  }

  /** Takes a box from outside. A picture or a tool's long text is stored apart, and does not stay in memory. */
  accept(box: NewBox): void {
    this.change((state) => state.accept({ kind: 'box', box: detachContents(box, this.#unstored.files) }));
  }

  /** Like `accept`, for a file that only a script reads. */
  acceptForScript(box: NewBox): void {
    this.change((state) =>
      state.acceptScriptAttachment(detachContents({ ...box, type: SCRIPT_ATTACHMENT }, this.#unstored.files)),
    );
  }

  /** Like `accept`, for a call's result. */
  acceptResult(callId: ToolCallId, result: ToolOutcome & { metadata: ResultMetadata }, trigger: Trigger): void {
    const parent = this.#record.call(callId)?.parent;
    const reader = parent !== undefined && this.#record.call(parent) ? 'script' : 'model';
    const stored = detachResult(result, reader, this.#unstored.files);
    this.change((state) => state.acceptToolReturnV2(callId, stored, stored.metadata, trigger));
  }

  /** Takes a queued message and its files out of the inbox. The next write stores the rest of the inbox anew. */
  withdraw(messageId: string): void {
    this.#state.withdraw(messageId);
    this.#record.messageWithdrawn();
    this.#unstored.drained = true;
  }

  /** Adds a response's tokens to the conversation's usage and to the ledger. One write stores both. It needs no step. */
  spend(usage: Usage, model = 'unknown'): void {
    this.#record.tokensSpent(usage, model);
    if (usage.inputTokens + usage.outputTokens === 0) return;
    this.#spent.push({ at: this.now(), model, usage, tags: tagsOfContext(this.control.settings.context) });
  }

  /** A file that is not stored yet. */
  unstoredFile(digest: string): string | undefined {
    const json = this.#unstored.files.get(digest);
    return json && (JSON.parse(json.toString()) as string);
  }

  /** The write that stores this also queues the call for a worker. */
  handOver(callId: ToolCallId, call: HandedOver): void {
    this.#record.callHandedToWorker(callId);
    this.#unstored.handedOver.set(callId, call);
  }

  addFiles(files: Files): void {
    for (const [digest, contents] of files) this.#unstored.files.set(digest, contents);
  }

  /** An entry of the key table that is not stored yet. */
  unstoredKey(key: string): string | undefined {
    return this.#unstored.keys.get(key);
  }

  addKey(key: string, value: string): void {
    this.#unstored.keys.set(key, value);
  }

  /** Does nothing unless history has grown since the last exchange ended. */
  endExchange(end: ExchangeEnd): void {
    if (end.through <= (this.control.lastExchange?.through ?? 0)) return;
    this.#record.exchangeEnded(end);
    this.#unstored.exchanges.push(end);
  }

  hasReply(ticket: string): boolean {
    return this.#unstored.replies.has(ticket);
  }

  /** The reply to a posted command is stored together with its effect. */
  addReply(ticket: string, reply: string): void {
    this.#unstored.replies.set(ticket, reply);
  }

  outputOf(callId: ToolCallId): string | undefined {
    const call = this.#record.call(callId);
    return this.#hooks.outputOf(callId) ?? call?.output ?? scriptOf(call)?.printed;
  }

  /** Passes how a call ended to the `committed` hook. */
  addEnding(callId: ToolCallId, ending: Ending): void {
    this.#unstored.endings.set(callId, ending);
  }

  /** Resolves with true after the next commit, or with false once `ms` have passed. Rejects if `signal` is aborted. */
  async nextCommit(signal: AbortSignal, ms: number): Promise<boolean> {
    signal.throwIfAborted();
    const committed = await new Promise<boolean>((resolve) => {
      const onCommit = () => finish(true);
      const giveUp = () => finish(false);
      const finish = (outcome: boolean) => {
        cancel();
        this.#waiters.delete(onCommit);
        signal.removeEventListener('abort', giveUp);
        resolve(outcome);
      };
      const cancel = this.#clock.after(ms, giveUp);
      this.#waiters.add(onCommit);
      signal.addEventListener('abort', giveUp);
    });
    signal.throwIfAborted();
    return committed;
  }

  /** Starts from what is stored. Whatever waits in the stored inbox joins history, to be stored by the next write. */
  #recover(history: readonly ChatBox[], times: readonly BoxTime[]): ConversationState {
    const { owed, stall, inbox } = this.#stored;
    const boxes = inbox.map(({ box, at }, index) => ({
      box: numbered(history.length + index + 1, box),
      time: { from: at, to: this.#clock.now() },
    }));
    this.#unstored = { ...nothingUnstored(), boxes, drained: inbox.length > 0 };
    this.#times = times.concat(boxes.map(({ time }) => time));
    const session = Buffer.from(this.#lease.description.session, 'hex');
    const state = ConversationState.recover(session, history.concat(boxes.map(({ box }) => box)), owed);
    if (stall) state.stall(stall);
    const unrecorded = state.openCalls().find((callId) => !this.#record.call(callId));
    if (unrecorded) throw damaged(`the record of the call ${unrecorded} is missing`, this.#lease.description.id);
    return state;
  }

  /** Goes back to what a new owner would load, except that tokens stay spent. */
  #rewind(): void {
    this.#hooks.rewinding();
    const { control, calls, boxCount } = this.#stored;
    const { usage, usageByModel } = this.control;
    this.#record = new ControlRecord(usage === control.usage ? control : { ...control, usage, usageByModel }, calls);
    this.#state = this.#recover(this.#state.boxes().slice(0, boxCount), this.#times.slice(0, boxCount));
    // Work goes on only once a write has succeeded, and until then the status says why not.
    this.#unstored.forced = isUnfinished(this.#stored);
  }

  /** Every list is indexed by this time, so moving it at each step of a script would double what a step writes. */
  #timeOfChange(added: readonly { readonly box: NewBox }[]): number {
    const now = this.#clock.now();
    const mayLag = added.length > 0 && added.every(({ box }) => isInsideScript(box));
    if (!mayLag || Math.abs(now - this.#changedAt) > SCRIPT_LAG_MS) this.#changedAt = now;
    return this.#changedAt;
  }

  #prepareWrite(): (() => Promise<void>) | undefined {
    const { forced, endings, boxes, drained, keys, replies, files, exchanges, handedOver } = this.#unstored;
    const { overview } = this;
    const stored = this.#stored;
    const kept = drained ? [] : stored.inbox;
    const inbox = this.#state.inbox(kept.length);
    const added = boxes.length + inbox.length + keys.size + replies.size;
    if (!forced && added === 0 && isSame(overview, stored)) return undefined;
    // A command that goes on printing must not move its conversation to the top of the list every other second.
    const onlyOutput = !forced && added === 0 && isSame(overview, stored, differsOnlyInOutput);
    const change = {
      at: onlyOutput ? this.#changedAt : this.#timeOfChange([...boxes, ...inbox]),
      overview,
      boxes,
      inbox,
      drained,
      keys,
      replies,
      files,
      exchanges,
      activity: activityOf(this.#lease.description, {
        at: this.now(),
        before: stored,
        after: overview,
        exchanges,
        history: this.#state.boxes(),
      }),
      handedOver,
      spent: [...this.#spent],
    };
    return async () => {
      await this.#lease.commit(change);
      this.#unstored = nothingUnstored();
      this.#spent.splice(0, change.spent.length);
      this.#storedCalls = undefined;
      this.#stored = {
        inbox: inbox.length > 0 ? kept.concat(inbox) : kept,
        boxCount: stored.boxCount + boxes.length,
        ...overview,
      };
      this.#hooks.committed(this.#stored, boxes, endings);
      for (const onCommit of [...this.#waiters]) onCommit();
    };
  }
}

function isSame(a: Overview, b: Overview, isAlike?: typeof differsOnlyInOutput): boolean {
  if (a.owed !== b.owed || a.stall !== b.stall || a.control !== b.control) return false;
  const isSameCall = (call: CallRecord, index: number) => call === b.calls[index] || isAlike?.(call, b.calls[index]);
  return a.calls.length === b.calls.length && a.calls.every(isSameCall);
}

function differsOnlyInOutput(call: CallRecord, before: CallRecord | undefined): boolean {
  const fields = Object.keys({ ...before, ...call }) as (keyof CallRecord)[];
  return fields.every((field) => field === 'output' || call[field] === before?.[field]);
}
