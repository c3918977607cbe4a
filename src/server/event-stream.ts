import { writeAttachment } from '../boxes/attachment.js';
import type { ConversationEvent } from '../index.js';
import { readAttachment } from '../state/index.js';
import { problemOf } from './errors.js';

export const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE = ': keep-alive\n\n';

/** The one event of a stream that waits for something. */
export type Outcome =
  | { readonly type: 'settled' }
  | {
      readonly type: 'answer';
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

/**
 * A conversation's events as server-sent events. It subscribes at the first read, so a body that nobody reads holds
 * nothing. It buffers nothing either: what a slow client has not taken waits in the runtime, under its `eventBacklog`.
 */
export function eventStream(
  subscribe: Subscribe,
  images: 'inline' | 'omit',
  keepAliveMs = KEEP_ALIVE_MS,
): ReadableStream<Uint8Array> {
  const gone = new AbortController();
  const frames = framesOf(subscribe, images, gone.signal);
  let keepAlive: NodeJS.Timeout | undefined;
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        keepAlive = setInterval(() => controller.enqueue(Buffer.from(KEEP_ALIVE)), keepAliveMs);
        const { done, value } = await frames.next();
        clearInterval(keepAlive);
        if (gone.signal.aborted) return;
        if (done) controller.close();
        else controller.enqueue(Buffer.from(value));
      },
      cancel() {
        clearInterval(keepAlive);
        gone.abort();
      },
    },
    { highWaterMark: 0 },
  );
}

async function* framesOf(subscribe: Subscribe, images: 'inline' | 'omit', signal: AbortSignal) {
  try {
    for await (const event of await subscribe(signal)) {
      const id = event.type === 'box' ? `id: ${event.box.id}\n` : '';
      yield id + frame(images === 'omit' ? withoutImage(event) : event);
    }
  } catch (error) {
    yield frame({ type: 'error', ...problemOf(error).body });
  }
}

/** JSON holds no line break, so no text can start a field or an event of its own. */
function frame(event: { readonly type: string }): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

export function withoutImage<E extends ConversationEvent | Outcome>(event: E): E {
  if (event.type !== 'box' && event.type !== 'queued') return event;
  const file = readAttachment(event.box);
  if (file?.kind !== 'image') return event;
  const { hiddenContents } = writeAttachment({ ...file, base64: '' });
  return { ...event, box: { ...event.box, hiddenContents } };
}
