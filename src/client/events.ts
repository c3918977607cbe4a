import { hasCode } from '../base/errors.js';
import { isRestoredFrom } from '../base/incarnation.js';
import type { ConversationInfo, EventOptions } from '../interface/options.js';
import type { ConversationEvent, ConversationStatus } from '../view/events.js';
import { withWholeStatuses } from '../view/whole-statuses.js';
import { checkCounts, checkOptions, checkSignal, invalid, pathOf } from './arguments.js';
import { Continuation } from './continuation.js';
import type { Http } from './http.js';
import type { Lifetime } from './lifetime.js';
import { type ConnectionReports, checkOnConnection, reconnecting, started } from './reconnecting.js';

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

/** A conversation's events, over as many connections as it takes. Like the library's, they begin before the first read. */
export function followEvents(source: Source, options: EventOptions): AsyncIterableIterator<ConversationEvent> {
  const life = source.http.life.child(options.signal);
  const changes = eventsOf(source, options, life);
  return started(options.changes ? changes : wholeStatusesOf(changes, life), life, options.signal);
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
  let continuation: Continuation | undefined;
  /** The server refuses to start past its last box, which `after` may be. */
  let stored = info.boxCount;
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

  async function* connection({ connected, progressed }: ConnectionReports) {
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
      connected();
      opening = false;
      wasConnected = true;
      const events = continuation.take(event);
      if (event.type === 'box') stored = Math.max(stored, event.box.id);
      if (event.type === 'status') progressed();
      if (event.type === 'status' || event.type === 'statusChange') onStatus?.(() => continuation?.status);
      for (const each of [...voided, ...events]) {
        life.signal.throwIfAborted();
        yield each;
      }
    }
  }

  try {
    yield* reconnecting<ConversationEvent>(life, onConnection, async function* (reports) {
      try {
        yield* connection(reports);
      } catch (refusal) {
        yield* startAgainIfRestored(refusal);
      }
    });
  } catch (error) {
    const deleted = wasConnected && hasCode(error, 'not_found');
    if (!deleted) throw error;
  }
}
