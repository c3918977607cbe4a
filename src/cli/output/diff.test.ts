import { expect, test } from 'vitest';
import { approvalRows, diffRows } from './diff.js';

const lines = (rows) => rows.map(({ mark, text }) => mark + text);

test.each([
  [{ kind: 'created', diff: '+a\n' }, ['Created new file f (+1 -0)', '+a']],
  [{ kind: 'replaced', diff: '--a\n+b\n' }, ['Replaced f (+1 -1)', '--a', '+b']],
  [{ kind: 'edited', movedFrom: 'e' }, ['Moved e to f']],
  [{ kind: 'replaced', movedFrom: 'e' }, ['Moved e to f, in place of the file that was there']],
  [{ kind: 'deleted', incomplete: 'binary' }, ['Deleted f', 'The file is not text, so it has no diff.']],
  [
    { kind: 'edited', diff: '+a\n', incomplete: 'cut' },
    ['Edited f', '+a', 'The rest of this diff is too long to keep.'],
  ],
  [{ kind: 'edited', path: 'f\n+g', diff: '+\x1b\u200b\n' }, ['Edited f\\u{a}+g (+1 -0)', '+\\u{1b}\\u{200b}']],
])('the change %j is told as it is', (change, expected) => {
  expect(lines(diffRows([{ path: 'f', diff: '', ...change }]))).toEqual(expected);
});

test("an approval leaves out the arguments only if a file tool's diff says all that they do", () => {
  const change = { path: 'f', kind: 'created', diff: '+a\n' };
  const shown = (name, preview) => lines(approvalRows(name, { arguments: '{"to":"f"}', preview }));
  expect(shown('write_file', { changes: [change] })).toEqual(['Creates new file f (+1 -0)', '+a']);
  expect(shown('deploy', { changes: [change] })).toEqual(['to: f', 'Creates new file f (+1 -0)', '+a']);
  expect(shown('write_file', { changes: [{ ...change, incomplete: 'cut' }] })[0]).toBe('to: f');
  expect(shown('write_file', { text: 'No such folder.' })).toEqual(['to: f', 'No such folder.']);
});
