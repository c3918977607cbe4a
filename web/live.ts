import { useEffect, useState } from 'preact/hooks';
import type { ConversationInfo } from '../src/index.js';
import { ApiError, describe, events, list } from './api.js';
import { Thread } from './thread.js';

const RECONNECT_MS = 1000;
const LIST_EVERY_MS = 2000;
const LIST_PAGE = 50;

/**
 * Runs `work` while the tab is visible. A browser has only six connections to a host, so streams left open by hidden
 * tabs would starve the one in front. Returns a function that ends it.
 */
function whileVisible(work: (signal: AbortSignal) => Promise<void>): () => void {
  let running = new AbortController();
  const update = () => {
    running.abort();
    running = new AbortController();
    if (!document.hidden) void work(running.signal);
  };
  document.addEventListener('visibilitychange', update);
  update();
  return () => {
    document.removeEventListener('visibilitychange', update);
    running.abort();
  };
}

function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export interface Followed {
  readonly thread: Thread;
  readonly link: 'live' | 'lost' | 'missing';
  readonly info?: ConversationInfo;
}

/** Follows one conversation, and after any break picks up from the last box that it has. */
export function useThread(id: string): Followed {
  const [followed, setFollowed] = useState<Followed>(() => ({ thread: new Thread(), link: 'live' }));
  useEffect(() => {
    let thread = new Thread();
    let info: ConversationInfo | undefined;
    let link: Followed['link'] = 'live';
    let frame = 0;
    const show = (next: Followed['link']) => {
      link = next;
      if (frame) return;
      frame = requestAnimationFrame(() => {
        frame = 0;
        setFollowed({ thread, link, info });
      });
    };
    const connect = async (signal: AbortSignal) => {
      const found = await describe(id, signal);
      // The ID now belongs to another conversation, or the store was restored from a backup.
      if (found.createdAt !== info?.createdAt || found.boxCount < thread.boxes.length) thread = new Thread();
      info = found;
      // Each stream begins with the whole draft.
      thread.draft = '';
      for await (const batch of events(id, thread.boxes.length, signal)) {
        signal.throwIfAborted();
        for (const event of batch) thread.apply(event, Date.now());
        if (thread.status) show('live');
      }
    };
    return whileVisible(async (signal) => {
      while (!signal.aborted) {
        const failure = await connect(signal).catch((error: unknown) => error);
        if (signal.aborted) return;
        const missing = failure instanceof ApiError && ['not_found', 'invalid_argument'].includes(failure.code);
        show(missing ? 'missing' : 'lost');
        await sleep(RECONNECT_MS);
      }
    });
  }, [id]);
  return followed;
}

/** The latest conversations. They are read again every few seconds, and at once when `cue` changes. */
export function useConversations(cue: string) {
  const [pages, setPages] = useState(1);
  const [conversations, setConversations] = useState<ConversationInfo[]>();
  useEffect(() => {
    const read = async () => {
      const found: ConversationInfo[] = [];
      for (let page = 0; page < pages && found.length === page * LIST_PAGE; page += 1) {
        found.push(...(await list(LIST_PAGE, found.at(-1)?.cursor)));
      }
      return found;
    };
    return whileVisible(async (signal) => {
      while (!signal.aborted) {
        // The last list stays up while the server is away.
        const found = await read().catch(() => undefined);
        if (found && !signal.aborted) setConversations(found);
        await sleep(LIST_EVERY_MS);
      }
    });
  }, [pages, cue]);
  const more = conversations?.length === pages * LIST_PAGE ? () => setPages(pages + 1) : undefined;
  return { conversations, more };
}

/** The present time, with a new render every `everyMs` for as long as `ticking`. */
export function useNow(ticking: boolean, everyMs: number): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setTick((tick) => tick + 1), everyMs);
    return () => clearInterval(timer);
  }, [ticking, everyMs]);
  return Date.now();
}
