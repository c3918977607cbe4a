import { useEffect, useState } from 'preact/hooks';
import { explain } from '../api.js';
import { sleep, whileVisible } from '../ui/while-visible.js';
import { type Listing, readListing } from './listing.js';

const LIST_EVERY_MS = 2000;
const LIST_PAGE = 50;
/** How long a search waits for the next keystroke. */
const TYPING_MS = 150;

export type Conversations = ReturnType<typeof useConversations>;

/** The list of conversations. It is read again every few seconds, and at once on `refresh`. */
export function useConversations(id: string | undefined) {
  const [wanted, setWanted] = useState({ search: '', limit: LIST_PAGE });
  const [listing, setListing] = useState<Listing>();
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    const query = wanted.search.trim();
    return whileVisible(async (signal) => {
      if (query) await sleep(TYPING_MS);
      while (!signal.aborted) {
        try {
          const found = await readListing(query, wanted.limit, id);
          if (signal.aborted) return;
          setListing(found);
          setFailure(undefined);
        } catch (error) {
          // The last list stays on screen.
          if (!signal.aborted) setFailure(explain(error));
        }
        await sleep(LIST_EVERY_MS);
      }
    });
  }, [wanted, id]);
  return {
    listing,
    failure,
    current: listing?.current?.id === id ? listing?.current : undefined,
    search: wanted.search,
    setSearch: (search: string) => setWanted({ search, limit: LIST_PAGE }),
    showOlder: () => setWanted((now) => ({ ...now, limit: now.limit + LIST_PAGE })),
    refresh: () => setWanted((now) => ({ ...now })),
  };
}
