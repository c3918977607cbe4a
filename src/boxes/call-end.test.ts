import { expect, test } from 'vitest';
import { readCallEnd, writeCallEnd } from './call-end.js';

const read = (contents) => readCallEnd({ status: 'error', text: '', metadata: { ...writeCallEnd({}), contents } });

test('of metadata that an import has damaged, only what is sound is read', () => {
  expect(['null', '{', '{"ending":"other"}'].map(read)).toEqual(Array(3).fill({ ending: 'failed' }));
  const mixed =
    '{"ending":"denied","decision":{"approved":false,"by":{}},"child":7,"neverStarted":1,"startedAt":"x","endedAt":5}';
  expect(read(mixed)).toEqual({ ending: 'denied', decision: { approved: false }, endedAt: 5 });
});
