import { useEffect, useState } from 'preact/hooks';
import { hasCode } from '../../src/base/errors.js';
import type { ConversationInfo } from '../../src/client/index.js';
import { client } from '../api.js';
import { sleep, whileVisible } from '../ui/while-visible.js';
import { PageView } from './page-view.js';

const RECONNECT_MS = 1000;

export interface Followed {
  readonly page: PageView;
  readonly connection: 'live' | 'lost' | 'missing';
  readonly info?: ConversationInfo;
}

/** Follows one conversation, and after any break picks up from the last box that it has. It waits while `starting`. */
export function useConversation(id: string, starting: boolean): Followed {
  const [followed, setFollowed] = useState<Followed>(() => ({ page: newPage(id, 0), connection: 'live' }));
  useEffect(() => {
    if (starting) return;
    let { page } = followed;
    let info: ConversationInfo | undefined;
    let connection: Followed['connection'] = 'live';
    let frame = 0;
    const show = (next: Followed['connection']) => {
      connection = next;
      if (frame) return;
      frame = requestAnimationFrame(() => {
        frame = 0;
        setFollowed({ page, connection, info });
      });
    };
    const connect = async (signal: AbortSignal): Promise<void> => {
      const found = await client.describe(id);
      signal.throwIfAborted();
      // The ID now belongs to another conversation, or the store was restored from a backup.
      if (found.incarnation !== info?.incarnation || found.boxCount < page.view.lastBoxId) {
        page = newPage(id, found.boxCount, () => show(connection));
      }
      info = found;
      page.resume();
      const onConnection = (connected: boolean) => connected || show('lost');
      const options = { after: page.view.lastBoxId, changes: true, signal, onConnection };
      for await (const event of await client.events(id, options)) {
        if (event.type === 'reset') {
          info = undefined;
          break;
        }
        page.apply(event);
        if (page.view.status) show('live');
      }
      if (!info) await connect(signal);
    };
    return whileVisible(async (signal) => {
      while (!signal.aborted) {
        const failure = await connect(signal).catch((error: unknown) => error);
        if (signal.aborted) return;
        // The client reconnects by itself, so its events end without a failure only when the conversation is deleted.
        const missing = !failure || hasCode(failure, 'not_found') || hasCode(failure, 'invalid_argument');
        show(missing ? 'missing' : 'lost');
        await sleep(RECONNECT_MS);
      }
    });
  }, [id, starting]);
  return followed;
}

function newPage(id: string, boxCount: number, onEarlier = () => {}): PageView {
  return new PageView({ id, boxCount, history: (options) => client.history(id, options), onEarlier });
}
