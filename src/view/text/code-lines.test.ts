import { expect, test } from 'vitest';
import { callId, scriptEvents } from '../../../test/support/script-events.js';
import { fieldsOf } from '../../../web/calls/arguments.js';
import { callProgress } from '../../acp/tool-call.js';
import { wholeArguments } from '../../cli/output/call-text.js';
import { codeExcerpt } from '../../cli/output/script-text.js';
import { ConversationView } from '../index.js';
import { breakCodeLines } from './code-lines.js';

test.each(['d', '2028', '2029'])('code after U+%s is not shown as a part of a comment', (hex) => {
  const view = new ConversationView();
  const code = `// check${String.fromCodePoint(Number.parseInt(hex, 16))}pay();`;
  for (const event of scriptEvents(code).take()) view.apply(event);
  const call = view.calls.get(callId(1));
  const shown = `// check\\u{${hex}}\npay();`;
  expect(codeExcerpt(call).code).toBe(shown);
  expect(callProgress(call, undefined).content[0].content.text).toContain(shown);
  expect(fieldsOf(call.arguments, breakCodeLines)[0].value).toMatch(/\npay\(\);$/);
  expect(wholeArguments(call.arguments, breakCodeLines)).toMatch(/\n +pay\(\);$/);
});

test('CRLF stays one line break', () => {
  expect(breakCodeLines('a\r\nb')).toBe('a\r\nb');
});
