import type { ChatBox } from '../boxes/box.js';
import type { ConversationInfo, HistoryOptions, ListOptions } from '../interface/options.js';
import type { BoxEvent } from '../view/events.js';
import { checkCounts, checkOptions, contextToMatch, invalid, pathOf } from './arguments.js';
import type { Call, Http } from './http.js';

/** The most that the server gives at a time. */
const PAGE = 1000;

/** With an `incarnation`, no other conversation that has had the ID is meant. */
type Target = Pick<ConversationInfo, 'id'> & Partial<Pick<ConversationInfo, 'incarnation'>>;

/** Reads up to `limit` items. `read` is given the last one so far. */
export async function paged<T>(
  limit: number,
  read: (last: T | undefined, limit: number) => Promise<T[]>,
): Promise<T[]> {
  const items: T[] = [];
  for (;;) {
    // Even for no items the server is asked, since it may refuse.
    const wanted = Math.max(1, Math.min(PAGE, limit - items.length));
    const page = await read(items.at(-1), wanted);
    items.push(...page);
    if (page.length < wanted || items.length >= limit) return items.slice(0, limit);
  }
}

export async function listIn<T, Field extends string>(
  http: Http,
  field: Field,
  path: string,
  query: Call['query'],
): Promise<T[]> {
  return (await http.json<Record<Field, T[]>>({ method: 'GET', path, query }, field))[field];
}

export function readList(http: Http, options: ListOptions): Promise<ConversationInfo[]> {
  const { after, limit, context, ...filter } = checkOptions(
    options,
    'after',
    'limit',
    'agent',
    'state',
    'context',
    'parent',
    'query',
  );
  checkCounts({ limit });
  const fields = contextToMatch(context);
  for (const [name, value = ''] of Object.entries(filter))
    if (typeof value !== 'string') throw invalid(name, 'expected a string');
  return paged<ConversationInfo>(limit ?? Infinity, async (last, size) => {
    const query = { ...filter, context: fields, after: last?.cursor ?? after, limit: size };
    return listIn(http, 'conversations', 'conversations', query);
  });
}

export function readBoxes(
  http: Http,
  { id, incarnation }: Target,
  options: { readonly after?: number; readonly limit?: number },
): Promise<ChatBox[]> {
  const { after, limit } = checkOptions(options, 'after', 'limit');
  checkCounts({ after, limit });
  return paged<ChatBox>(limit ?? Infinity, async (last, size) => {
    const query = { after: last?.id ?? after, limit: size, incarnation };
    return listIn(http, 'boxes', `${pathOf(id)}/boxes`, query);
  });
}

export async function readHistory(
  http: Http,
  { id, incarnation }: Target,
  options: HistoryOptions,
): Promise<BoxEvent[]> {
  const page = { ...checkOptions(options, 'before', 'limit') };
  checkCounts(page);
  const query = { ...page, images: http.images, incarnation };
  return listIn(http, 'events', `${pathOf(id)}/history`, query);
}
