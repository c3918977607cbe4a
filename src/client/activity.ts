import type {
  ActivityFilter,
  ActivityItem,
  ActivityOptions,
  ActivityPage,
  ActivityPageOptions,
} from '../interface/activity.js';
import { checkCounts, checkOptions, checkSignal, contextToMatch, invalid } from './arguments.js';
import type { Http } from './http.js';
import type { Lifetime } from './lifetime.js';
import { checkOnConnection, reconnecting, started } from './reconnecting.js';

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

function itemsOf(
  http: Http,
  query: Query,
  life: Lifetime,
  onConnection: ActivityOptions['onConnection'],
): AsyncGenerator<ActivityItem, void> {
  let { after } = query;
  return reconnecting(life, onConnection, async function* ({ connected, progressed }) {
    const call = { method: 'GET', path: 'activity/events', query: { ...query, after } } as const;
    for await (const frame of http.events<Frame>(call, life, progressed)) {
      life.signal.throwIfAborted();
      connected();
      after = frame.cursor;
      if (frame.type === 'start') continue;
      progressed();
      yield frame;
    }
  });
}
