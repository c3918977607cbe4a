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
