import { expect, test } from 'vitest';
import { callId, scriptEvents } from '../../test/support/script-events.js';
import { ConversationView } from '../view/index.js';
import { callProgress } from './tool-call.js';

test('an editor gets what a script printed with no terminal escapes', () => {
  const script = scriptEvents('');
  script.finish('\x1b[31mred\x1b[0m\t\x1b[2J \x07\u202eé');
  const view = new ConversationView();
  for (const event of script.take()) view.apply(event);
  const { content } = callProgress(view.calls.get(callId(1)), undefined);
  expect(content.at(-1).content.text).toBe('```\nred\t \\u{7}\\u{202e}é\n```');
});
