import { z } from 'zod';
import { isUnfinished } from '../../domain/overview.js';
import type { ConversationInfo, ListOptions } from '../../interface/options.js';
import { columnsOf } from '../../store/overview-rows.js';
import { tagsOfContext } from '../../store/search.js';
import { type Description, type Page, type Store, UNLISTED_AT } from '../../store/store.js';
import { Count, contextToMatch, Name, parseArgument } from '../arguments.js';
import type { Feed } from '../events/feed.js';
import { statusOf } from '../events/status.js';
import type { Limits } from '../limits.js';

const Cursor = z
  .string()
  .regex(/^\d{1,15}\.[\w-]+$/, 'expected the cursor of a listed conversation')
  .transform((cursor) => {
    const [updatedAt, id = ''] = cursor.split('.');
    return { updatedAt: Number(updatedAt), id: Buffer.from(id, 'base64url').toString().replaceAll('\0', '') };
  });

const ListArguments = z.strictObject({
  after: Cursor.optional(),
  limit: Count.default(Number.MAX_SAFE_INTEGER),
  agent: Name.optional(),
  state: z.enum(['running', 'waiting', 'quiet', 'stalled', 'needsApproval', 'needsAnswer']).optional(),
  context: z.unknown().optional(),
  parent: Name.optional(),
  query: z.string().max(1000).optional(),
});

export function pageOf(options: ListOptions, limits: Limits): Page {
  const { context, query, ...page } = parseArgument('options', ListArguments, options);
  return { ...page, query: query?.trim() || undefined, context: contextToMatch(context, limits) };
}

/** One page of the list. A query also finds the conversation whose ID it is, in its place in the order. */
export async function readPage(store: Store, page: Page): Promise<Description[]> {
  const { query, limit, after = { updatedAt: UNLISTED_AT, id: '' } } = page;
  const listed = await store.list(page);
  const named = query !== undefined && Name.safeParse(query).success ? await store.describe(query) : undefined;
  if (!named || !passes(named, page) || inListOrder(after, named) >= 0) return listed;
  return [...listed.filter(({ id }) => id !== named.id), named].sort(inListOrder).slice(0, limit);
}

/** Whether it meets every condition but the query. */
function passes(description: Description, { agent, parent, state, context = {} }: Page): boolean {
  const columns = columnsOf(description);
  const isFlag = state === 'needsApproval' || state === 'needsAnswer';
  const tags = new Set(tagsOfContext(description.control.settings.context));
  return (
    (agent ?? description.agent) === description.agent &&
    (parent ?? description.parent) === description.parent &&
    (isFlag ? columns[state] : (state ?? columns.state) === columns.state) &&
    tagsOfContext(context).every((tag) => tags.has(tag))
  );
}

/** Both stores compare IDs by their bytes. */
function inListOrder(a: NonNullable<Page['after']>, b: NonNullable<Page['after']>): number {
  return b.updatedAt - a.updatedAt || Buffer.compare(Buffer.from(b.id), Buffer.from(a.id));
}

/** `feed` is what this process knows of it, which can include a fault that could not be stored. */
export function infoOf(description: Description, feed: Feed | undefined): ConversationInfo {
  const { id, incarnation, agent, parent, forkedFrom, control, owned, boxCount, createdAt, updatedAt } = description;
  return {
    id,
    incarnation,
    agent,
    ...control.settings,
    ...(parent !== undefined && { parent }),
    ...(forkedFrom && { forkedFrom }),
    status: feed?.showsStoreFailure && !(feed.fault && owned) ? feed.status() : statusOf(description),
    paused: (isUnfinished(description) || description.posted !== undefined) && !owned,
    boxCount,
    createdAt,
    updatedAt,
    cursor: `${updatedAt}.${Buffer.from(id).toString('base64url')}`,
  };
}
