import { MeanwhileError } from '../../base/errors.js';
import type { ConversationEvent } from '../../view/events.js';

/** The unread live events of one consumer. It never makes the conversation wait. */
export class Reader {
  readonly #limit: number;
  readonly #onEnd: () => void;
  #backlog: ConversationEvent[] = [];
  #end: { readonly error?: unknown } | undefined;
  #wake = () => {};

  constructor(limit: number, onEnd: () => void) {
    this.#limit = limit;
    this.#onEnd = onEnd;
  }

  /** Adds the events of one change. The limit is checked first, so one large change does not end a reader that keeps up. */
  push(events: readonly ConversationEvent[]): void {
    if (this.#end) return;
    if (this.#backlog.length >= this.#limit) {
      const problem = `This reader fell behind by the limit eventBacklog of ${this.#limit} events.`;
      this.abandon(new MeanwhileError('limit_exceeded', `${problem} Read again with \`after\` set to its last box.`));
      return;
    }
    for (const event of events) this.#backlog.push(event);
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
    this.end(error);
  }

  /** The next event, or `undefined` at the end. */
  async next(): Promise<ConversationEvent | undefined> {
    while (this.#backlog.length === 0 && !this.#end) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    const event = this.#backlog.shift();
    if (!event && this.#end?.error) throw this.#end.error;
    return event;
  }
}
