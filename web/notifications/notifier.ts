// Tells the user, through the browser, of what happens in a conversation that they are not looking at. The page's tabs
// agree through Web Locks: one of them follows the activity, and the one in front says which conversation it shows.
import type { ActivityItem } from '../../src/client/index.js';
import { client } from '../api.js';
import { goTo } from '../session.js';
import { sleep } from '../ui/while-visible.js';

const RETRY_MS = 2000;
/** A script can ask thousands of times at once. */
const REPEAT_MS = 5000;
const BODY_CHARS = 200;

const lockName = (name: string) => `meanwhile${location.pathname} ${name}`;

/** Browsers have both only on HTTPS and on localhost. */
export const canNotify = 'Notification' in window && 'locks' in navigator;

/** Notifies until `signal` aborts, once no other tab does. */
export function notifyUntil(signal: AbortSignal): void {
  const follow = async () => {
    let last = { tag: '', at: 0 };
    while (!signal.aborted) {
      try {
        const types = ['approval', 'question', 'stalled', 'settled'] as const;
        for await (const item of client.activity({ after: 'now', types, signal })) {
          const tag = `${item.type} ${item.conversationId}`;
          const isRepeat = item.type !== 'settled' && tag === last.tag && item.at - last.at < REPEAT_MS;
          if (!isRepeat && (await notify(item))) last = { tag, at: item.at };
        }
      } catch {
        // The client reconnects by itself. The list shows any other failure that lasts.
      }
      if (!signal.aborted) await sleep(RETRY_MS);
    }
  };
  navigator.locks.request(lockName('notifier'), { signal }, follow).catch(() => undefined);
}

/** Tells the notifying tab that the user is looking at this conversation, whenever this tab is in front. Returns a function that ends that. */
export function markShown(id: string): () => void {
  let release = () => {};
  const update = () => {
    release();
    if (document.hidden || !document.hasFocus()) return;
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    void navigator.locks.request(lockName(`shows ${id}`), { mode: 'shared' }, () => released);
  };
  const done = new AbortController();
  for (const type of ['focus', 'blur', 'visibilitychange']) addEventListener(type, update, { signal: done.signal });
  update();
  return () => {
    done.abort();
    release();
  };
}

/** Resolves with whether the item called for a notification. */
async function notify(item: ActivityItem): Promise<boolean> {
  if (item.type === 'skipped' || (item.type === 'settled' && item.stopped)) return false;
  // A sub-agent's requests show in every conversation above it too.
  const ids = [item.conversationId, ...(await lineFrom('parentId' in item ? item.parentId : undefined))];
  const id = ids.at(-1) ?? item.conversationId;
  const { held = [] } = await navigator.locks.query();
  const names = ids.map((each) => lockName(`shows ${each}`));
  if (held.some(({ name = '' }) => names.includes(name))) return false;
  const options = { body: bodyOf(item).slice(0, BODY_CHARS).toWellFormed(), tag: lockName(id), renotify: true };
  const notification = new Notification(item.title || item.conversationId, options);
  notification.onclick = () => {
    focus();
    goTo(id);
    notification.close();
  };
  return true;
}

/** The conversation `id`, its parent, and so on, as far as they can be read. */
async function lineFrom(id: string | undefined): Promise<string[]> {
  if (id === undefined) return [];
  const info = await client.describe(id).catch(() => undefined);
  return [id, ...(await lineFrom(info?.parent))];
}

function bodyOf(item: Exclude<ActivityItem, { type: 'skipped' }>): string {
  switch (item.type) {
    case 'approval':
      return `${item.name} needs approval.`;
    case 'question':
      return `A question: ${item.question.text}`;
    case 'stalled':
      return `Stalled: ${item.stall.message}`;
    case 'settled':
      return item.text ? `Finished: ${item.text}` : 'Finished.';
  }
}
