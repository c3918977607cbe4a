import { expect, test } from 'vitest';
import { newBox } from '../../src/boxes/box.js';
import { withMessageId } from '../../src/boxes/message.js';
import { Answer } from '../../src/runtime/api/answer.js';
import { named, timed } from '../support/stores.js';

test('a delete between two reads does not give a stopped message the reply to a later one', async () => {
  const boxes = [
    withMessageId(newBox('User Message', 'Stopped.'), 'stopped'),
    withMessageId(newBox('User Message', 'Answered.'), 'answered'),
    newBox('Agent Response', 'The answer.'),
  ].map((box, index) => timed(index + 1, box));
  const store = { read: async () => boxes, readExchanges: async () => [], exists: async () => false };
  const snapshot = { boxCount: 3, control: { lastExchange: { after: 1, through: 3, stopped: false } } };

  const answer = new Answer(store, named('chat'), 'stopped', 0, 'first');
  await expect(answer.wait(async () => snapshot)).rejects.toMatchObject({ code: 'not_found' });
});

test.each([
  [false, 'not_found'],
  [true, 'store_damaged'],
])('an ask whose boxes have gone is not left to read again and again (exists: %s)', async (exists, code) => {
  const store = { read: async () => [], exists: async () => exists };
  const answer = new Answer(store, named('chat'), 'asked', 0, 'first');
  await expect(answer.wait(async () => ({ boxCount: 1, control: {} }))).rejects.toMatchObject({ code });
});
