import { expect, test } from 'vitest';
import { newBox, numbered } from '../../boxes/box.js';
import { newControl } from '../../domain/control.js';
import { positionKey, readKeyedMessage } from '../../domain/keys.js';
import { MessageDigest } from '../../domain/message-digest.js';
import { Format2Conversation, Format2History } from './format-2.js';

const [tick, reply, silence] = [
  newBox('User Message', 'tick'),
  newBox('Agent Response', 'tock'),
  newBox('Agent Response', ''),
];

function historyOf(boxes, stoppedAt = 0) {
  const history = new Format2History(stoppedAt);
  for (const [index, box] of boxes.entries()) history.add(numbered(index + 1, box));
  return history;
}

test('of many keyed messages with the same text, each key finds its own', () => {
  const positions = Array.from({ length: 50 }, (_, index) => 2 * index);
  const digest = new MessageDigest(tick).finish();
  const old = new Map(
    positions.flatMap((at) => [
      [`k${at}`, digest],
      [positionKey(`k${at}`), `${at}`],
    ]),
  );
  const keys = historyOf(positions.flatMap(() => [tick, reply])).keys(old);
  expect(positions.map((at) => readKeyedMessage(keys.get(`k${at}`)).messageId)).toEqual(
    positions.map((at) => `${at + 1}`),
  );
});

test('an answer of no words ends its exchange too', () => {
  expect(historyOf([tick, silence, tick, reply, tick]).ends.map(({ through }) => through)).toEqual([2, 4]);
});

test('wherever the last stop was, no exchange ends twice', () => {
  const boxes = [tick, silence, tick, reply, tick, tick, reply];
  for (let stoppedAt = 1; stoppedAt <= boxes.length; stoppedAt += 1) {
    const { ends } = historyOf(boxes, stoppedAt);
    expect(ends.filter(({ through }) => through === stoppedAt)).toEqual([{ through: stoppedAt, stopped: true }]);
    expect(new Set(ends.map(({ through }) => through)).size).toBe(ends.length);
  }
});

test('a record that is damaged deep inside stays as it is', () => {
  const reportTo = { callId: 'c', afterBoxId: 0, approvalz: [] };
  const record = JSON.stringify({ ...newControl(), owed: false, stoppedAt: 0, reportTo });
  expect(new Format2Conversation({ record, calls: [], boxCount: 1 }).rows().record).toBe(record);
});
