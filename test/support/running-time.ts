import { onTestFinished, vi } from 'vitest';

/**
 * Until the test ends, timeouts count only the time in which this process runs, so a busy machine does not look like a silent
 * server. Call it before opening anything, as the timeouts that are pending at the end are lost.
 */
export function useRunningTime() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}
