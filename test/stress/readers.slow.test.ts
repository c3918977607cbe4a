import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { startModel } from '../support/harness.js';
import { SMALL_HEAP, TIME_LIMIT_MS } from './support.js';

test('a reader that stalls while 600 of 2,500 calls end holds only its first status', {
  timeout: TIME_LIMIT_MS,
}, async () => {
  const list = calls(Array(2500).fill(call('job')), { wait: 'all' });
  const { codex, data } = await startModel(({ message }) => (message ? list : 'Noted.'));
  const input = JSON.stringify({ codex, data, calls: 2500, ending: 600 });
  const { stdout } = await promisify(execFile)(process.execPath, [`${import.meta.dirname}/stalled-reader.js`, input], {
    env: { ...process.env, ...SMALL_HEAP },
  });
  expect(JSON.parse(stdout)).toEqual([1, 1]);
});
