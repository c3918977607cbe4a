import { expect, test } from 'vitest';
import { startModel } from '../support/harness.js';
import { usePostgres } from '../support/postgres.js';
import { runJob, TIME_LIMIT_MS } from './support.js';

const server = usePostgres();

test.for(['SQLite', 'PostgreSQL'])(
  'on %s, a history larger than the heap is imported and forked, and opening it is refused',
  { timeout: TIME_LIMIT_MS },
  async (store) => {
    const options = store === 'SQLite' ? {} : { url: await server.database() };
    const outcome = await runJob(
      await startModel(['Here.']),
      'importHuge',
      { rounds: 4000, resultChars: 40_000 },
      options,
    );
    expect(outcome).toEqual({ boxCount: 12_000, opened: 'limit_exceeded', neighbour: 'Here.' });
  },
);

test('an endless line is refused', async () => {
  expect(await runJob(await startModel([]), 'importEndlessLine')).toBe('limit_exceeded');
});
