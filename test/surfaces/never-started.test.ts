import { stripVTControlCharacters } from 'node:util';
import { describe, expect, test } from 'vitest';
import { callProgress } from '../../src/acp/tool-call.js';
import { toolPartOf } from '../../src/ai-sdk/parts.js';
import { writeCallEnd } from '../../src/boxes/call-end.js';
import { writeToolBox } from '../../src/boxes/tool-boxes.js';
import { Log } from '../../src/cli/chat/display/log.js';
import { ConversationView } from '../../src/view/index.js';

const callId = `${'ab'.repeat(12)}/1`;
const text = 'Nothing ran.';

describe.each([
  ['stopped', 'Stopped before it started'],
  ['cancelled', 'Cancelled before it started'],
])('a call that is %s after a minute of waiting for approval', (ending, label) => {
  const metadata = writeCallEnd({ ending, neverStarted: true, endedAt: 60_000 });
  const made = writeToolBox({ kind: 'call', callId, name: 'deploy', arguments: '{}' });
  const ended = writeToolBox({ kind: 'result', callId, callBoxId: 1, status: 'error', text, metadata });
  const view = new ConversationView();
  const changes = [
    { type: 'box', box: { id: 1, ...made }, time: { from: 0, to: 0 } },
    { type: 'approval', callId, name: 'deploy', arguments: '{}' },
    { type: 'box', box: { id: 2, ...ended }, time: { from: 60_000, to: 60_000 } },
  ].flatMap((event) => view.apply(event));
  const call = view.calls.get(callId);

  test('never started in the chat, and has no length', () => {
    const log = new Log();
    for (const change of changes) log.show(change);
    expect(log.render(80).map(stripVTControlCharacters)).toContain(`✗ deploy #1 ${label.toLowerCase()}`);
  });

  test('never started in an editor', () => {
    const { content, rawOutput } = callProgress(call, undefined);
    expect(content[0].content.text).toBe(`**${label}**`);
    expect(rawOutput).toMatchObject({ ending, neverStarted: true });
  });

  test('is an error in useChat, which says so', () => {
    expect(toolPartOf(call)).toMatchObject({ state: 'output-error', errorText: label });
  });

  test('shows what the model is told on no surface', () => {
    const log = new Log();
    for (const change of changes) log.show(change);
    expect(JSON.stringify([log.render(80), callProgress(call, undefined), toolPartOf(call)])).not.toContain(text);
  });
});
