import { expect, test } from 'vitest';
import { newControl } from '../../store/control.js';
import { systemClock } from '../shared/clock.js';
import { Journal } from './journal.js';

test('a closed journal stores what was waiting, and then never writes again', async () => {
  const titles = [];
  const lease = {
    description: { session: 'ab'.repeat(12), control: newControl(), inbox: [], boxCount: 0 },
    commit: async ({ control }) => void titles.push(control.title),
  };
  const journal = new Journal(lease, [], systemClock, { committed() {}, broken() {} });
  const reason = new Error('Closed.');
  journal.control.title = 'before';
  await journal.close(reason);

  journal.control.title = 'after';
  await expect(journal.step(() => {})).rejects.toBe(reason);
  expect(titles).toEqual(['before']);
});
