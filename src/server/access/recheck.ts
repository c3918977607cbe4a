import { systemClock, within } from '../../runtime/clock.js';
import { Problem, problemOf } from '../errors.js';
import { errorFrame } from '../streams/event-stream.js';

// A quiet stream sends a comment every 15 s. With these two, that ends it within 30 s of losing its right.
const TRUSTED_MS = 10_000;
const CHECK_MS = 4000;

const NEWLINE = 10;

/**
 * The same response, whose body sends nothing until `check` has passed within the last ten seconds. If it throws, a stream
 * of events ends with an error event, and any other body is cut off, so that it cannot pass for whole.
 */
export function rechecked(response: Response, check: () => Promise<unknown>): Response {
  if (!response.ok || !response.body) return response;
  const isEvents = response.headers.get('Content-Type') === 'text/event-stream';
  const source = response.body.getReader();
  let checkedAt = performance.now();
  let isInEvent = false;

  async function refusal(): Promise<Problem | undefined> {
    checkedAt = performance.now();
    const outcome = await within(
      systemClock,
      CHECK_MS,
      check().then(() => 'passed' as const, problemOf),
    );
    if (outcome === 'passed') return undefined;
    // A client answers this code by connecting again, with its newest credentials.
    const lapsed = new Problem('unauthorized', 'The credentials of this stream no longer hold. Connect again.');
    return outcome?.code === 'not_found' ? outcome : lapsed;
  }

  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await source.read();
        if (done) return controller.close();
        const problem = !isInEvent && performance.now() - checkedAt > TRUSTED_MS ? await refusal() : undefined;
        isInEvent = isEvents && value.at(-1) !== NEWLINE;
        if (!problem) return controller.enqueue(value);
        await source.cancel();
        if (!isEvents) throw problem;
        controller.enqueue(Buffer.from(errorFrame(problem)));
        controller.close();
      },
      cancel: (reason) => source.cancel(reason),
    },
    { highWaterMark: 0 },
  );
  return new Response(body, response);
}
