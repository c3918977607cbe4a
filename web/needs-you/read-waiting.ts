import { hasCode } from '../../src/base/errors.js';
import type { ConversationInfo, StalledItem } from '../../src/client/index.js';
import { keepsCalls } from '../../src/domain/overview.js';
import { client } from '../api.js';
import { describeIfThere } from '../list/listing.js';

const STATES = ['needsApproval', 'needsAnswer', 'stalled'] as const;
/** A sub-agent that has reported its stall stays stalled for good. So many pages of those are read past, at most. */
const MOST_PAGES = 20;

export interface Waiting {
  /** The one that has waited longest comes first, so a new one moves none of the others. */
  readonly conversations: readonly ConversationInfo[];
  readonly hasMore: boolean;
}

/** Finds the conversations that wait for a decision or an answer, or are stalled. */
export class WaitingReader {
  /** The stalls of conversations that could not be loaded. They are stored only in the activity, so no list finds them. */
  readonly #unloadable = new Map<string, StalledItem>();
  #cursor: string | undefined;

  async read(limit: number): Promise<Waiting> {
    const found = new Map<string, ConversationInfo>();
    let hasMore = false;
    for (const state of STATES) {
      const { listed, isWhole } = await listWaiting(state, limit);
      hasMore ||= !isWhole;
      for (const info of listed) found.set(info.id, info);
    }
    await this.#readStalls();
    const stalls = [...this.#unloadable.values()];
    hasMore ||= stalls.length > limit;
    for (const { conversationId: id, at, stall } of stalls.slice(-limit)) {
      const info = await describeIfThere(id);
      // One that has been written since has been loaded.
      if (!info || info.updatedAt > at) this.#unloadable.delete(id);
      else found.set(id, { ...info, status: { ...info.status, state: 'stalled', stall } });
    }
    return { conversations: [...found.values()].sort((a, b) => waitsSince(a) - waitsSince(b)), hasMore };
  }

  async #readStalls(): Promise<void> {
    try {
      const { items, cursor } = await client.activityPage({ types: ['stalled'], after: this.#cursor, limit: 1000 });
      this.#cursor = cursor;
      for (const item of items)
        if (item.type === 'stalled' && ['store_damaged', 'limit_exceeded'].includes(item.stall.code))
          this.#unloadable.set(item.conversationId, item);
    } catch (error) {
      if (hasCode(error, 'cursor_expired') || hasCode(error, 'cursor_foreign')) this.#cursor = undefined;
      // A damaged item must not hide the requests that the lists have found.
      else if (!hasCode(error, 'store_damaged')) throw error;
    }
  }
}

async function listWaiting(state: (typeof STATES)[number], limit: number) {
  const all: ConversationInfo[] = [];
  for (let pages = 1; ; pages += 1) {
    const page = await client.list({ state, limit: limit + 1, after: all.at(-1)?.cursor });
    all.push(...page);
    const ids = new Set(all.map(({ id }) => id));
    // A sub-agent's requests are in the status of a parent that waits for it, and most of its stalls are that parent's result.
    const wanted = all.filter(
      ({ parent, status }) => parent === undefined || (!ids.has(parent) && (state !== 'stalled' || keepsCalls(status))),
    );
    const isLast = page.length <= limit;
    if (isLast || wanted.length > limit || pages === MOST_PAGES)
      return { listed: wanted.slice(0, limit), isWhole: isLast && wanted.length <= limit };
  }
}

export function waitsSince({ status, updatedAt }: ConversationInfo): number {
  return status.calls.find(({ approval, question }) => approval ?? question)?.calledAt ?? updatedAt;
}
