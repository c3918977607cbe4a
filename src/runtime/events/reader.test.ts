import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyStatusChange, statusChange } from '../../view/status-change.js';
import { Reader } from './reader.js';

const events = (count) => Array(count).fill({ type: 'discard' });

test('one change with more events than the backlog may hold does not end a reader, and falling behind after it does', async () => {
  const reader = new Reader(10, () => {});
  reader.push(events(50));
  for (let count = 0; count < 10; count += 1) reader.push(events(1));
  expect(await reader.next()).toBeDefined();
  for (let count = 0; count < 2; count += 1) reader.push(events(1));
  await expect(reader.next()).rejects.toMatchObject({ code: 'limit_exceeded' });
});

test('a reader that lags holds one change for each state, and they lead to the latest status', async () => {
  const Step = fc.record({
    state: fc.constantFrom('running', 'running', 'running', 'waiting'),
    open: fc.subarray([1, 2, 3, 4]),
    queued: fc.array(fc.constantFrom('a', 'b'), { maxLength: 3 }),
    reads: fc.nat(2),
  });
  const statusOf = ({ state, open, queued }) => ({
    state,
    queued,
    calls: open.map((boxId) => ({ callId: `s/${boxId}`, boxId })),
  });
  const statesOf = (statuses) => statuses.map(({ state }) => state).filter((state, at, all) => state !== all[at - 1]);
  const property = fc.asyncProperty(fc.array(Step, { minLength: 1 }), fc.boolean(), async (steps, isStalled) => {
    const reader = new Reader(1000, () => {});
    const statuses = steps.map(statusOf);
    const seen = [];
    const read = async () => {
      const event = await reader.next();
      if (event?.status) seen.push(event.type === 'status' ? event.status : applyStatusChange(seen.at(-1), event));
      return event;
    };
    reader.push([{ type: 'status', status: statuses[0] }]);
    for (const [at, status] of statuses.entries()) {
      reader.push([...events(2), { type: 'statusChange', ...statusChange(statuses[at - 1] ?? status, status) }]);
      for (let count = isStalled ? 0 : steps[at].reads; count > 0; count -= 1) await read();
    }
    reader.end();
    while (await read());
    expect(seen.at(-1)).toEqual(statuses.at(-1));
    expect(statesOf(seen)).toEqual(statesOf(statuses));
    if (isStalled) expect(seen.length).toBeLessThanOrEqual(statesOf(statuses).length + 1);
  });
  await fc.assert(property, { numRuns: 300 });
});
