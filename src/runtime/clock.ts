/** The runtime's only source of time, so that a simulation can supply its own. */
export interface Clock {
  now(): number;
  /** Returns a function that cancels the timer. Unless `keepAlive` is false, the process does not exit before it fires. */
  after(ms: number, action: () => void, options?: { readonly keepAlive: boolean }): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, action, options) {
    const timer = setTimeout(action, ms);
    if (options?.keepAlive === false) timer.unref();
    return () => clearTimeout(timer);
  },
};

/** The promise's value, or `undefined` if `ms` pass first. */
export async function within<T>(clock: Clock, ms: number, promise: Promise<T>): Promise<T | undefined> {
  let cancel = () => {};
  const timeout = new Promise<undefined>((resolve) => {
    cancel = clock.after(ms, () => resolve(undefined));
  });
  try {
    return await Promise.race([promise, timeout]);
  } finally {
    cancel();
  }
}

/** Follows the user's code, but rejects once `signal` aborts or the limit `checkMs` has passed. */
export async function withinCheckMs<T>(
  { clock, limits }: { readonly clock: Clock; readonly limits: { readonly checkMs: number } },
  signal: AbortSignal,
  work: () => T | Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  let finish = () => {};
  try {
    return await new Promise<T>((resolve, reject) => {
      const abort = () => reject(signal.reason);
      const expire = () => reject(new Error(`It took longer than the limit checkMs of ${limits.checkMs}.`));
      const cancel = clock.after(limits.checkMs, expire);
      signal.addEventListener('abort', abort);
      finish = () => {
        cancel();
        signal.removeEventListener('abort', abort);
      };
      Promise.resolve(work()).then(resolve, reject);
    });
  } finally {
    finish();
  }
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function pause(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      cancel();
      signal.removeEventListener('abort', finish);
      resolve();
    };
    const cancel = clock.after(ms, finish);
    signal.addEventListener('abort', finish);
  });
}

/** A timer holds 24.8 days at most, and stands still while the machine sleeps, so a long wait reads the clock this often. */
const RECHECK_MS = 60_000;

/** How long to sleep before looking again whether `dueAt` has come. */
export function delayUntil(clock: Clock, dueAt: number): number {
  return Math.min(Math.max(0, dueAt - clock.now()), RECHECK_MS);
}
