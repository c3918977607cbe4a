import { expect, test } from 'vitest';
import { readCallEnd } from '../../src/state/index.js';
import { deferred, heldTool, resultsOf, setUp } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';

// The tool's start and the stop share a write for only some of these delays.
test.each([16, 32, 48])('a call that is stopped %i microtasks after its check says whether it ran', async (ticks) => {
  const [checking, checked] = [deferred(), deferred<boolean>()];
  const approval = () => {
    checking.resolve();
    return checked.promise;
  };
  const work = heldTool('work', { approval });
  const { chat } = await setUp(takeOrders, { tools: [work.tool] });
  await chat.send('Run work');
  await checking.promise;

  checked.resolve(false);
  for (let tick = 0; tick < ticks; tick += 1) await undefined;
  await chat.stop();
  work.finish('done');

  const end = readCallEnd(resultsOf(await chat.boxes())[0]);
  expect(end.neverStarted === true).toBe(work.runs.length === 0);
  expect(end.startedAt === undefined).toBe(work.runs.length === 0);
});
