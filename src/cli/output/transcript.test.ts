import { expect, onTestFinished, test, vi } from 'vitest';
import { newBox } from '../../boxes/box.js';
import { writeCallEnd } from '../../boxes/call-end.js';
import { writeToolBox } from '../../boxes/tool-boxes.js';
import { Transcript } from './transcript.js';

const callId = `${'ab'.repeat(12)}/1`;
const call = writeToolBox({ kind: 'call', callId, name: 'build', arguments: '{}' });
const result = writeToolBox({ kind: 'result', callId, callBoxId: 1, status: 'ok', text: 'built' });
const stored = (id, box) => ({ type: 'box', box: { id, ...box }, time: { from: 0, to: 0 } });
const status = (fields = {}) => ({ type: 'status', status: { state: 'running', calls: [], queued: [], ...fields } });
const delta = (text) => ({ type: 'delta', text });
const queued = { type: 'queued', box: result, at: 2000 };

/** What is printed, two seconds after the boxes' time. Text on stderr is in angle brackets. */
function printed(events) {
  const chunks = [];
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(Date, 'now').mockReturnValue(2000);
  vi.spyOn(process.stdout, 'write').mockImplementation((chunk) => chunks.push(chunk) > 0);
  vi.spyOn(process.stderr, 'write').mockImplementation((chunk) => chunks.push(`<${chunk.trimEnd()}>`) > 0);
  const transcript = new Transcript('Use --retry.');
  for (const event of events) transcript.show(event);
  return chunks.join('');
}

test('a queued result is printed at once, and not again when it enters history', () => {
  const events = [stored(1, call), status({ state: 'waiting' }), queued];
  expect(printed(events)).toBe('<▶ build #1 {}><✓ build #1 (2.0 s): built>');
  expect(printed([...events, stored(2, result)])).toBe(printed(events));
});

test('a queued result waits for the end of a reply, and for the status that names its call', () => {
  const named = status({ calls: [{ callId, name: 'build', calledAt: 0 }] });
  const reply = stored(1, newBox('Agent Response', 'Soon.'));
  expect(printed([named, delta('So'), queued, delta('on'), reply])).toBe('Soon.\n<✓ build #1 (2.0 s): built>');
  const progress = writeToolBox({ kind: 'message', callId, callBoxId: 1, index: 1, message: 'linking' });
  expect(printed([{ type: 'queued', box: progress }, named])).toBe('<  build #1: linking>');
});

test('a wait for the next try is told once, with its reason, its length and how to end it', () => {
  const waiting = status({ retry: { code: 'rate_limit', message: 'Slow down.', at: 62_000 } });
  expect(printed([waiting, waiting])).toBe(
    '<! Slow down.\n  The turn failed (rate_limit). Trying again in 1m 0s.><  Use --retry.>',
  );
});

test.each([
  [{ ending: 'failed', startedAt: 0, endedAt: 500 }, 'failed (0.5 s): Cancelled.'],
  [{ ending: 'denied', decision: { approved: false, by: 'ana' }, endedAt: 500 }, 'denied by ana'],
  [{ ending: 'timed_out', decision: { approved: true, by: 'ana' } }, 'timed out, approved by ana'],
  [{ ending: 'stopped', neverStarted: true, endedAt: 500 }, 'stopped before it started'],
  [{ ending: 'unknown' }, 'outcome unknown: It may have run in full, in part or not at all.'],
  [{ ending: 'stopped', output: '40%' }, 'stopped: 40%'],
  [{ ending: 'timed_out', fromTool: true }, 'timed out: Cancelled.'],
])('the ending %j is printed from the data, whatever the text says', (end, words) => {
  const parts = { kind: 'result', callId, callBoxId: 1, status: 'error', text: 'Cancelled.' };
  const ended = writeToolBox({ ...parts, metadata: writeCallEnd(end) });
  expect(printed([stored(1, call), stored(2, ended)])).toBe(`<▶ build #1 {}><✗ build #1 ${words}>`);
});

test('a web search is printed with the tools', () => {
  expect(printed([stored(1, newBox('Web Search', 'node 24\nrelease'))])).toBe('<· web search: node 24 release>');
});

test('the changes of a result are printed as a diff, even if the call failed', () => {
  const changes = [{ path: 'a.txt', kind: 'edited', diff: '@@ -1 +1 @@\n-old\n+new\n' }];
  const parts = { kind: 'result', callId, callBoxId: 1, status: 'error', text: 'Half done.' };
  const ended = writeToolBox({ ...parts, metadata: writeCallEnd({ ending: 'failed', changes }) });
  expect(printed([stored(1, call), stored(2, ended)])).toContain(
    'Half done.><  Edited a.txt (+1 -1)\n  @@ -1 +1 @@\n  -old\n  +new>',
  );
});
