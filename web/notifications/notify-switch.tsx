import { useEffect, useState } from 'preact/hooks';
import { keep, Table } from '../compose/kept.js';
import { canNotify, markShown, notifyUntil } from './notifier.js';

const choices = new Table<true>('notify');

const UNSUPPORTED = 'This browser shows notifications only for a page on HTTPS or localhost, if at all.';
const BLOCKED = 'The browser has not allowed notifications. Allow them in its settings for this site, and try again.';

/** Switches notifications on or off for all of the page's tabs, and runs them. `id` is the conversation on screen. */
export function NotifySwitch({ id }: { id?: string }) {
  const isOn = choices.useRows().has('') && canNotify && Notification.permission === 'granted';
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    if (!isOn) return;
    const off = new AbortController();
    notifyUntil(off.signal);
    return () => off.abort();
  }, [isOn]);
  useEffect(() => (isOn && id !== undefined ? markShown(id) : undefined), [isOn, id]);
  const toggle = async () => {
    const failure = isOn ? undefined : await firstNotification();
    setProblem(failure);
    keep(choices.change('', isOn || failure ? undefined : true));
  };
  return (
    <footer>
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      <label title="When a conversation that you are not looking at needs you or has finished">
        <input type="checkbox" checked={isOn} onChange={toggle} /> Notify me
      </label>
    </footer>
  );
}

/** Asks for leave, and shows that it works. Gives the reason if it does not. */
async function firstNotification(): Promise<string | undefined> {
  if (!canNotify) return UNSUPPORTED;
  if ((await Notification.requestPermission()) !== 'granted') return BLOCKED;
  try {
    new Notification('Notifications are on', { body: 'They come for as long as a tab of this page is open.' });
    return undefined;
  } catch {
    // Phones grant the permission, but refuse a notification that comes from a page.
    return 'This browser does not let a page show notifications.';
  }
}
