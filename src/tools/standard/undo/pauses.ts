import { setImmediate } from 'node:timers/promises';

const WORK_MS = 10;

/** Gives a function to await in a long loop, which now and then lets the rest of the process run. */
export function pauses(): () => Promise<void> | undefined {
  let since = performance.now();
  return () => {
    if (performance.now() - since < WORK_MS) return undefined;
    return setImmediate().then(() => {
      since = performance.now();
    });
  };
}
