import { expect, test } from 'vitest';
import { BREAKAGES } from './breakages.js';
import { runSimulation } from './command.js';

test('every promise holds over a fixed set of seeds, and with a crash at every write', async () => {
  const report = JSON.parse(await runSimulation('--seeds 200 --sweeps 2'));
  expect(report.violation).toBeUndefined();
  expect(report.runs).toBeGreaterThan(report.seeds);
}, 240_000);

test.each(Object.entries(BREAKAGES))('%s is caught, and its seed replays the fault', async (name, { rule }) => {
  const { violation } = JSON.parse(await runSimulation(`--seeds 100 --break ${name}`));
  expect(violation).toMatchObject({ rule });
  expect(await runSimulation(violation.replay.split('main.js ')[1])).toContain(`Broken (${rule}).`);
});

test('a seed takes the same steps every time', async () => {
  const [first, second] = await Promise.all([runSimulation('--seed 7'), runSimulation('--seed 7')]);
  expect(first).toContain('Tool Result');
  expect(second).toBe(first);
});
