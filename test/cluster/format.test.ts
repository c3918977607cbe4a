import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { postgres, startWorker } from '../../src/postgres.js';
import { readAttachment } from '../../src/state/index.js';
import { timerTool } from '../../src/tools/standard/timer.js';
import { eventOf, heldTool, openOn, resultsOf, startModel } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';

// The release of format 1 wrote these databases, and their nodes ended without closing. Every release must open them.
const fixture = (name, folder = 'postgres-v1') =>
  readFileSync(new URL(`../fixtures/${folder}/${name}`, import.meta.url), 'utf8');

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
    expect((await runtime.resumeAll()).sort()).toEqual(['finished', 'lost', 'quiet']);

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

  test('keeps its pictures, and its timer, queued input and unstarted remote call go on', async () => {
    const url = await server.database();
    const waiting = (name) => fixture(name, 'postgres-v1-waiting');
    await server.sql(url, `${waiting('dump.sql')} DELETE FROM meanwhile.nodes`);
    const remote = heldTool('remote', { remote: true });
    remote.finish('built');
    const model = await startModel(() => 'Continued.');
    const runtime = await openOn(model, { store: postgres(url), tools: [remote.tool, timerTool] });
    for (const [id, boxes] of Object.entries(JSON.parse(waiting('boxes.json')))) {
      expect(await runtime.read(id)).toEqual(boxes);
    }
    const worker = await startWorker({ store: postgres(url), tools: [remote.tool] });
    onTestFinished(() => worker.close());
    await runtime.resumeAll();

    for (const id of ['unstarted', 'queued']) await (await runtime.conversation(id)).settled();
    expect(resultsOf(await runtime.read('unstarted'))).toMatchObject([{ status: 'ok', text: 'built' }]);
    expect((await runtime.read('queued')).flatMap((box) => readAttachment(box)?.name ?? [])).toEqual(['second.png']);
    expect(model.requests.flatMap(({ images }) => images)).toEqual([expect.stringContaining('data:image/png')]);

    // The timer was set for an hour after the dump was made, which may or may not have passed.
    const dueAt = 1_798_318_824_080 + 3_600_000;
    const timer = await runtime.conversation('timer');
    const { status } = await eventOf(timer, ({ status }) => status?.state === 'quiet' || status?.calls[0]?.deferred);
    if (status.state === 'quiet') expect(resultsOf(await timer.boxes())[0].text).toContain('Look again.');
    else expect(status.calls[0].deferred.dueAt).toBeCloseTo(dueAt, -4);
  });
});
