import type {
  ActivityFilter,
  ActivityItem,
  ActivityOptions,
  ActivityPage,
  ActivityPageOptions,
} from '../interface/activity.js';
import { checkCounts, checkOptions, checkSignal, contextToMatch, invalid } from './arguments.js';
import { asPassing, checkOnConnection, started } from './events.js';
import { PassingError, Retries } from './failures.js';
import type { Http } from './http.js';
import type { Lifetime } from './lifetime.js';

type Query = ReturnType<typeof queryOf>;
type Frame = ActivityItem | { readonly type: 'start'; readonly cursor?: string };

export async function readActivityPage(http: Http, options: ActivityPageOptions): Promise<ActivityPage> {
  const { limit, ...filter } = checkOptions(options, 'after', 'context', 'types', 'limit');
  checkCounts({ limit });
  return http.json({ method: 'GET', path: 'activity', query: { ...queryOf(filter), limit } }, 'items');
}

/** The activity, over as many connections as it takes. Each goes on after the last item that was given out. */
export function followActivity(http: Http, options: ActivityOptions): AsyncIterableIterator<ActivityItem> {
  const { signal, onConnection, ...filter } = checkOptions(
    options,
    'after',
    'context',
    'types',
    'signal',
    'onConnection',
  );
  checkOnConnection(onConnection);
  const query = queryOf(filter);
  const life = http.life.child(checkSignal(signal));
  return started(itemsOf(http, query, life, onConnection), life, signal);
}

function queryOf({ after, context, types }: ActivityFilter) {
  if (after !== undefined && typeof after !== 'string') throw invalid('after', 'expected a cursor, or "now"');
  if (types !== undefined && !Array.isArray(types)) throw invalid('types', 'expected an array');
  return { after, context: contextToMatch(context), types: types?.join(',') };
}

async function* itemsOf(
  http: Http,
  query: Query,
  life: Lifetime,
  onConnection: ActivityOptions['onConnection'],
): AsyncGenerator<ActivityItem, void> {
  const retries = new Retries(life, Infinity);
  let { after } = query;
  let lost = false;
  try {
    for (;;) {
      try {
        const call = { method: 'GET', path: 'activity/events', query: { ...query, after } } as const;
        for await (const frame of http.events<Frame>(call, life, () => retries.reset())) {
          life.signal.throwIfAborted();
          if (lost) onConnection?.(true);
          lost = false;
          after = frame.cursor;
          if (frame.type === 'start') continue;
          retries.reset();
          yield frame;
        }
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
