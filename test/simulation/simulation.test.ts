import { expect, test } from 'vitest';
import { runSimulation } from './command.js';
import { load } from './load.js';
import { PLANTED_BUGS } from './planted-bugs.js';

const { explore, simulate } = load('explore.ts');

test.each(Object.entries(PLANTED_BUGS))('%s is caught, and its seed repeats the fault', async (bug, { rule }) => {
  const { violation, seeds: seed } = await explore({ seeds: 300, bug });
  expect(violation).toMatchObject({ rule });
  expect((await simulate({ seed, bug })).violation).toEqual({ rule, problem: violation.problem });
});

test('the command that a failure prints takes the same steps in a new process', async () => {
  const bug = 'completion-clears-owed';
  const { violation, seeds: seed } = await explore({ seeds: 300, bug });
  const printed = await runSimulation(violation.replay.split('main.js ')[1]);
  expect(printed).toContain((await simulate({ seed, bug, traced: true })).trace.join('\n'));
  expect(printed).toContain('Broken (owed).');
});

test('a seed takes the same steps every time', async () => {
  const steps = [];
  for (let seed = 1; seed <= 10; seed += 1) {
    const { trace } = await simulate({ seed, traced: true });
    expect((await simulate({ seed, traced: true })).trace).toEqual(trace);
    steps.push(...trace);
  }
  for (const step of ['Tool Result', 'node2 store: commit'])
    expect(
      steps.some((line) => line.includes(step)),
      step,
    ).toBe(true);
});

test('a rerun that starts in the write in which its script fails is called off', async () => {
  const { violation, trace } = await simulate({ seed: 2885, traced: true });
  expect(violation).toBeUndefined();
  expect(trace.join('\n')).toMatch(/Call ID: 5 .*its script ended/);
});

test('a close of a conversation that is deleted elsewhere does not pause the next one with its ID', async () => {
  const { violation, trace } = await simulate({ seed: 41_310, traced: true });
  expect(violation).toBeUndefined();
  expect(trace.join('\n')).toMatch(/node21 user: close a12.*store: create a28.*node21 store: release a28/s);
});

test('every promise holds over a fixed set of seeds, and with a crash at every write', async () => {
  const report = await explore({ seeds: 200, sweeps: 2 });
  expect(report.violation).toBeUndefined();
  expect(report.runs).toBeGreaterThan(report.seeds);
  for (const count of [
    'crashes',
    'refusals',
    'takeovers',
    'deletes',
    'drains',
    'thaws',
    'scripts',
    'reused',
    'inDoubt',
  ])
    expect(report[count], count).toBeGreaterThan(0);
}, 240_000);
