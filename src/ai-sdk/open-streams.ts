import type { UIMessage, UIMessageChunk } from 'ai';
import { chunksOf, isDiscarded } from './parts.js';

interface OpenStream {
  readonly controller: ReadableStreamDefaultController<UIMessageChunk>;
  /** Only the stream of a resume can move from one message to another. */
  readonly moves: boolean;
  reply?: UIMessage;
}

/**
 * The streams that a chat has open. `useChat` lets the stream of a send write to one message, so it stays open beside
 * later ones, and a late result reaches the message that holds its call.
 */
export class OpenStreams {
  /** The messages that changed while no stream could say so. */
  readonly stale = new Set<UIMessage>();
  readonly #open = new Set<OpenStream>();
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
    let open: OpenStream;
    const leave = () => {
      if (this.#open.delete(open) && !this.isOpen) this.#onEmpty();
    };
    const stream = new ReadableStream<UIMessageChunk>({
      start: (controller) => {
        open = { controller, reply, moves: !reply };
        this.#open.add(open);
        if (reply) controller.enqueue({ type: 'start', messageId: reply.id });
      },
      cancel: leave,
    });
    const abort = () => {
      if (!this.#open.has(open)) return;
      open.controller.close();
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

  /** Tells of a change that `reply` already has. A `minor` one does not interrupt text in another message. */
  write(reply: UIMessage, chunks: readonly UIMessageChunk[], minor = false): void {
    const open = this.#for(reply);
    if (open?.reply === reply) for (const chunk of chunks) open.controller.enqueue(chunk);
    else if (open && !(minor && isBeingWritten(open.reply))) this.replay(reply);
    else this.stale.add(reply);
  }

  /** Writes a whole message. In a resume, `useChat` empties the message that a `start` with another ID names. */
  replay(reply: UIMessage): void {
    const open = this.#for(reply);
    if (!open) return;
    if (open.moves) open.controller.enqueue({ type: 'start', messageId: reply.id });
    open.reply = reply;
    this.stale.delete(reply);
    this.write(
      reply,
      reply.parts.flatMap((part, index) => (isDiscarded(part) ? [] : chunksOf(part, index))),
    );
  }

  /** Each stream gets the same `last` chunks, because the one that ends last sets the status of the chat. */
  end(...last: UIMessageChunk[]): void {
    for (const open of this.#open) {
      for (const chunk of last) open.controller.enqueue(chunk);
      this.#close(open);
    }
  }

  #close(open: OpenStream): void {
    this.#open.delete(open);
    open.controller.close();
  }

  #ownOf(reply: UIMessage): OpenStream | undefined {
    return [...this.#open].find((open) => !open.moves && open.reply === reply);
  }

  #for(reply: UIMessage): OpenStream | undefined {
    return this.#ownOf(reply) ?? [...this.#open].find(({ moves }) => moves);
  }
}

/** Leaving such a message is costly: its next word has to write all of it again. */
function isBeingWritten(reply: UIMessage | undefined): boolean {
  const last = reply?.parts.at(-1);
  return (last?.type === 'text' || last?.type === 'reasoning') && last.state === 'streaming';
}
