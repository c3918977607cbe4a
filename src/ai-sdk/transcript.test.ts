import { expect, test } from 'vitest';
import { newBox, USER_MESSAGE } from '../boxes/box.js';
import { withMessageId } from '../boxes/message.js';
import { OpenStreams } from './open-streams.js';
import { Transcript } from './transcript.js';

test('after a reload, a queued message is not mistaken for a later one with the same text', () => {
  const yes = (id) => withMessageId(newBox(USER_MESSAGE, 'yes'), id);
  const transcript = new Transcript(new OpenStreams(() => {}));
  transcript.apply({ type: 'queued', box: yes('withdrawn'), at: 0 });
  transcript.apply({ type: 'queued', box: yes('kept'), at: 0 });
  transcript.apply({ type: 'status', status: { state: 'running', calls: [], queued: ['yes', 'yes'] } });
  transcript.apply({ type: 'withdrawn', messageId: 'withdrawn' });
  transcript.apply({ type: 'box', box: { ...yes('kept'), id: 1 }, time: { from: 0, to: 0 } });
  expect(transcript.current.id).toBe('reply-queued-0-1');
});

test('of two queued messages with one text, the one that was withdrawn between two streams goes', () => {
  const transcript = new Transcript(new OpenStreams(() => {}));
  const status = (queued) => ({ type: 'status', status: { state: 'running', calls: [], queued } });
  transcript.apply(status([]));
  for (const id of ['withdrawn', 'kept']) transcript.expect(id, 'yes', id);
  transcript.resume();
  transcript.apply({ type: 'queued', box: withMessageId(newBox(USER_MESSAGE, 'yes'), 'kept'), at: 0 });
  transcript.apply(status(['yes']));
  expect(transcript.messages().flatMap(({ id, role }) => (role === 'user' ? id : []))).toEqual(['kept']);
});
