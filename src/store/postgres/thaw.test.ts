import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Thaw } from './thaw.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const freeze = (ms: number) => vi.setSystemTime(Date.now() + ms);

test('neither an outage of the database nor a short freeze puts the lease in doubt', () => {
  const thaw = new Thaw(10_000, 1000);
  freeze(6000);
  expect(thaw.pending).toBeUndefined();
  vi.advanceTimersByTime(60_000);
  expect(thaw.pending).toBeUndefined();
});

test('a long freeze does, until the leases are checked after a later heartbeat', async () => {
  const thaw = new Thaw(10_000, 1000);
  const before = thaw.now();
  freeze(11_000);
  const { pending } = thaw;
  thaw.renewed(before);
  thaw.checked(before);
  expect(thaw.pending).toBeInstanceOf(Promise);

  thaw.checked(thaw.now());
  await pending;
  expect(thaw.pending).toBeUndefined();
});
