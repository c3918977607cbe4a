import { expect, onTestFinished, test } from 'vitest';
import { enginePool } from './engine-pool.js';

/** The engine's interrupt is not consulted inside this built-in. */
const UNINTERRUPTIBLE = '"a".repeat(4e6).includes("a".repeat(2e6) + "b")';

function open(code) {
  const setup = { code, seed: '1'.repeat(32), startedAt: 0, timeZone: 'UTC', maxCalls: 9, memoryBytes: 2 ** 25 };
  const engine = enginePool.open(setup);
  onTestFinished(engine.close);
  return engine;
}

test('a built-in that ignores the interrupt is ended with its thread', async () => {
  // An interrupt would have told the line.
  expect((await open(UNINTERRUPTIBLE).run([], 100)).end.failure).toEqual({ kind: 'compute' });
  expect((await open('return 1').run([], 30_000)).end.returned).toBe('1');
});

test('while one script keeps the thread busy, the others are lost there and run in a new one', async () => {
  const waiting = open('await sleep(1); return 1');
  await waiting.run([], 30_000);
  const busy = open(UNINTERRUPTIBLE);
  const spinning = busy.run([], 600_000);
  const deliveries = [{ index: 0, at: 0, json: '{}' }];
  expect(await waiting.run(deliveries, 30_000)).toBeUndefined();
  expect((await open('await sleep(1); return 1').run(deliveries, 30_000)).end.returned).toBe('1');
  busy.close();
  expect(await spinning).toBeUndefined();
});
