import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@modelcontextprotocol/client';

const ACKNOWLEDGE_MS = 5_000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 60_000;

/**
 * From 2026-07-28 on, a server announces a changed list only to a subscription. This keeps one open for as long as the client
 * is, and calls `onGap` whenever a change may have been missed. It resolves after the first try, whatever came of it.
 */
export async function subscribeToListChanges(client: Client, onGap: () => Promise<void>): Promise<void> {
  const subscribe = () => client.listen({ toolsListChanged: true }, { timeout: ACKNOWLEDGE_MS }).catch(() => undefined);
  let subscription = await subscribe();
  void (async () => {
    for (let delay = FIRST_RETRY_MS; client.transport; delay = Math.min(delay * 2, LAST_RETRY_MS)) {
      const openedAt = Date.now();
      await subscription?.closed;
      if (Date.now() - openedAt > delay) delay = FIRST_RETRY_MS;
      await sleep(delay, undefined, { ref: false });
      subscription = await subscribe();
      if (subscription) await onGap().catch(() => undefined);
    }
  })();
}
