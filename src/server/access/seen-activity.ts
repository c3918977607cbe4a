import type { ActivityItem, Runtime } from '../../index.js';
import type { RequestRuntime } from '../request-runtime.js';

/** How long one look at a conversation stands for those of its items that are older than the look. */
const TRUSTED_MS = 10_000;

/**
 * The activity, without the items of conversations for which `isSeen` does not hold. An item has the context of its own
 * time, so that alone would show what a conversation did before it moved to another tenant, and what its children do since.
 */
export function seenActivity(
  runtime: Runtime,
  isSeen: (id: string) => Promise<boolean>,
): Pick<RequestRuntime, 'activity' | 'activityPage'> {
  const verdicts = new Map<string, boolean>();
  let since = 0;

  async function shows(item: ActivityItem): Promise<boolean> {
    // It belongs to its schedule.
    if (item.type === 'skipped') return true;
    const now = Date.now();
    if (item.at >= since || now - since > TRUSTED_MS) {
      verdicts.clear();
      since = now;
    }
    const verdict = verdicts.get(item.conversationId) ?? (await isSeen(item.conversationId));
    verdicts.set(item.conversationId, verdict);
    return verdict;
  }

  return {
    async *activity(options) {
      for await (const item of runtime.activity(options)) if (await shows(item)) yield item;
    },

    async activityPage(options) {
      const page = await runtime.activityPage(options);
      const items: ActivityItem[] = [];
      for (const item of page.items) if (await shows(item)) items.push(item);
      return { ...page, items };
    },
  };
}
