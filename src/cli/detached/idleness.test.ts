import { expect, test } from 'vitest';
import { notFound } from '../../store/store.js';
import { isIdle } from './idleness.js';

test('a conversation whose sub-agent is about to be made is at work', async () => {
  const parent = { boxCount: 3, status: { state: 'waiting', calls: [{ deferred: { child: 'child' } }] } };
  const describe = async (id) => (id === 'parent' ? parent : Promise.reject(notFound(id)));
  expect(await isIdle({ describe }, 'parent', { deadlines: true })).toBe(false);
});
