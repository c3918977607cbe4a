import { execFile } from 'node:child_process';
import { expect, test } from 'vitest';
import { BREAKAGES } from './breakages.js';
import { ROOT } from './product.js';

/** In a process of its own, on the build, exactly as a failure is replayed. */
function simulate(args: string) {
  return new Promise<string>((resolve, reject) => {
    execFile(process.execPath, args.split(' '), { cwd: ROOT }, (error, stdout) =>
      stdout ? resolve(stdout) : reject(error),
    );
  });
}

const MAIN = 'test/simulation/main.js';

test('every promise holds over a fixed set of seeds, and with a crash at every write', async () => {
  const report = JSON.parse(await simulate(`${MAIN} --seeds 300 --sweeps 3`));
  expect(report.violation).toBeUndefined();
  expect(report.runs).toBeGreaterThan(report.seeds);
}, 240_000);

test.each(Object.entries(BREAKAGES))('%s is caught, and its seed replays the fault', async (name, { rule }) => {
  const { violation } = JSON.parse(await simulate(`${MAIN} --seeds 100 --break ${name}`));
  expect(violation).toMatchObject({ rule });
  expect(await simulate(violation.replay.replace('node ', ''))).toContain(`Broken (${rule}).`);
});

test('a seed takes the same steps every time', async () => {
  const [first, second] = await Promise.all([simulate(`${MAIN} --seed 7`), simulate(`${MAIN} --seed 7`)]);
  expect(first).toContain('Tool Result');
  expect(second).toBe(first);
});
