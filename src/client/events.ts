import { hasCode, MeanwhileError } from '../base/errors.js';
import { isRestoredFrom } from '../base/incarnation.js';
import type { ConversationInfo, EventOptions } from '../interface/options.js';
import type { ConversationEvent, ConversationStatus } from '../view/events.js';
import { withWholeStatuses } from '../view/whole-statuses.js';
import { checkCounts, checkOptions, checkSignal, invalid, pathOf } from './arguments.js';
import { Continuation } from './continuation.js';
import { PassingError, Retries } from './failures.js';
import type { Http } from './http.js';
import type { Lifetime } from './lifetime.js';

type Events = AsyncGenerator<ConversationEvent, void>;

interface Source {
  readonly http: Http;
  /** The conversation as it was a moment ago, or when its handle was made. */
  readonly info: ConversationInfo;
  /** Given a way to read each new status, since making it whole has a cost. */
  readonly onStatus?: (read: () => ConversationStatus | undefined) => void;
  /** Given the restored conversation, just before the reader is given `reset`. */
  readonly onReset?: (info: ConversationInfo) => void;
}

export function checkEventOptions(options: EventOptions): void {
  const { after, last, signal, changes, onConnection } = checkOptions(
    options,
    'after',
    'last',
    'signal',
    'changes',
    'onConnection',
  );
  checkCounts({ after, last });
  checkSignal(signal);
  if (changes !== undefined && typeof changes !== 'boolean') throw invalid('changes', 'expected true or false');
  checkOnConnection(onConnection);
}

export function checkOnConnection(onConnection: EventOptions['onConnection']): void {
  if (onConnection !== undefined && typeof onConnection !== 'function')
    throw invalid('onConnection', 'expected a function');
}

/** A conversation's events, over as many connections as it takes. Like the library's, they begin before the first read. */
export function followEvents(source: Source, options: EventOptions): AsyncIterableIterator<ConversationEvent> {
  const life = source.http.life.child(options.signal);
  const changes = eventsOf(source, options, life);
  return started(options.changes ? changes : wholeStatusesOf(changes, life), life, options.signal);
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

const TIMERS = {
  now: () => performance.now(),
  after(ms: number, action: () => void) {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  },
};

async function* wholeStatusesOf(changes: Events, life: Lifetime): Events {
  const next = withWholeStatuses(async () => (await changes.next()).value ?? undefined, TIMERS);
  try {
    for (let event = await next(); event && !life.signal.aborted; event = await next()) yield event;
  } finally {
    life.end();
    await changes.return();
  }
}

async function* eventsOf(
  { http, info: opened, onStatus, onReset }: Source,
  options: EventOptions,
  life: Lifetime,
): Events {
  const { last, changes = false, onConnection } = options;
  let { after = 0 } = options;
  let info = opened;
  const path = pathOf(info.id);
  const retries = new Retries(life, Infinity);
  let continuation: Continuation | undefined;
  /** The server refuses to start past its last box, which `after` may be. */
  let stored = info.boxCount;
  let lost = false;
  let wasConnected = false;

  const describe = async (incarnation?: string) =>
    (await http.request<ConversationInfo>({ method: 'GET', path, query: { incarnation }, brief: true }, life)).value;

  /** The server refuses a stream whose conversation, or whose last box, it no longer has. */
  async function* startAgainIfRestored(refusal: unknown) {
    if (!hasCode(refusal, 'not_found') && !hasCode(refusal, 'invalid_argument')) throw refusal;
    const found = await describe();
    const hasLostBoxes = found.incarnation === info.incarnation && found.boxCount < stored;
    if (!hasLostBoxes && !isRestoredFrom(found.incarnation, info.incarnation)) throw refusal;
    [info, stored, after, continuation] = [found, found.boxCount, 0, undefined];
    onReset?.(found);
    yield { type: 'reset' } as const;
  }

  async function* connection() {
    if (!continuation && (last !== undefined || after > stored)) stored = (await describe(info.incarnation)).boxCount;
    continuation ??= new Continuation(Math.max(after, stored - (last ?? stored)), changes);
    const query = {
      after: Math.min(continuation.lastBoxId, stored),
      changes: true,
      incarnation: info.incarnation,
      images: http.images,
    };
    let opening = true;
    for await (const event of http.events<ConversationEvent>({ method: 'GET', path: `${path}/events`, query }, life)) {
      const voided = opening ? continuation.begin() : [];
      if (lost) onConnection?.(true);
      opening = lost = false;
      wasConnected = true;
      const events = continuation.take(event);
      if (event.type === 'box') stored = Math.max(stored, event.box.id);
      if (event.type === 'status') retries.reset();
      if (event.type === 'status' || event.type === 'statusChange') onStatus?.(() => continuation?.status);
      for (const each of [...voided, ...events]) {
        life.signal.throwIfAborted();
        yield each;
      }
    }
  }

  try {
    for (;;) {
      try {
        try {
          yield* connection();
        } catch (refusal) {
          yield* startAgainIfRestored(refusal);
        }
      } catch (thrown) {
        const error = asPassing(thrown);
        if (error instanceof PassingError && !lost && !life.signal.aborted) onConnection?.(false, error);
        lost = true;
        await retries.after(error);
      }
    }
  } catch (error) {
    const deleted = wasConnected && hasCode(error, 'not_found');
    if (!deleted && !life.signal.aborted) throw error;
  } finally {
    life.end();
  }
}

/** A reader that fell behind, or whose server could not read its store, can go on from its last box. */
export function asPassing(error: unknown): unknown {
  const passes = error instanceof MeanwhileError && (error.code === 'limit_exceeded' || error.code === 'store_failed');
  return passes ? new PassingError(error.code, error.message) : error;
}
