import { expect, test } from 'vitest';
import { CommandPrompts } from './command-prompts.js';

test('in an editor with no forms, a prompt that a message leaves open is told again', async () => {
  const session = 'ab'.repeat(12);
  const said = [];
  const prompts = new CommandPrompts({ session }, {}, (text) => said.push(text));
  const calls = [{ callId: `${session}/1`, terminal: { prompt: 'Apply?' } }];
  prompts.review(calls, false);
  expect(await prompts.takePrompt('What does it apply?')).toBe(false);
  prompts.review(calls, true);
  expect(prompts.awaitsPrompt).toBe(false);
  prompts.review(calls, false);
  expect([prompts.awaitsPrompt, said.length]).toEqual([true, 2]);
});
