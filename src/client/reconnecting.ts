// What the streams that never give up have in common: a conversation's events, and the activity.
import { MeanwhileError } from '../base/errors.js';
import type { EventOptions } from '../interface/options.js';
import { invalid } from './arguments.js';
import { PassingError, Retries } from './failures.js';
import type { Lifetime } from './lifetime.js';

/** How one connection reports on itself. */
export interface ConnectionReports {
  /** The server has sent an event. */
  connected(): void;
  /** The connection has got far enough that the next failure needs only a short pause. */
  progressed(): void;
}

export function checkOnConnection(onConnection: EventOptions['onConnection']): void {
  if (onConnection !== undefined && typeof onConnection !== 'function')
    throw invalid('onConnection', 'expected a function');
}

/** Reads one connection after another, until `life` ends or a failure is final. It then ends `life`. */
export async function* reconnecting<T>(
  life: Lifetime,
  onConnection: EventOptions['onConnection'],
  connect: (reports: ConnectionReports) => AsyncGenerator<T, void>,
): AsyncGenerator<T, void> {
  const retries = new Retries(life, Infinity);
  let lost = false;
  const connected = () => {
    if (lost) onConnection?.(true);
    lost = false;
  };
  try {
    for (;;) {
      try {
        yield* connect({ connected, progressed: () => retries.reset() });
      } catch (thrown) {
        const error = asPassing(thrown);
        if (error instanceof PassingError && !lost && !life.signal.aborted) onConnection?.(false, error);
        lost = true;
        await retries.after(error);
      }
    }
  } catch (error) {
    if (!life.signal.aborted) throw error;
  } finally {
    life.end();
  }
}

/** Makes the first read of `stream` at once. Leaving the iteration ends `life`. */
export function started<T>(
  stream: AsyncGenerator<T, void>,
  life: Lifetime,
  signal: AbortSignal | undefined,
): AsyncIterableIterator<T> {
  let first: ReturnType<typeof stream.next> | undefined = stream.next();
  // A failure is reported by the first read, if there is one.
  first.catch(() => undefined);
  return {
    next() {
      const next = first && !signal?.aborted ? first : stream.next();
      first = undefined;
      return next;
    },
    return() {
      // A generator would only notice after its pending read, which may never end.
      life.end();
      first = undefined;
      return stream.return();
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

/** A reader that fell behind, or whose server could not read its store, can go on from its last box. */
function asPassing(error: unknown): unknown {
  const passes = error instanceof MeanwhileError && (error.code === 'limit_exceeded' || error.code === 'store_failed');
  return passes ? new PassingError(error.code, error.message) : error;
}
