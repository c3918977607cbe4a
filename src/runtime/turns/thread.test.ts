import { expect, test } from 'vitest';
import { ModelThread } from './thread.js';

test('the model is told only of a request for approval that is stored, and still open', () => {
  const [asking, checking] = [{ kind: 'awaitingApproval' }, { kind: 'checking' }];
  const stored = { old: asking, new: checking, decided: asking };
  const journal = {
    calls: [
      { callId: 'old', phase: asking },
      { callId: 'new', phase: asking },
      { callId: 'decided', phase: { kind: 'queued' } },
    ],
    storedCall: (callId) => ({ callId, phase: stored[callId] }),
  };
  const untold = new ModelThread({ instructions: '' }).untoldApprovals(journal);
  expect(untold.map(({ callId }) => callId)).toEqual(['old']);
});
