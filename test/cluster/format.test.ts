import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { eventOf, heldTool, openOn, resultsOf, startModel } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';

// The fixture is a database of format 1 whose server and worker were killed. Every release must open this very dump.
const fixture = (name) => readFileSync(new URL(`../fixtures/postgres-v1/${name}`, import.meta.url), 'utf8');

describe.skipIf(noPostgres)('a PostgreSQL database of format 1', () => {
  const server = usePostgres();

  test('opens whole, and its posted commands, remote calls and approvals go on', async () => {
    const url = await server.database();
    await server.sql(url, fixture('dump.sql'));
    const guarded = heldTool('guarded', { approval: true });
    guarded.finish('allowed');
    const model = await startModel(({ message }) => message ?? 'Continued.');
    const runtime = await openOn(model, { store: postgres(url), tools: [guarded.tool] });
    for (const [id, boxes] of Object.entries(JSON.parse(fixture('boxes.json')))) {
      expect(await runtime.read(id)).toEqual(boxes);
    }
    expect((await runtime.resumeAll()).sort()).toEqual(['finished', 'lost', 'quiet', 'undecided']);

    const undecided = await runtime.conversation('undecided');
    await undecided.decide((await eventOf(undecided, ({ type }) => type === 'approval')).callId, true);
    const expected = { finished: 'built', lost: expect.stringContaining('outcome is unknown'), undecided: 'allowed' };
    for (const [id, text] of Object.entries(expected)) {
      await (await runtime.conversation(id)).settled();
      expect(resultsOf(await runtime.read(id))).toMatchObject([{ text }]);
    }
    const quiet = await runtime.conversation('quiet');
    expect(await quiet.ask('Posted.', { key: 'posted' })).toBe('Posted.');
    expect((await quiet.boxes()).filter(({ contents }) => contents === 'Posted.')).toHaveLength(2);
  });
});
