import type { UIMessage, UIMessageChunk } from 'ai';
import { chunksOf, isDiscarded } from './parts.js';

interface Outlet {
  readonly controller: ReadableStreamDefaultController<UIMessageChunk>;
  /** Only the stream of a resume can move from one message to another. */
  readonly moves: boolean;
  reply?: UIMessage;
}

/**
 * The streams that a chat has open. `useChat` lets the stream of a send write to one message, so it stays open beside
 * later ones, and a late result reaches the message that holds its call.
 */
export class Outlets {
  /** The messages that changed while no stream could say so. */
  readonly stale = new Set<UIMessage>();
  readonly #open = new Set<Outlet>();
  readonly #onEmpty: () => void;

  constructor(onEmpty: () => void) {
    this.#onEmpty = onEmpty;
  }

  get isOpen(): boolean {
    return this.#open.size > 0;
  }

  /** A stream for one message or, with none, for a resume. `onAbort` is called if `signal` aborts while it is open. */
  open(reply: UIMessage | undefined, signal: AbortSignal | undefined, onAbort: () => void) {
    const earlier = reply && this.#ownOf(reply);
    if (earlier) this.#close(earlier);
    let outlet: Outlet;
    const leave = () => {
      if (this.#open.delete(outlet) && !this.isOpen) this.#onEmpty();
    };
    const stream = new ReadableStream<UIMessageChunk>({
      start: (controller) => {
        outlet = { controller, reply, moves: !reply };
        this.#open.add(outlet);
        if (reply) controller.enqueue({ type: 'start', messageId: reply.id });
      },
      cancel: leave,
    });
    const abort = () => {
      if (!this.#open.has(outlet)) return;
      outlet.controller.close();
      leave();
      onAbort();
    };
    if (signal?.aborted) abort();
    else signal?.addEventListener('abort', abort, { once: true });
    return stream;
  }

  reaches(reply: UIMessage): boolean {
    return this.#for(reply) !== undefined;
  }

  /** Tells of a change that `reply` already has. A `passing` one does not interrupt text in another message. */
  write(reply: UIMessage, chunks: readonly UIMessageChunk[], passing = false): void {
    const outlet = this.#for(reply);
    if (outlet?.reply === reply) for (const chunk of chunks) outlet.controller.enqueue(chunk);
    else if (outlet && !(passing && isBeingWritten(outlet.reply))) this.replay(reply);
    else this.stale.add(reply);
  }

  /** Writes a whole message. In a resume, `useChat` empties the message that a `start` with another ID names. */
  replay(reply: UIMessage): void {
    const outlet = this.#for(reply);
    if (!outlet) return;
    if (outlet.moves) outlet.controller.enqueue({ type: 'start', messageId: reply.id });
    outlet.reply = reply;
    this.stale.delete(reply);
    this.write(
      reply,
      reply.parts.flatMap((part, index) => (isDiscarded(part) ? [] : chunksOf(part, index))),
    );
  }

  /** Each stream gets the same `last` chunks, because the one that ends last sets the status of the chat. */
  end(...last: UIMessageChunk[]): void {
    for (const outlet of this.#open) {
      for (const chunk of last) outlet.controller.enqueue(chunk);
      this.#close(outlet);
    }
  }

  #close(outlet: Outlet): void {
    this.#open.delete(outlet);
    outlet.controller.close();
  }

  #ownOf(reply: UIMessage): Outlet | undefined {
    return [...this.#open].find((outlet) => !outlet.moves && outlet.reply === reply);
  }

  #for(reply: UIMessage): Outlet | undefined {
    return this.#ownOf(reply) ?? [...this.#open].find(({ moves }) => moves);
  }
}

/** Leaving such a message is costly: its next word has to write all of it again. */
function isBeingWritten(reply: UIMessage | undefined): boolean {
  const last = reply?.parts.at(-1);
  return (last?.type === 'text' || last?.type === 'reasoning') && last.state === 'streaming';
}
