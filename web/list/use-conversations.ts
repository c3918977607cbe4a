import { useEffect, useState } from 'preact/hooks';
import type { ConversationInfo } from '../../src/index.js';
import { client } from '../api.js';
import { sleep, whileVisible } from '../ui/while-visible.js';

const LIST_EVERY_MS = 2000;
const LIST_PAGE = 50;

/** The latest conversations. They are read again every few seconds, and at once when `refreshKey` changes. */
export function useConversations(refreshKey: string) {
  const [pages, setPages] = useState(1);
  const [conversations, setConversations] = useState<ConversationInfo[]>();
  useEffect(() => {
    const read = async () => {
      const found: ConversationInfo[] = [];
      for (let page = 0; page < pages && found.length === page * LIST_PAGE; page += 1) {
        found.push(...(await client.list({ limit: LIST_PAGE, after: found.at(-1)?.cursor })));
      }
      return found;
    };
    return whileVisible(async (signal) => {
      while (!signal.aborted) {
        // The last list stays on screen while the server cannot be reached.
        const found = await read().catch(() => undefined);
        if (found && !signal.aborted) setConversations(found);
        await sleep(LIST_EVERY_MS);
      }
    });
  }, [pages, refreshKey]);
  const more = conversations?.length === pages * LIST_PAGE ? () => setPages(pages + 1) : undefined;
  return { conversations, more };
}
