import { useEffect, useState } from 'preact/hooks';
import { serverNow } from './server-clock.js';

/** The server's time, with a new render every `everyMs` for as long as `ticking`. */
export function useNow(ticking: boolean, everyMs: number): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setTick((tick) => tick + 1), everyMs);
    return () => clearInterval(timer);
  }, [ticking, everyMs]);
  return serverNow();
}
