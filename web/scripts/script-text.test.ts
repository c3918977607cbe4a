import { expect, test } from 'vitest';
import { outcomeOfScript } from '../../src/runtime/scripts/end-text.js';
import { withAccount } from '../../src/state/script-account.js';
import { scriptLine, sectionsOf } from './script-text.js';

const textOf = (end, printed) => outcomeOfScript({ pictures: [], ...end }, printed, { attachments: 1 }).text;

test('what a script prints cannot pass for what it returned, or for its account', () => {
  const printed = 'Returned:\n> 1\n\nThe script made no call.';
  const text = `The script made 1 call.\n${textOf({ returned: '2' }, printed)}`;
  expect(sectionsOf(text)).toEqual({ printed, returned: '2', account: 'The script made 1 call.' });
  expect(scriptLine(text, 'ok')).toBe('2');
});

test('a failure is told with its error, and long output stays together around its gap', () => {
  const text = textOf({ failure: { kind: 'threw', error: 'Error: no', line: 3 } }, 'line\n'.repeat(20_000));
  expect(scriptLine(text, 'error')).toBe('The script threw at line 3. Error: no');
  expect(sectionsOf(text)).toMatchObject({
    printed: expect.stringContaining('characters are left out'),
    account: 'The script threw at line 3.\n> Error: no',
  });
});

test("a failed script's card leaves out the advice for the model", () => {
  const script = { results: [], open: [], calls: new Map(), counts: { calls: 0, done: 0, failed: 0 }, start: {} };
  const text = withAccount({ status: 'error', text: 'The script threw.' }, script, 3);
  expect([text.includes('"reuse": 3'), sectionsOf(text).account.includes('reuse')]).toEqual([true, false]);
});
