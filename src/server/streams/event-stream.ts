import type { ConversationEvent } from '../../index.js';
import { type Problem, problemOf } from '../errors.js';
import { type Piece, pacedBody } from './body.js';
import { eventBetween, type Images, jsonBetween } from './shared-json.js';

export const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE = ': keep-alive\n\n';

/** The one event of a stream that waits for something. */
export type Outcome =
  | { readonly type: 'settled' }
  | {
      readonly type: 'answer';
      readonly id: string;
      readonly reply: string;
      readonly value?: unknown;
      readonly problems?: readonly string[];
    };

type Subscribe = (signal: AbortSignal) => Promise<AsyncIterable<ConversationEvent> | Iterable<Outcome>>;

export const STREAM_HEADERS = {
  'Content-Type': 'text/event-stream',
  // Both ask proxies to pass each event on as it comes.
  'Cache-Control': 'no-store, no-transform',
  'X-Accel-Buffering': 'no',
};

/** A conversation's events as server-sent events. What a slow client has not taken waits in the runtime, under `eventBacklog`. */
export function eventStream(
  subscribe: Subscribe,
  images: Images,
  keepAliveMs = KEEP_ALIVE_MS,
): ReadableStream<Uint8Array> {
  return framedStream((signal) => framesOf(subscribe, images, signal), keepAliveMs);
}

/** Whole server-sent events, with a comment whenever none has come for a while. */
export function framedStream(
  frames: (signal: AbortSignal) => AsyncGenerator<Piece>,
  keepAliveMs: number,
): ReadableStream<Uint8Array> {
  return pacedBody(frames, { text: KEEP_ALIVE, everyMs: keepAliveMs });
}

/** JSON holds no line break, so no text can start a field or an event of its own. */
async function* framesOf(subscribe: Subscribe, images: Images, signal: AbortSignal): AsyncGenerator<Piece> {
  try {
    for await (const event of await subscribe(signal)) {
      const head = `${event.type === 'box' ? `id: ${event.box.id}\n` : ''}event: ${event.type}\ndata: `;
      const isOutcome = event.type === 'settled' || event.type === 'answer';
      yield isOutcome ? jsonBetween(head, event, '\n\n') : eventBetween(head, event, images, '\n\n');
    }
  } catch (error) {
    yield [errorFrame(problemOf(error))];
  }
}

export function errorFrame({ body }: Problem): string {
  return `event: error\ndata: ${JSON.stringify({ type: 'error', ...body })}\n\n`;
}
