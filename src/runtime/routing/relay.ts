import { crc32 } from 'node:zlib';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Cluster, Hint } from '../../store/cluster.js';
import type { Actors } from '../actor/actors.js';
import type { Clock } from '../clock.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { outputHint, outputOfHint } from '../events/output-hints.js';

/** Viewers renew their interest at every poll, so this much silence means that they have left. */
const INTEREST_MS = 10_000;

/** Carries what is never stored, streaming text and tool output, from an owner to viewers on other nodes. */
export class Relay {
  readonly #cluster: Cluster;
  readonly #clock: Clock;
  readonly #feeds: Feeds;
  readonly #actors: Actors;
  /** The conversations owned here that somebody elsewhere is watching. Nothing is sent about the others. */
  readonly #followed = new Map<string, { unwatch(): void; cancelExpiry(): void }>();

  constructor(cluster: Cluster, clock: Clock, feeds: Feeds, actors: Actors) {
    this.#cluster = cluster;
    this.#clock = clock;
    this.#feeds = feeds;
    this.#actors = actors;
  }

  async receive(hint: Hint): Promise<void> {
    const feed = 'incarnation' in hint && this.#feeds.find(hint);
    if (!feed) return;
    const owned = this.#actors.find(hint.id) !== undefined;
    if (hint.type === 'output') {
      const text = outputOfHint(hint, feed.outputOf(hint.callId));
      if (text !== undefined) feed.live({ type: 'output', callId: hint.callId, text });
    } else if (hint.type === 'reasoning' && !owned) feed.live({ type: 'reasoning', text: hint.text });
    else if (hint.type === 'watch' && owned) this.#follow(feed);
    else if (hint.type === 'draft' && !owned) await feed.mirrorDraft(hint);
  }

  close(): void {
    for (const id of this.#followed.keys()) this.#drop(id);
  }

  #follow(feed: Feed): void {
    const { id, incarnation } = feed;
    const sendDraft = (offset: number) =>
      this.#cluster.hint({
        type: 'draft',
        id,
        incarnation,
        boxCount: feed.snapshot.boxCount,
        offset,
        text: feed.draft.slice(offset),
        checksum: crc32(feed.draft),
      });
    const sent = new Map<ToolCallId, string>();
    const sendOutput = ({ callId, text }: { callId: ToolCallId; text: string }) => {
      this.#cluster.hint(outputHint(feed, callId, sent.get(callId) ?? '', text));
      sent.set(callId, text);
    };
    this.#drop(id);
    const unwatch = feed.watch((events) => {
      if (!this.#actors.find(id)) return this.#drop(id);
      for (const event of events) {
        if (event.type === 'delta') sendDraft(feed.draft.length - event.text.length);
        else if (event.type === 'discard') sendDraft(0);
        else if (event.type === 'output') sendOutput(event);
        else if (event.type === 'reasoning') this.#cluster.hint({ ...event, id, incarnation });
      }
    });
    this.#followed.set(id, { unwatch, cancelExpiry: this.#clock.after(INTEREST_MS, () => this.#drop(id)) });
    // Send the whole draft and all outputs, for a viewer who is new or has missed an update.
    sendDraft(0);
    for (const output of feed.outputs) sendOutput(output);
  }

  #drop(id: string): void {
    this.#followed.get(id)?.unwatch();
    this.#followed.get(id)?.cancelExpiry();
    this.#followed.delete(id);
  }
}
