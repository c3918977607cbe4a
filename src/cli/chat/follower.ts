import { setImmediate } from 'node:timers/promises';
import { MeanwhileError } from '../../base/errors.js';
import type { ConversationEvent } from '../../client/index.js';
import type { Link } from './link.js';

/** A host that is lost this often in this time is not started again: its work is probably what ends it. */
const MAX_LOSSES = 3;
const LOSSES_WITHIN_MS = 60_000;

export interface Watcher {
  /** The last box that it has, after which a new stream goes on. */
  lastBoxId(): number;
  onEvent(event: ConversationEvent): void;
  /** The connection has dropped or is back. The client reconnects by itself. */
  onConnection(connected: boolean): void;
  /** The host is gone. `back` settles when a new one has the conversation, or cannot be had. */
  onLost(back: Promise<unknown>): void;
}

/** Follows a conversation's events through as many hosts as it takes. */
export class Follower {
  #link: Link;
  #lostAt: number[] = [];

  constructor(link: Link) {
    this.#link = link;
  }

  /** The link to the present host. */
  get link(): Link {
    return this.#link;
  }

  /** Ends when `signal` aborts. It rejects if the conversation cannot be followed any more. */
  async follow(watcher: Watcher, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const { chat, lost } = this.#link;
      const options = { after: watcher.lastBoxId(), changes: true, signal, onConnection: watcher.onConnection };
      let failure: unknown = new MeanwhileError('not_found', `The conversation ${chat.id} was deleted.`);
      try {
        for await (const event of chat.events(options)) watcher.onEvent(event);
      } catch (error) {
        failure = error;
      }
      if (signal.aborted) return;
      if (!(await Promise.race([lost.then(() => true), setImmediate(false)]))) throw failure;
      this.#countLoss();
      const back = this.#link.reattach().then((link) => {
        this.#link = link;
      });
      watcher.onLost(back);
      await back;
    }
  }

  #countLoss(): void {
    const now = Date.now();
    this.#lostAt = [...this.#lostAt.filter((at) => now - at < LOSSES_WITHIN_MS), now];
    if (this.#lostAt.length >= MAX_LOSSES) {
      throw new MeanwhileError('closed', `The host was lost ${MAX_LOSSES} times in a minute. The history is kept.`);
    }
  }
}
