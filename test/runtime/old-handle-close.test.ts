import { expect, test } from 'vitest';
import { heldTool, openOn, startModel } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';

test('closing the handle of a deleted conversation leaves its successor at work', async () => {
  const model = await startModel(takeOrders);
  const work = heldTool('work');
  const [runtime, other] = [await openOn(model, { tools: [work.tool] }), await openOn(model)];
  const old = await runtime.conversation('chat', { resume: false });
  await other.delete('chat');
  const chat = await runtime.conversation('chat', { resume: false });

  // The successor is still being loaded when the old handle is closed.
  await Promise.all([chat.send('Run work'), old.close()]);

  expect((await work.started).signal.aborted).toBe(false);
  work.finish('done');
});
