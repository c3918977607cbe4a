import { MeanwhileError } from '../../base/errors.js';
import { isReply } from '../../boxes/box.js';
import { readMessageId } from '../../boxes/message.js';
import type { ExchangeEnd } from '../../domain/control.js';
import { withdrawnMessageKey } from '../../domain/keys.js';
import type { Snapshot } from '../../domain/overview.js';
import { damaged } from '../../store/damage.js';
import { pagesOf } from '../../store/pages.js';
import { type Identity, notFound, type Store } from '../../store/store.js';

/** Finds what the model answered to one message, by the message's ID and the stored end of its exchange. */
export class Answer {
  readonly #store: Store;
  readonly #conversation: Identity;
  readonly #messageId: string;
  readonly #wanted: 'first' | 'last';
  /** The last box that has been looked at. */
  #read: number;
  /** The end of the latest exchange that has been looked at. */
  #checked: number;
  #askedIn: number | undefined;
  #reply: string | undefined;

  /** The message comes after the box `after`. */
  constructor(store: Store, conversation: Identity, messageId: string, after: number, wanted: 'first' | 'last') {
    this.#store = store;
    this.#conversation = conversation;
    this.#messageId = messageId;
    this.#wanted = wanted;
    this.#read = after;
    this.#checked = after;
  }

  /**
   * Resolves with the answer, and rejects with `stopped` if the message is withdrawn or its exchange is stopped. `until`
   * gives the next snapshot that is quiet, or for which its argument holds.
   */
  async wait(until: (isEnough: (snapshot: Snapshot) => boolean) => Promise<Snapshot>): Promise<string> {
    let withdrawals = 0;
    const mayBeWithdrawn = ({ control }: Snapshot) => (control.withdrawn ?? 0) > withdrawals;
    for (;;) {
      const snapshot = await until((latest) => this.#mayBeIn(latest) || mayBeWithdrawn(latest));
      if (mayBeWithdrawn(snapshot)) {
        withdrawals = snapshot.control.withdrawn ?? 0;
        const key = withdrawnMessageKey(this.#messageId);
        if ((await this.#store.readKey(this.#conversation, key)) === undefined) continue;
        throw new MeanwhileError('stopped', 'The message was withdrawn before the model had read it.');
      }
      if (!this.#mayBeIn(snapshot)) throw await this.#missing(`the message ${this.#messageId} is missing`);
      const reply = await this.#find(snapshot);
      if (reply !== undefined) return reply;
    }
  }

  /** Whether `#find` would learn anything from this snapshot. */
  #mayBeIn({ boxCount, control }: Snapshot): boolean {
    return (control.lastExchange?.through ?? 0) > this.#checked || (this.#wanted === 'first' && boxCount > this.#read);
  }

  /** The answer, if this snapshot has it. Throws `stopped` if the exchange was stopped first. */
  async #find(snapshot: Snapshot): Promise<string | undefined> {
    const ended = snapshot.control.lastExchange?.through ?? 0;
    const through = this.#wanted === 'first' ? snapshot.boxCount : ended;
    this.#checked = Math.max(this.#checked, ended);
    let end = await this.#endIn(snapshot);
    for await (const page of pagesOf(this.#store, this.#conversation, this.#read, through)) {
      for (const { box } of page) {
        if (end && box.id > end.through) return this.#outcome(end);
        this.#read = box.id;
        if (this.#askedIn === undefined && readMessageId(box) === this.#messageId) {
          this.#askedIn = box.id;
          end = await this.#endIn(snapshot);
        } else if (this.#askedIn !== undefined && isReply(box)) {
          this.#reply = box.contents;
          if (this.#wanted === 'first') return box.contents;
        }
      }
    }
    if (end && this.#read >= end.through) return this.#outcome(end);
    // The snapshot would go on promising these boxes, so another look would only spin.
    if (this.#read < through) throw await this.#missing(`box ${this.#read + 1} is missing`);
    return undefined;
  }

  async #endIn({ control: { lastExchange } }: Snapshot): Promise<ExchangeEnd | undefined> {
    const askedIn = this.#askedIn;
    if (askedIn === undefined || !lastExchange || askedIn > lastExchange.through) return undefined;
    if (askedIn > lastExchange.after) return lastExchange;
    const [end] = await this.#store.readExchanges(this.#conversation, askedIn, 1);
    if (end) return end;
    throw await this.#missing(`the exchange of box ${askedIn} has no end`);
  }

  /** The store lacks something that a snapshot has. Another process may have deleted the conversation. */
  async #missing(problem: string): Promise<MeanwhileError> {
    const conversation = this.#conversation;
    return (await this.#store.exists(conversation)) ? damaged(problem, conversation.id) : notFound(conversation.id);
  }

  #outcome({ stopped }: ExchangeEnd): string {
    if (stopped) throw new MeanwhileError('stopped', 'The conversation was stopped before it answered.');
    return this.#reply ?? '';
  }
}
