import { MeanwhileError } from '../../base/errors.js';
import type { ConversationEvent, StatusChange } from '../../view/events.js';
import { isNewState, MergedChanges } from '../../view/status-change.js';

type StatusChangeEvent = Extract<ConversationEvent, { type: 'statusChange' }>;

/**
 * The unread live events of one consumer. It never makes the conversation wait. Only its first status is whole, and the
 * unread changes between one state and the next are merged into one.
 */
export class Reader {
  readonly #limit: number;
  readonly #onEnd: () => void;
  #backlog: ConversationEvent[] = [];
  /** The most events that one change has added since the backlog was last empty. */
  #largest = 0;
  /** The fields of the latest status that was pushed. */
  #fields: StatusChange['status'] | undefined;
  /** The unread changes since the last new state, which follow the first `after` events of the backlog. */
  #unread: { readonly changes: MergedChanges<StatusChangeEvent>; after: number } | undefined;
  #end: { readonly error?: unknown } | undefined;
  #wake = () => {};

  constructor(limit: number, onEnd: () => void) {
    this.#limit = limit;
    this.#onEnd = onEnd;
  }

  /** Adds the events of one change. The largest change does not count, so it cannot end a reader that is working through it. */
  push(events: readonly ConversationEvent[]): void {
    if (this.#end) return;
    this.#largest = this.#backlog.length === 0 ? 0 : this.#largest;
    if (this.#backlog.length - this.#largest >= this.#limit) {
      const problem = `This reader fell behind by the limit eventBacklog of ${this.#limit} events.`;
      this.abandon(new MeanwhileError('limit_exceeded', `${problem} Read again with \`after\` set to its last box.`));
      return;
    }
    this.#largest = Math.max(this.#largest, events.length);
    for (const event of events) {
      if (event.type === 'statusChange') this.#pushChange(event);
      else this.#backlog.push(event);
      if (event.type === 'status' || event.type === 'statusChange') this.#fields = event.status;
    }
    this.#wake();
  }

  /** Ends it once the backlog has been read. */
  end(error?: unknown): void {
    if (this.#end) return;
    this.#end = { error };
    this.#onEnd();
    this.#wake();
  }

  /** Ends it at once. */
  abandon(error?: unknown): void {
    this.#backlog = [];
    this.#unread = undefined;
    this.end(error);
  }

  /** The next event, or `undefined` at the end. */
  async next(): Promise<ConversationEvent | undefined> {
    while (this.#backlog.length === 0 && !this.#unread && !this.#end) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    if (this.#unread?.after === 0) return this.#takeChanges(this.#unread.changes);
    if (this.#unread) this.#unread.after -= 1;
    const event = this.#backlog.shift();
    if (!event && this.#end?.error) throw this.#end.error;
    return event;
  }

  #pushChange(event: StatusChangeEvent): void {
    const changes = this.#unread?.changes.add(event) ?? new MergedChanges(event);
    if (this.#fields && isNewState(this.#fields, event.status)) this.#backlog.push(this.#takeChanges(changes));
    else this.#unread = { changes, after: this.#backlog.length };
  }

  #takeChanges(changes: MergedChanges<StatusChangeEvent>): StatusChangeEvent {
    this.#unread = undefined;
    return changes.merged;
  }
}
