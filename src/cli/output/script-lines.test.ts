import { expect, onTestFinished, test, vi } from 'vitest';
import { scriptEvents } from '../../../test/support/script-events.js';
import { printerOf } from '../run/printer.js';
import { Transcript } from './transcript.js';

function captured(stream: NodeJS.WriteStream) {
  const chunks = [];
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(stream, 'write').mockImplementation((chunk) => chunks.push(chunk) > 0);
  return chunks;
}

test('a long script prints its code, its first calls, a late failure and diff, and its counts ever less often', () => {
  const chunks = captured(process.stderr);
  const now = vi.spyOn(Date, 'now');
  const script = scriptEvents('// \x1b[2J\nawait work();');
  const transcript = new Transcript();
  for (let id = 0; id < 200; id++) {
    now.mockReturnValue(id * 100);
    const changes = id === 190 ? [{ path: 'a.txt', kind: 'created', diff: '+new\n' }] : undefined;
    script.end(script.call('check', { id }), 'text', { ending: id === 180 ? 'failed' : 'done', changes });
    if (id === 199) script.finish();
    for (const event of script.take()) transcript.show(event);
  }
  const lines = chunks.join('').trimEnd().split('\n');
  expect(lines.slice(0, 4)).toEqual([
    '▶ script #1',
    '  │ // \\u{1b}[2J',
    '  │ await work();',
    '  ✓ check #2 id=0: text',
  ]);
  expect(lines.slice(13)).toEqual([
    '  … further calls of script #1 that succeed are only counted',
    ...[20, 60, 140].map((calls) => `  script #1: ${calls} calls: ${calls} done`),
    '  ✗ check #182 id=180 failed: text',
    '  ✓ check #192 id=190: text',
    '    Created new file a.txt (+1 -0)',
    '    +new',
    '✓ script #1 [200 calls: 199 done, 1 failed]: Returned.',
  ]);
});

test("a status in JSON lists only the first of a script's calls, and has the counts of all", () => {
  const chunks = captured(process.stdout);
  const script = scriptEvents('');
  for (let id = 0; id < 200; id++) script.call('check', { id }, { asks: id >= 150 });
  printerOf('id', { json: true })(script.take().at(-1));
  const { calls } = JSON.parse(chunks[0]).status;
  expect([calls.length, calls.filter(({ approval }) => approval).length, calls[0].script.calls]).toEqual([41, 20, 200]);
});
