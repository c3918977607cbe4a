import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Draft } from './draft.js';
import { OpenStreams } from './open-streams.js';
import { isDiscarded } from './parts.js';

/** The parts that are left after each list of deltas has been given from its start. */
function partsAfter(attempts: string[][]) {
  const reply = { id: 'reply', role: 'assistant', parts: [] };
  const draft = new Draft('text', new OpenStreams(() => {}));
  for (const deltas of attempts) {
    draft.restart();
    for (const delta of deltas) draft.add(reply, delta);
  }
  draft.settle(reply);
  return reply.parts;
}

test('a draft that comes again after a reconnection stays one part', () => {
  expect(
    partsAfter([
      ['Go', 'od'],
      ['G', 'ood d', 'ay'],
    ]).map(({ text }) => text),
  ).toEqual(['Good day']);
});

test('what is not discarded is exactly the last attempt', () => {
  const delta = fc.string({ unit: fc.constantFrom('a', 'b'), maxLength: 3 });
  const property = fc.property(fc.array(fc.array(delta, { maxLength: 4 }), { minLength: 1 }), (attempts) => {
    const kept = partsAfter(attempts).filter((part) => !isDiscarded(part));
    expect(kept.map(({ text }) => text).join('')).toBe(attempts.at(-1).join(''));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
