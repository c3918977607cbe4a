import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyStatusChange, inListOrder, statusChange } from './status-change.js';

const few = fc.constantFrom('a', 'b');
const optional = (fields) => fc.record(fields, { requiredKeys: [] });
const changing = optional({
  approval: fc.record({ arguments: few }),
  terminal: optional({ prompt: few }),
  deferred: optional({ dueAt: fc.nat(1), child: few }),
});

/** Calls 1 to 4 are the conversation's own, and the others are its children's. */
const callOf = ([sequence, fields]) => ({
  callId: `${(sequence > 4 ? 'cd' : 'ab').repeat(12)}/${sequence}`,
  name: 'build',
  boxId: 1 + (sequence % 4),
  calledAt: sequence,
  ...(sequence > 4 && { conversationId: 'child' }),
  ...fields,
});

const statuses = fc.record(
  {
    state: fc.constantFrom('running', 'waiting', 'stalled'),
    stall: fc.record({ message: few }),
    usage: fc.record({ inputTokens: fc.nat(2) }),
    queued: fc.array(few, { maxLength: 4 }),
    calls: fc
      .uniqueArray(fc.tuple(fc.integer({ min: 1, max: 12 }), changing), { selector: ([sequence]) => sequence })
      .map((calls) => calls.map(callOf).sort(inListOrder)),
  },
  { requiredKeys: ['state', 'usage', 'queued', 'calls'] },
);

const SEEDED = { seed: 12, numRuns: 500 };

test('the change between two statuses, sent as JSON, turns the first into the second', () => {
  const property = fc.property(statuses, statuses, (a, b) => {
    const before = JSON.stringify(a);
    expect(applyStatusChange(a, JSON.parse(JSON.stringify(statusChange(a, b))))).toEqual(b);
    expect(JSON.stringify(a)).toBe(before);
  });
  fc.assert(property, SEEDED);
});

test('a change holds no call or message that stays as it was', () => {
  const property = fc.property(statuses, (status) => {
    const { calls, queued } = statusChange(status, structuredClone(status));
    expect([calls.changed, calls.ended, queued.added]).toEqual([[], [], []]);
  });
  fc.assert(property, SEEDED);
});
