import { expect, test } from 'vitest';
import { openOn, startModel } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';

test('a command that changes nothing rejects, though its owner has not yet seen the delete', async () => {
  const model = await startModel(takeOrders);
  const [owner, other] = [await openOn(model), await openOn(model)];
  const chat = await owner.conversation('chat');
  await other.delete('chat');

  await expect(chat.retry()).rejects.toMatchObject({ code: 'not_found' });
});
