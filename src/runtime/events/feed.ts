import { crc32 } from 'node:zlib';
import { AGENT_RESPONSE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { scriptOf } from '../../domain/calls.js';
import type { Snapshot } from '../../domain/overview.js';
import type { ConversationInfo, EventOptions } from '../../interface/options.js';
import type { Hint } from '../../store/cluster.js';
import { readBoxes } from '../../store/pages.js';
import { type Description, notFound, type TimedBox } from '../../store/store.js';
import type {
  ConversationEvent,
  ConversationStatus,
  LiveEvent,
  Retry,
  Stall,
  StatusChange,
} from '../../view/events.js';
import { ChangingStatus } from '../../view/status-change.js';
import { withWholeStatuses } from '../../view/whole-statuses.js';
import { coalesced } from '../coalesced.js';
import type { Environment } from '../environment.js';
import { boxEvent, eventStream } from './event-stream.js';
import { eventsBetween, withdrawalsBetween } from './events-between.js';
import { Reader } from './reader.js';
import { SharedReads } from './shared-reads.js';
import { changedCalls, changeOf, fieldsOf, queuedIn, statusOf } from './status.js';

/** How often a watched conversation is read again while its owner, if any, is another process. */
const POLL_MS = 500;
/** In a cluster, other nodes announce changes, so polling is needed only when an announcement is lost. */
const CLUSTER_POLL_MS = 2000;

/** Called for every change, with its status as a `statusChange`. `end` is set when the conversation is deleted or the runtime closes. */
export type Watcher = (events: readonly ConversationEvent[], end?: Error) => void;

/** What decides who may see a conversation, and what they may do with it. */
export type Standing = Pick<ConversationInfo, 'id' | 'incarnation' | 'agent' | 'parent' | 'context'>;
export type Sees = (conversation: Standing) => boolean;

/**
 * What this process knows of one conversation, and who is watching. It outlives the conversation's actors: one that
 * runs here publishes to it, and otherwise it follows the store.
 */
export class Feed {
  readonly id: string;
  readonly incarnation: string;
  readonly session: string;
  readonly agent: string;
  readonly parent: string | undefined;
  readonly rootAgent: string | undefined;
  readonly #env: Environment;
  readonly #onWatched: (watched: boolean) => void;
  readonly #watchers = new Set<Watcher>();
  readonly #outputs = new Map<ToolCallId, string>();
  #reads: SharedReads | undefined;
  #snapshot: Snapshot;
  #queued: readonly string[];
  readonly #shown: ChangingStatus;
  #fault: Stall | undefined;
  #writeFailure: Retry | undefined;
  #draft = '';
  #reasoning = '';
  #hosted = false;
  #published = 0;
  #refresh: (() => Promise<void>) | undefined;
  #stopPolling: (() => void) | undefined;
  #end: Error | undefined;

  constructor(env: Environment, description: Description, onWatched: (watched: boolean) => void) {
    this.id = description.id;
    this.incarnation = description.incarnation;
    this.session = description.session;
    this.agent = description.agent;
    this.parent = description.parent;
    this.rootAgent = description.rootAgent;
    this.#env = env;
    this.#onWatched = onWatched;
    this.#snapshot = description;
    this.#queued = queuedIn(description.inbox);
    this.#shown = new ChangingStatus(this.status());
  }

  get snapshot(): Snapshot {
    return this.#snapshot;
  }

  get standing(): Standing {
    const { id, incarnation, agent, parent } = this;
    return { id, incarnation, agent, parent, context: this.#snapshot.control.settings.context };
  }

  /** The deltas since the last Agent Response. */
  get draft(): string {
    return this.#draft;
  }

  outputOf(callId: ToolCallId): string | undefined {
    return this.#outputs.get(callId);
  }

  /** The latest output of each open call that has shown any. */
  get outputs(): Extract<LiveEvent, { type: 'output' }>[] {
    return this.#snapshot.calls.flatMap((call) => {
      const { callId } = call;
      const text = this.#outputs.get(callId) ?? call.output ?? scriptOf(call)?.printed;
      return text === undefined ? [] : { type: 'output', callId, text };
    });
  }

  /** Why the conversation stopped here, when the reason is one that could not be stored. */
  get fault(): Stall | undefined {
    return this.#fault;
  }

  /** Why there will be no more changes, once that is so. */
  get ended(): Error | undefined {
    return this.#end;
  }

  get watched(): boolean {
    return this.#watchers.size > 0;
  }

  status(): ConversationStatus {
    const { calls, queued } = statusOf(this.#snapshot, this.#queued);
    return { ...this.statusFields(), calls, queued };
  }

  /** The status without its calls and queued messages, which is cheap however many there are. */
  statusFields(): StatusChange['status'] {
    const status = fieldsOf(this.#snapshot);
    if (this.#fault) return { ...status, state: 'stalled', stall: this.#fault };
    if (!this.#writeFailure) return status;
    const { stall: _stall, ...rest } = status;
    return { ...rest, state: 'running', retry: this.#writeFailure };
  }

  /** Whether the status holds a failure of the store, which no stored status can. */
  get showsStoreFailure(): boolean {
    return this.#fault !== undefined || this.#writeFailure !== undefined;
  }

  /** Says in the status why the store refuses a write that is being tried again, or that it no longer does. */
  showWriteFailure(error: Error | undefined): void {
    const at = this.#writeFailure?.at ?? this.#env.clock.now();
    this.#writeFailure = error && { code: 'store_failed', message: error.message, at };
    this.publish(this.#snapshot, []);
  }

  /** An actor takes over publishing, starting from what it has loaded. */
  attachActor(snapshot: Snapshot, history: readonly TimedBox[]): void {
    this.#hosted = true;
    this.#fault = undefined;
    this.#writeFailure = undefined;
    this.live({ type: 'discard' });
    this.publish(snapshot, history);
  }

  detachActor(fault?: Stall): void {
    this.#hosted = false;
    this.#fault = fault;
    // The snapshot lacks what was posted while writes failed. It must not pass for quiet until it is read again.
    if (this.#writeFailure) this.refresh().catch(() => undefined);
    this.live({ type: 'discard' });
    this.publish(this.#snapshot, []);
    this.#poll();
  }

  /** `boxes` must reach back to the first one that is new here. */
  publish(snapshot: Snapshot, boxes: readonly TimedBox[]): void {
    const before = this.#snapshot;
    const fresh = boxes.filter(({ box }) => box.id > before.boxCount);
    this.#snapshot = snapshot;
    this.#queued = queuedIn(snapshot.inbox, { inbox: before.inbox, queued: this.#queued });
    this.#published += 1;
    if (fresh.some(({ box }) => box.type === AGENT_RESPONSE)) this.#clearDraft();
    const calls = changedCalls(before, snapshot);
    const events = [
      ...withdrawalsBetween(before, snapshot, fresh),
      ...fresh.map(boxEvent),
      ...eventsBetween(before, snapshot, calls),
    ];
    const change = changeOf(this.#shown, { snapshot, fields: this.statusFields(), calls, queued: this.#queued });
    if (change) {
      this.#shown.apply(change);
      events.push({ type: 'statusChange', ...change });
    }
    // Another node's output can arrive after its call has ended, and then no change names that call.
    const hasStrays = this.#outputs.size > snapshot.calls.length;
    for (const callId of hasStrays ? this.#outputs.keys() : (change?.calls.ended ?? []))
      if (!this.#shown.calls.has(callId)) this.#outputs.delete(callId);
    this.#tell(events);
  }

  live(event: LiveEvent): void {
    if (event.type === 'discard' && !this.#draft && !this.#reasoning) return;
    if (event.type === 'output' && event.text === this.#outputs.get(event.callId)) return;
    if (event.type === 'output') this.#outputs.set(event.callId, event.text);
    else if (event.type === 'delta') this.#draft += event.text;
    else if (event.type === 'reasoning') this.#reasoning += event.text;
    else this.#clearDraft();
    this.#tell([event]);
  }

  /** Catches up with the store, unless an actor here keeps it current. */
  refresh(): Promise<void> {
    this.#refresh ??= coalesced(() => this.#catchUp());
    return this.#refresh();
  }

  /** Follows the draft of an owner on another node. A piece that does not fit what is known here is dropped. */
  async mirrorDraft({ boxCount, offset, text, checksum }: Extract<Hint, { type: 'draft' }>): Promise<void> {
    if (boxCount > this.#snapshot.boxCount) await this.refresh();
    if (this.#hosted || boxCount !== this.#snapshot.boxCount || offset > this.#draft.length) return;
    const draft = this.#draft.slice(0, offset) + text;
    if (crc32(draft) !== checksum) return;
    if (!draft.startsWith(this.#draft)) this.live({ type: 'discard' });
    if (draft !== this.#draft) this.live({ type: 'delta', text: draft.slice(this.#draft.length) });
  }

  /** Returns a function that ends the watch. */
  watch(watcher: Watcher): () => void {
    if (this.#end) throw this.#end;
    this.#watchers.add(watcher);
    this.#onWatched(true);
    this.#poll();
    return () => {
      if (!this.#watchers.delete(watcher) || this.#watchers.size > 0) return;
      this.#onWatched(false);
      this.#stopPolling?.();
      this.#stopPolling = undefined;
    };
  }

  /** Subscribes now, not at the first read, so that nothing is missed between the two. */
  events(options: EventOptions, sees?: Sees): AsyncIterableIterator<ConversationEvent> {
    const isHidden = () => sees?.(this.standing) === false;
    if (isHidden()) throw notFound(this.id);
    const { signal } = options;
    const stop = () => {
      reader.abandon();
      // Its consumer may never read again, so this lets go of what the stream holds.
      void stream.return(undefined);
    };
    const reader = new Reader(this.#env.limits.eventBacklog, () => {
      unwatch();
      signal?.removeEventListener('abort', stop);
    });
    const unwatch = this.watch((events, end) => {
      if (end) reader.end();
      else if (isHidden()) reader.abandon(notFound(this.id));
      else reader.push(events);
    });
    reader.push([
      ...eventsBetween(undefined, this.#snapshot, { before: [], after: this.#snapshot.calls }),
      ...this.outputs,
      ...(this.#reasoning ? [{ type: 'reasoning', text: this.#reasoning } as const] : []),
      ...(this.#draft ? [{ type: 'delta', text: this.#draft } as const] : []),
      { type: 'status', status: this.#shown.whole },
    ]);

    const next = () => reader.next();
    // Readers that keep up share one copy of each status.
    const latest = (fields: StatusChange['status']) => (fields === this.#shown.fields ? this.#shown.whole : undefined);
    this.#reads ??= new SharedReads(this.#env.store, this);
    const stream = eventStream(
      {
        reads: this.#reads,
        next: options.changes ? next : withWholeStatuses(next, this.#env.clock, latest),
        abandon: () => reader.abandon(),
        stored: this.#snapshot.boxCount,
        hasEnded: () => this.#end !== undefined,
      },
      options,
    );
    signal?.addEventListener('abort', stop);
    if (signal?.aborted) stop();
    return {
      next: () => stream.next(),
      return() {
        // A generator would only notice after its pending read, which may never end.
        stop();
        return stream.return(undefined);
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  /** The conversation is deleted, or the runtime is closed. */
  end(reason: Error): void {
    this.#end ??= reason;
    for (const watcher of this.#watchers) watcher([], reason);
  }

  #clearDraft(): void {
    this.#draft = '';
    this.#reasoning = '';
  }

  #tell(events: readonly ConversationEvent[]): void {
    for (const watcher of this.#watchers) watcher(events);
  }

  async #catchUp(): Promise<void> {
    if (this.#hosted || this.#end) return;
    const { store } = this.#env;
    const seen = this.#published;
    const description = await store.describe(this.id);
    if (description?.incarnation !== this.incarnation) return this.end(notFound(this.id));
    const boxes = await readBoxes(store, this, this.#snapshot.boxCount, description.boxCount);
    // It has been deleted between the two reads.
    if (this.#snapshot.boxCount + boxes.length < description.boxCount && !(await store.exists(this)))
      return this.end(notFound(this.id));
    if (description.owned) this.#fault = undefined;
    // An actor has published during these reads, and its snapshot is newer.
    if (this.#published !== seen) return;
    this.#writeFailure = undefined;
    this.publish(description, boxes);
    if (!description.owned) this.live({ type: 'discard' });
  }

  #poll(): void {
    if (this.#stopPolling || this.#watchers.size === 0 || this.#hosted) return;
    const { cluster } = this.#env.store;
    cluster?.hint({ type: 'watch', id: this.id, incarnation: this.incarnation });
    this.#stopPolling = this.#env.clock.after(cluster ? CLUSTER_POLL_MS : POLL_MS, async () => {
      this.#stopPolling = undefined;
      // A read that fails is tried again at the next poll.
      await this.refresh().catch(() => undefined);
      this.#poll();
    });
  }
}
