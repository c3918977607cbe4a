import type { ChatBox, NewBox } from '../../boxes/box.js';
import { AGENT_RESPONSE } from '../../boxes/box.js';
import type { Ending } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { type Control, isUnfinished } from '../../domain/control.js';
import { detachFile, type Files } from '../../domain/files.js';
import { ConversationState } from '../../state/conversation-state.js';

import type { InboxEntry, Lease, Snapshot, TimedBox } from '../../store/store.js';
import type { BoxTime } from '../../view/events.js';
import type { Clock } from '../clock.js';
import { ControlRecord } from './control-record.js';
import { Steps, type StepsHost } from './steps.js';

export interface JournalHooks extends Pick<StepsHost, 'refusalChanged' | 'broken'> {
  /** What an open call has last shown. */
  outputOf(callId: ToolCallId): string | undefined;
  /** Called after each commit, and before the steps in it resolve. */
  committed(stored: Snapshot, boxes: readonly TimedBox[], endings: ReadonlyMap<ToolCallId, Ending>): void;
  /** What is not stored is about to be forgotten, so an open turn must end now. */
  rewinding(): void;
}

function nothingUnstored() {
  const boxes: TimedBox[] = [];
  return {
    boxes,
    drained: false,
    forced: false,
    keys: new Map<string, string>(),
    files: new Map<string, Buffer>(),
    endings: new Map<ToolCallId, Ending>(),
  };
}

/** A conversation's state in memory, kept in step with the store. Every change is made inside a `step`. */
export class Journal {
  readonly steps: Steps;
  readonly #lease: Lease;
  readonly #clock: Clock;
  readonly #hooks: JournalHooks;
  readonly #session: Uint8Array;
  readonly #waiters = new Set<() => void>();
  #record: ControlRecord;
  #times: BoxTime[] = [];
  #state: ConversationState;
  #stored: Snapshot;
  #inbox: InboxEntry[] = [];
  #unstored = nothingUnstored();

