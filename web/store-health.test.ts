import { expect, onTestFinished, test, vi } from 'vitest';
import { isStoreDown, watchingStore } from './store-health.js';

test('a request that is slow just after a healthy check gets a check of its own', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers().unstubAllGlobals());
  const answers = [{}, { error: { code: 'store_failed' } }, {}];
  vi.stubGlobal('fetch', async () => ({ json: async () => answers.shift() }));
  const downAfterSlowRequest = async () => {
    void watchingStore(new Promise(() => {}));
    await vi.advanceTimersByTimeAsync(500);
    return isStoreDown();
  };
  expect([await downAfterSlowRequest(), await downAfterSlowRequest()]).toEqual([false, true]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(isStoreDown()).toBe(false);
});
