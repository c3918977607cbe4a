import fc from 'fast-check';
import { expect, test } from 'vitest';
import { callChanges, leastOf, withCallReplaced } from './call-lists.js';

test('the changes between two lists, in any order, name exactly the records that differ', () => {
  const records = ['a', 'b', 'c', 'd', 'e'].map((callId) => [{ callId }, { callId, saved: '1' }]);
  const List = fc
    .tuple(fc.shuffledSubarray(records), fc.array(fc.nat(1), { minLength: 5 }))
    .map(([chosen, versions]) => chosen.map((pair, at) => pair[versions[at]]));
  fc.assert(
    fc.property(List, List, (before, after) => {
      const expected = records
        .map((pair) => ({
          before: before.find((call) => pair.includes(call)),
          after: after.find((call) => pair.includes(call)),
        }))
        .filter((change) => change.before !== change.after);
      const idOf = (change) => (change.before ?? change.after).callId;
      expect(callChanges(before, after).sort((a, b) => idOf(a).localeCompare(idOf(b)))).toEqual(expected);
    }),
  );
});

test('the least value of a list stays right through edits, whichever lists were asked about', () => {
  const earliest = leastOf(({ dueAt }) => dueAt);
  const Call = fc.record({ dueAt: fc.option(fc.nat(3), { nil: undefined }) });
  const Edit = fc.record({ at: fc.nat(), call: fc.option(Call, { nil: undefined }), isAsked: fc.boolean() });
  fc.assert(
    fc.property(fc.array(Call), fc.array(Edit), (first, edits) => {
      let calls = first;
      for (const { at, call, isAsked } of edits) {
        if (isAsked) expect(earliest(calls)).toBe(Math.min(...calls.map(({ dueAt = Infinity }) => dueAt)));
        if (calls.length > 0) calls = withCallReplaced(calls, at % calls.length, call);
      }
    }),
    { numRuns: 500 },
  );
});