  constructor(lease: Lease, history: readonly TimedBox[], clock: Clock, hooks: JournalHooks) {
    const { session, control } = lease.description;
    this.#lease = lease;
    this.#clock = clock;
    this.#hooks = hooks;
    this.#session = Buffer.from(session, 'hex');
    this.#stored = lease.description;
    this.#record = new ControlRecord(control);
    this.#state = this.#load(
      history.map(({ box }) => box),
      history.map(({ time }) => time),
    );
    this.steps = new Steps(clock, { ...hooks, prepareWrite: () => this.#prepareWrite(), rewind: () => this.#rewind() });
  }

  /** A transition made outside a step is stored with the next one. */
  get record(): ControlRecord {
    return this.#record;
  }

  /** Ahead of `stored` during a step. */
  get control(): Control {
    return this.record.value;
  }

  /** What may be shown and acted on. */
  get stored(): Snapshot {
    return this.#stored;
  }

  /** For reading. Changes go through `change`. */
  get state(): Pick<ConversationState, 'boxes' | 'queued' | 'status' | 'unsubmitted' | 'validateMailboxFlush'> {
    return this.#state;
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

  /** Calls one method of the state, inside a step. `since` is when the model began the text that it appends. */
  change<T>(operation: (state: ConversationState) => T, since?: number): T {
    const before = this.#state.boxes().length;
    const result = operation(this.#state);
    const now = this.#clock.now();
    const added = this.#state.boxes().slice(before);
    // The state only ever releases its whole queue, and as the last boxes of an operation.
    const waiting = this.#inbox.length;
    const released = waiting > 0 && this.#state.queued(waiting - 1).length === 0 ? this.#inbox.splice(0) : [];
    this.#unstored.drained ||= released.length > 0;
    for (const [index, box] of added.entries()) {
      const arrival = released[index - (added.length - released.length)]?.at;
      const from = arrival ?? (box.type === AGENT_RESPONSE ? since : undefined) ?? now;
      const time = { from, to: now };
      this.#times.push(time);
      this.#unstored.boxes.push({ box, time });
    }
    const arrived = this.#state.queued(this.#inbox.length);
    for (const box of arrived) this.#inbox.push({ box, at: now });
    this.record.enteredInbox(arrived.length);
    return result;
  }

  /** Takes a box from outside. Its picture, if it has one, is stored apart and does not stay in memory. */
  accept(box: NewBox): void {
    this.change((state) => state.accept({ kind: 'box', box: detachFile(box, this.#unstored.files) }));
  }

  addFiles(files: Files): void {
    for (const [digest, contents] of files) this.#unstored.files.set(digest, contents);
  }

  /** Rebuilds the state from its own history, between rounds, with an inference scheduled exactly if one is owed. */
  recover(): void {
    this.#state = ConversationState.recover(this.#session, this.#state.boxes(), this.control.owed);
  }

  /** An entry of the key table that is not stored yet. */
  unstoredKey(key: string): string | undefined {
    return this.#unstored.keys.get(key);
  }

  addKey(key: string, value: string): void {
    this.#unstored.keys.set(key, value);
  }

  outputOf(callId: ToolCallId): string | undefined {
    return this.#hooks.outputOf(callId);
  }

  /** Passes how a call ended to the `committed` hook. */
  addEnding(callId: ToolCallId, ending: Ending): void {
    this.#unstored.endings.set(callId, ending);
  }

  /** Makes this step write even if nothing has changed, so that the replies to posted commands are stored. */
  forceWrite(): void {
    this.#unstored.forced = true;
  }

  /** Waits until `holds` is true of what is stored, or `ms` have passed. Rejects if `signal` is aborted. */
  async until(holds: (stored: Snapshot) => boolean, signal: AbortSignal, ms?: number): Promise<void> {
    signal.throwIfAborted();
    if (ms === 0 || holds(this.#stored)) return;
    await new Promise<void>((resolve) => {
      const check = () => holds(this.#stored) && finish();
      const finish = () => {
        cancel?.();
        this.#waiters.delete(check);
        signal.removeEventListener('abort', finish);
        resolve();
      };
      const cancel = ms === undefined ? undefined : this.#clock.after(ms, finish);
      this.#waiters.add(check);
      signal.addEventListener('abort', finish);
    });
    signal.throwIfAborted();
  }

  /** Starts from the stored history. Whatever waits in the stored inbox joins it, to be stored by the next write. */
  #load(history: readonly ChatBox[], times: readonly BoxTime[]): ConversationState {
    const { control, inbox } = this.#stored;
    const boxes = inbox.map(({ box, at }, index) => ({
      box: Object.freeze({ id: history.length + index + 1, ...box }),
      time: { from: at, to: this.#clock.now() },
    }));
    this.#inbox = [];
    this.#unstored = { ...nothingUnstored(), boxes, drained: inbox.length > 0 };
    this.#times = times.concat(boxes.map(({ time }) => time));
    return ConversationState.recover(this.#session, history.concat(boxes.map(({ box }) => box)), control.owed);
  }

  /** Goes back to what a new owner would load, except that tokens stay spent. */
  #rewind(): void {
    this.#hooks.rewinding();
    const { control, boxCount } = this.#stored;
    const { usage, usageByModel } = this.control;
    this.#record = new ControlRecord(usage === control.usage ? control : { ...control, usage, usageByModel });
    this.#state = this.#load(this.#state.boxes().slice(0, boxCount), this.#times.slice(0, boxCount));
    // Work goes on only once a write has succeeded, and until then the status says why not.
    if (isUnfinished(control)) this.forceWrite();
  }

  #prepareWrite(): (() => Promise<void>) | undefined {
    const { boxes, drained, forced, keys, files, endings } = this.#unstored;
    const { control } = this;
    const inbox = this.#inbox.slice(drained ? 0 : this.#stored.inbox.length);
    if (!forced && boxes.length + inbox.length + keys.size === 0 && control === this.#stored.control) return undefined;
    const change = { at: this.#clock.now(), control, boxes, drained, inbox, keys, files };
    return async () => {
      await this.#lease.commit(change);
      this.#unstored = nothingUnstored();
      this.#stored = { control, inbox: [...this.#inbox], boxCount: this.#state.boxes().length };
      this.#hooks.committed(this.#stored, boxes, endings);
      for (const check of this.#waiters) check();
    };
  }
}
