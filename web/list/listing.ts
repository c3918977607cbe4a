import { hasCode } from '../../src/base/errors.js';
import type { ConversationInfo } from '../../src/client/index.js';
import { client } from '../api.js';

/** No filter finds the paused conversations, so they are picked from those that are running or waiting. */
const UNFINISHED = ['needsApproval', 'needsAnswer', 'stalled', 'running', 'waiting'] as const;
const MOST_IN_A_STATE = 200;

export interface Listing {
  /** The search that it answers, or an empty text. */
  readonly query: string;
  /** Those that need a person, however old. Requests for approval and questions come first. A search has none. */
  readonly urgent: readonly ConversationInfo[];
  /** The others, most recently changed first. */
  readonly recent: readonly ConversationInfo[];
  readonly hasMore: boolean;
  /** The conversation on screen, whether or not it is listed. */
  readonly current?: ConversationInfo;
}

/** Its requests go one at a time, since a browser has only six connections to a host. */
export async function readListing(query: string, limit: number, id?: string): Promise<Listing> {
  const page = await client.list({ query: query || undefined, limit: limit + 1 });
  const hasMore = page.length > limit;
  const known = new Map(page.map((info) => [info.id, info]));
  for (const state of hasMore && !query ? UNFINISHED : []) {
    for (const info of await client.list({ state, limit: MOST_IN_A_STATE })) known.set(info.id, info);
  }
  const urgent = query ? [] : [...known.values()].filter(needsPerson);
  const urgentIds = new Set(urgent.map((info) => info.id));
  return {
    query,
    urgent: urgent.sort((a, b) => Number(asks(b)) - Number(asks(a)) || b.updatedAt - a.updatedAt),
    recent: page.slice(0, limit).filter((info) => !urgentIds.has(info.id)),
    hasMore,
    current: id === undefined ? undefined : (known.get(id) ?? (await describeIfThere(id))),
  };
}

export async function describeIfThere(id: string): Promise<ConversationInfo | undefined> {
  try {
    return await client.describe(id);
  } catch (error) {
    if (hasCode(error, 'not_found') || hasCode(error, 'invalid_argument')) return undefined;
    throw error;
  }
}

/** A sub-agent's requests for approval are in its parent's status, and its stall is its parent's result. */
function needsPerson(info: ConversationInfo): boolean {
  return info.parent === undefined && (asks(info) || info.paused || info.status.state === 'stalled');
}

function asks({ status }: ConversationInfo): boolean {
  return status.calls.some(({ approval, question }) => approval ?? question);
}
