import { expect, test } from 'vitest';
import { keyConflict } from '../../src/domain/keys.js';
import { Steps } from '../../src/runtime/journal/steps.js';

function stepsWith(conflicts: number) {
  let left = conflicts;
  const write = async () => {
    left -= 1;
    if (left >= 0) throw keyConflict('key');
  };
  const ignore = () => {};
  const host = {
    afterSteps: ignore,
    prepareWrite: () => write,
    rewind: ignore,
    writeFailureChanged: ignore,
    broken: ignore,
  };
  const steps = new Steps({ now: () => 0, after: () => ignore }, host);
  return Promise.all(['one', 'two'].map((name) => steps.add(() => name, { failFast: true })));
}

test('messages that share a write are stored, though their keys are taken one after the other', async () => {
  expect(await stepsWith(2)).toEqual(['one', 'two']);
});

test('a conflict that no repeat mends ends the steps', async () => {
  await expect(stepsWith(Number.POSITIVE_INFINITY)).rejects.toMatchObject({ code: 'key_conflict' });
});
