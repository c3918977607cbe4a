// While its database is down, a server holds each request for longer than the page waits. That looks just like a server
// that has gone, so the page asks the server's health check which of the two it is.
import { useEffect, useState } from 'preact/hooks';
import { sleep } from './ui/while-visible.js';

/** The check takes 3 s to fail, and must do so before the request itself is given up, after 5 s. */
const SLOW_MS = 500;
const CHECK_MS = 5000;
const BETWEEN_CHECKS_MS = 1000;

const changed = new EventTarget();
let isDown = false;
let isChecking = false;

/** Whether the server is running, but cannot read its store. */
export function isStoreDown(): boolean {
  return isDown;
}

export function useStoreDown(): boolean {
  const [down, setDown] = useState(isDown);
  useEffect(() => {
    const update = () => setDown(isDown);
    changed.addEventListener('change', update);
    update();
    return () => changed.removeEventListener('change', update);
  }, []);
  return down;
}

/** Follows a request, and checks the store if the answer is slow to come or says that the server is unavailable. */
export async function watchingStore(request: Promise<Response>): Promise<Response> {
  const timer = setTimeout(checkUntilUp, SLOW_MS);
  const response = await request.finally(() => clearTimeout(timer));
  if (response.status === 503) void checkUntilUp();
  return response;
}

async function checkUntilUp(): Promise<void> {
  if (isChecking) return;
  isChecking = true;
  do {
    isDown = await saysStoreFailed();
    changed.dispatchEvent(new Event('change'));
    if (isDown) await sleep(BETWEEN_CHECKS_MS);
  } while (isDown);
  isChecking = false;
}

async function saysStoreFailed(): Promise<boolean> {
  try {
    const response = await fetch('health', { signal: AbortSignal.timeout(CHECK_MS), cache: 'no-store' });
    return (await response.json()).error?.code === 'store_failed';
  } catch {
    return false;
  }
}
