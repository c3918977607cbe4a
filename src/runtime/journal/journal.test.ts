import { expect, test } from 'vitest';
import { newOverview } from '../../domain/overview.js';
import { systemClock } from '../clock.js';
import { Journal } from './journal.js';

test('a closed journal stores what was waiting, and then never writes again', async () => {
  const counts = [];
  const lease = {
    description: { session: 'ab'.repeat(12), ...newOverview(), inbox: [], boxCount: 0 },
    commit: async ({ overview }) => void counts.push(overview.control.requests),
  };
  const journal = new Journal(lease, [], systemClock, { outputOf() {}, committed() {}, broken() {} });
  const reason = new Error('Closed.');
  journal.record.requestMade();
  await journal.close(reason);

  journal.record.requestMade();
  await expect(journal.step(() => {})).rejects.toBe(reason);
  expect(counts).toEqual([1]);
});
