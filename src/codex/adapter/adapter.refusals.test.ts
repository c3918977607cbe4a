import { expect, test } from 'vitest';
import { adapterOn, runTurn } from '../../../test/support/adapter.js';
import { startModel } from '../../../test/support/harness.js';
import { refuse, say, think } from '../../testing/index.js';

test('a refusal fails its turn in one request, and an empty response does not', async () => {
  const replies = [refuse('No.'), [say('Hm.', { phase: 'commentary' }), refuse('No.')], '', undefined, think('Hm.')];
  const model = await startModel(replies, { retries: 5 });
  const adapter = adapterOn(model.codex);
  const ends = [];
  for (const _ of replies) ends.push((await runTurn(adapter)).at(-1));
  expect(ends.map(({ type, error }) => error?.code ?? type)).toEqual([
    'provider_refused',
    'provider_refused',
    'completed',
    'completed',
    'completed',
  ]);
  expect(model.requests).toHaveLength(replies.length);
});

test('reasoning summaries are asked for by default', async () => {
  const model = await startModel([[think('Hm.'), 'Done.']]);
  expect(await runTurn(adapterOn(model.codex))).toContainEqual({ type: 'reasoning', text: 'Hm.' });
  expect(model.requests[0].body.reasoning.summary).toBe('auto');
});
