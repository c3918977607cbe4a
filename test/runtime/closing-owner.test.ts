import { expect, test } from 'vitest';
import { openOn, startModel } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';

test('an owner that is closing takes its last command after one that was posted earlier', async () => {
  const model = await startModel(takeOrders);
  const [owner, other] = [await openOn(model), await openOn(model)];
  const here = await owner.conversation('chat');
  const there = await other.conversation('chat');

  await there.send('First.');
  await Promise.all([here.send('Second.'), here.close()]);
  await there.settled();

  const messages = (await there.boxes()).filter(({ type }) => type === 'User Message');
  expect(messages.map(({ contents }) => contents)).toEqual(['First.', 'Second.']);
});
