import { describe, expect, test } from 'vitest';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { deployUnderLoad } from '../support/rolling-deploys.js';

async function expectNothingLost(database?: string) {
  const tally = await deployUnderLoad({ database, conversations: 2, rounds: 1, longestCallMs: 3000 });
  expect(tally).toMatchObject({ done: 8, runs: 8, unknown: 0 });
  expect(tally.replaced).toBeGreaterThan(0);
}

test('a rolling deploy on SQLite leaves no outcome unknown', () => expectNothingLost());

describe.skipIf(noPostgres)('with PostgreSQL and workers', () => {
  const server = usePostgres();

  test('a rolling deploy leaves no outcome unknown', async () => expectNothingLost(await server.database()));
});
