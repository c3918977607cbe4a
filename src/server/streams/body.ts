import { setImmediate } from 'node:timers/promises';

/** A body yields to other requests whenever it has sent this much. */
const BYTES_PER_YIELD = 32_000;

/** Parts that are sent with nothing between them. Bytes are passed on as they are, so responses can share them. */
export type Piece = readonly (string | Uint8Array)[];

/**
 * A body that is made at its reader's pace and buffers nothing. It starts at the first read, so one that nobody reads
 * holds nothing. `signal` aborts when the reader goes away.
 */
export function pacedBody(
  source: (signal: AbortSignal) => AsyncGenerator<Piece>,
  keepAlive?: { readonly text: string; readonly everyMs: number },
): ReadableStream<Uint8Array> {
  const gone = new AbortController();
  const pieces = source(gone.signal);
  let timer: NodeJS.Timeout | undefined;
  let sent = 0;
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        if (sent > BYTES_PER_YIELD) sent = await setImmediate(0);
        if (gone.signal.aborted) return;
        timer = keepAlive && setInterval(() => controller.enqueue(Buffer.from(keepAlive.text)), keepAlive.everyMs);
        const { done, value } = await pieces.next().finally(() => clearInterval(timer));
        if (gone.signal.aborted) return;
        if (done) return controller.close();
        for (const part of value) {
          sent += part.length;
          controller.enqueue(typeof part === 'string' ? Buffer.from(part) : part);
        }
      },
      cancel() {
        clearInterval(timer);
        gone.abort();
        pieces.return(undefined).catch(() => undefined);
      },
    },
    { highWaterMark: 0 },
  );
}
