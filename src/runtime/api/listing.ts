import { z } from 'zod';
import { isUnfinished } from '../../domain/overview.js';
import type { ConversationInfo, ListOptions } from '../../interface/options.js';
import type { Description, Page } from '../../store/store.js';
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
