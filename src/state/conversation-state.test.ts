import { describe, expect, test } from 'vitest';
import { outline } from '../../test/support/harness.js';
import { writeAttachment } from '../boxes/attachment.js';
import { writeToolBox } from '../boxes/tool-boxes.js';
import * as exported from './index.js';
import { ConversationState, codec, RestartError, readToolBox } from './index.js';

const session = new Uint8Array(12).fill(0xab);
const callId = (sequence) => `${'ab'.repeat(12)}/${sequence}`;
const user = (text) => ({ kind: 'user', text });
const call = (name) => ({ kind: 'call', name, arguments: '{}' });
const said = (...texts) => ({ items: texts.map((text) => ({ kind: 'text', text })) });
const ok = { status: 'ok', text: 'done' };
const history = (state) => outline(state.boxes());
const ids = (values) => values.map((value) => value.box?.id ?? `header ${value.id}`);
const coded = (code) => expect.objectContaining({ code });

/** Box 1 is a User Message, and job 1 is answering it. */
function begun() {
  const state = new ConversationState(session);
  state.accept(user('Go.'));
  state.begin();
  return state;
}

/** Job 1 has gone on to make call 1, in box 3. */
function staged() {
  const state = begun();
  state.prepareStage(1, 'On it.', [call('a')]);
  return state;
}

/** Job 1 has read its own call and ended with box 4. The call is still open. */
function waiting() {
  const state = staged();
  state.commitMailboxFlush(state.prepareMailboxFlush(1));
  state.complete(1, said('Waiting.'));
  return state;
}

describe('input', () => {
  test('the standard types are exported', () => {
    const types = 'System Message,User Message,User Attachment,Agent Response,Agent Message,Agent Attachment';
    for (const type of `${types},Tool Call,Tool Message,Tool Attachment,Tool Result`.split(',')) {
      expect(exported).toHaveProperty(type.toUpperCase().replace(' ', '_'), type);
    }
  });

  test('a new state is empty and quiet, and has nothing to begin', () => {
    const state = new ConversationState(session);
    expect([state.boxes(), state.status(), state.begin()]).toEqual([[], { kind: 'quiet' }, undefined]);
  });

  test.each([
    [{ kind: 'system', text: 's' }, 'System Message: s'],
    [user('u'), 'User Message: u'],
    [{ kind: 'attachment' }, 'User Attachment: '],
    [{ kind: 'box', box: { type: 'Weather', contents: 'rain' } }, 'Weather: rain'],
    [{ kind: 'return', toolCallId: callId(1), result: ok }, 'Tool Result: ok done'],
  ])('accept appends %j and schedules an inference', (arrival, line) => {
    const state = waiting();
    state.accept(arrival);
    expect(history(state).slice(4)).toEqual([line]);
    expect(state.status()).toEqual({ kind: 'running' });
    expect(ids(state.begin().boxes)).toEqual([5, 'header 6']);
  });

  test.each([
    ['acceptToolReturn', 'k1.tool-result/v1', undefined],
    ['acceptToolReturnV2', 'k1.tool-result/v2', { type: 'timing', contents: 'secret' }],
  ])('%s writes %s and schedules an inference', (method, hiddenType, metadata) => {
    const state = waiting();
    state[method](callId(1), ok, metadata);
    expect(state.boxes()[4].hiddenType).toBe(hiddenType);
    expect(readToolBox(state.boxes()[4])).toEqual({ kind: 'result', callId: callId(1), callBoxId: 3, ...ok, metadata });
    expect(state.begin().boxes.map(codec.boxText).join()).not.toContain('secret');
  });

  test('tool messages are numbered within their call, wake nobody, and go along with the next inference', () => {
    const state = waiting();
    state.acceptToolMessage(callId(1), 'one');
    state.acceptToolMessage(callId(1), 'two');
    expect(state.boxes().slice(4).map(readToolBox)).toMatchObject([1, 2].map((index) => ({ callBoxId: 3, index })));
    expect([state.status(), state.begin()]).toEqual([{ kind: 'quiet' }, undefined]);
    state.accept(user('Well?'));
    expect(ids(state.begin().boxes)).toEqual([5, 6, 7, 'header 8']);
  });

  test('boxes are immutable, and unknown types pass through untouched', () => {
    const box = { type: 'Weather', contents: 'a\u2028\0\r\né😀\ud800', hiddenType: 'acme/v3', hiddenContents: '::' };
    const state = new ConversationState(session);
    state.accept({ kind: 'box', box });
    const recovered = ConversationState.recover(session, JSON.parse(JSON.stringify(state.boxes())), false);
    for (const [first] of [state.boxes(), recovered.boxes()]) {
      expect(first).toEqual({ id: 1, ...box });
      expect(Object.isFrozen(first)).toBe(true);
    }
  });
});

describe('begin', () => {
  test('ends its input with an Agent Response header, and stores no box', () => {
    const state = new ConversationState(session);
    state.accept(user('Go.'));
    expect(state.begin().boxes.map(codec.boxText)).toEqual([
      '[Box 1 | User Message]\nGo.',
      '[Box 2 | Agent Response]\n',
    ]);
    expect(history(state)).toEqual(['User Message: Go.']);
  });

  test('opens one round at a time', () => {
    const state = begun();
    state.accept(user('More.'));
    expect([state.status(), state.begin()]).toEqual([{ kind: 'running' }, undefined]);
  });

  test("submits a stage's Tool Calls, but none of the model's responses and messages", () => {
    const state = begun();
    state.prepareStage(1, 'Text.', [{ kind: 'message', message: 'Hi.' }, call('a')]);
    state.complete(1, said('Bye.'));
    expect(state.status()).toEqual({ kind: 'quiet' });
    state.accept(user('More.'));
    expect(ids(state.begin().boxes)).toEqual([4, 6, 'header 7']);
  });
});

describe('prepareStage', () => {
  test('appends an Agent Response, then messages and calls in order, and leaves the calls to the caller', () => {
    const state = begun();
    const prepared = state.prepareStage(1, 'Text.', [call('a'), { kind: 'message', message: 'Hi.' }, call('b')]);
    expect(history(state).slice(1)).toEqual([
      'Agent Response: Text.',
      'Tool Call: a {}',
      'Agent Message: Hi.',
      'Tool Call: b {}',
    ]);
    expect(prepared).toEqual([
      { toolCallId: callId(1), name: 'a', arguments: '{}', disposition: { kind: 'external' } },
      { toolCallId: callId(2), name: 'b', arguments: '{}', disposition: { kind: 'external' } },
    ]);
    expect(state.openCalls()).toEqual([callId(1), callId(2)]);
  });

  test('appends an Agent Response even for an empty stage, which may follow another with no flush', () => {
    const state = staged();
    expect(state.prepareStage(1, '', [])).toEqual([]);
    expect(history(state).slice(3)).toEqual(['Agent Response: ']);
  });

  test.each([
    ['the tool that it meant', 'call_ktool', 'build'],
    ['its native tool, if no other is known', 'shell', 'shell'],
  ])('keeps a malformed call as a Tool Call named after %s', (_what, nativeTool, name) => {
    const text = `{"name":"build","arguments":1,"pad":"${'x'.repeat(100_000)}"}`;
    const written = nativeTool === 'call_ktool' ? `{"calls":[${text}],"wait":"all"}` : text;
    const value = codec.toolCallBox({ name: nativeTool, arguments: written });
    const { kind, ...diagnostic } = value.calls?.[0] ?? value;
    const state = begun();
    const [{ toolCallId, disposition }] = state.prepareStage(1, '', [{ kind, ...diagnostic }]);
    expect(history(state)[2]).toBe(`Tool Call: ${name} ${text}`);
    expect(disposition.kind).toBe('immediateError');

    const { message, metadata } = disposition.error;
    for (const part of [...diagnostic.problems, text]) expect(message).toContain(part);
    expect(metadata.type).toBe('k1.malformed-native-call.v1');
    expect(JSON.parse(metadata.contents)).toEqual(diagnostic);
    state.acceptToolReturnV2(toolCallId, { status: 'error', text: message }, metadata);
    expect(ids(state.prepareMailboxFlush(1).values)).toEqual([3, 4, 'header 5']);
  });
});

describe('the mailbox', () => {
  test('holds input during a round, and a flush appends and returns it first in, first out', () => {
    const state = staged();
    state.acceptToolMessage(callId(1), 'half');
    state.accept(user('Hurry.'));
    state.acceptToolReturn(callId(1), ok);
    expect(state.boxes()).toHaveLength(3);
    const flushed = state.mailboxFlush(1);
    expect(outline(flushed)).toEqual(['Tool Message: half', 'User Message: Hurry.', 'Tool Result: ok done']);
    expect(state.boxes().slice(3)).toEqual(flushed);
    expect(state.mailboxFlush(1)).toEqual([]);
  });

  test('a plain flush makes no token, so its boxes are still to be submitted', () => {
    const state = staged();
    state.accept(user('Hurry.'));
    state.mailboxFlush(1);
    state.complete(1, said());
    expect(ids(state.begin().boxes)).toEqual([3, 4, 'header 6']);
  });

  test('a token holds the pending boxes and an unstored header, and can be asked for and checked again', () => {
    const state = staged();
    state.accept(user('Hurry.'));
    const token = state.prepareMailboxFlush(1);
    expect(ids(token.values)).toEqual([3, 4, 'header 5']);
    state.accept(user('Later.'));
    state.validateMailboxFlush(token);
    state.validateMailboxFlush(token);
    expect(state.prepareMailboxFlush(1)).toBe(token);
    expect(state.boxes()).toHaveLength(4);
  });

  test('there is no token if the model has only its own words to read', () => {
    const state = begun();
    state.prepareStage(1, 'Text.', [{ kind: 'message', message: 'Hi.' }]);
    expect(state.prepareMailboxFlush(1)).toBeUndefined();
  });

  test('a trigger in a committed flush is answered by the running generation', () => {
    const state = staged();
    state.acceptToolReturn(callId(1), ok);
    state.commitMailboxFlush(state.prepareMailboxFlush(1));
    state.complete(1, said('Done.'));
    expect([state.status(), state.unsubmitted()]).toEqual([{ kind: 'quiet' }, []]);
  });

  test('a commit consumes only its own boxes, and a later trigger schedules the next inference', () => {
    const state = staged();
    const token = state.prepareMailboxFlush(1);
    state.accept(user('Before the commit.'));
    state.mailboxFlush(1);
    state.commitMailboxFlush(token);
    state.accept(user('After it.'));
    state.complete(1, said());
    expect(ids(state.begin().boxes)).toEqual([4, 6, 'header 7']);
  });

  test('a token that is never committed consumes nothing, and dies with its round', () => {
    const state = staged();
    state.acceptToolReturn(callId(1), ok);
    const token = state.prepareMailboxFlush(1);
    state.complete(1, said());
    expect(ids(state.begin().boxes)).toEqual([3, 4, 'header 6']);
    expect(() => state.commitMailboxFlush(token)).toThrow(coded('invalid_state'));
  });

  test('a token is good for one commit, on the state that made it, and cannot be copied', () => {
    const state = staged();
    const token = state.prepareMailboxFlush(1);
    for (const other of [{ ...token }, staged().prepareMailboxFlush(1)]) {
      expect(() => state.validateMailboxFlush(other)).toThrow(coded('invalid_state'));
    }
    state.commitMailboxFlush(token);
    expect(() => state.commitMailboxFlush(token)).toThrow(coded('invalid_state'));
  });
});

describe('the end of a round', () => {
  test('complete stores the last text, and then the queued input, which alone is submitted next', () => {
    const state = begun();
    state.accept(user('One.'));
    state.accept(user('Two.'));
    state.complete(1, said('Hel', 'lo.'));
    expect(history(state).slice(1)).toEqual(['Agent Response: Hello.', 'User Message: One.', 'User Message: Two.']);
    expect(ids(state.begin().boxes)).toEqual([3, 4, 'header 5']);
  });

  test('a completion with no text still appends an Agent Response', () => {
    const state = begun();
    state.complete(1, said());
    expect(history(state).slice(1)).toEqual(['Agent Response: ']);
  });

  test('a stall keeps its message and takes input, but begins nothing', () => {
    const state = begun();
    state.accept(user('During.'));
    state.fail(1, 'Down.', true);
    state.accept(user('After.'));
    expect(history(state).slice(1)).toEqual(['User Message: During.', 'User Message: After.']);
    expect([state.status(), state.begin()]).toEqual([
      { kind: 'stalled', message: 'Down.', restartable: true },
      undefined,
    ]);
  });

  test('restart replays the whole history once, under a new job', () => {
    const state = waiting();
    state.accept(user('More.'));
    state.fail(state.begin().job, 'Down.', true);
    state.restart();
    const { job, boxes } = state.begin();
    expect([job, ids(boxes)]).toEqual([3, [1, 2, 3, 4, 5, 'header 6']]);
    state.complete(job, said('Back.'));
    state.accept(user('Good.'));
    expect(ids(state.begin().boxes)).toEqual([7, 'header 8']);
  });

  test('a failure after a wave appends an empty Agent Response, then the queued input, and stalls for good', () => {
    const state = staged();
    state.accept(user('During.'));
    state.fail(1, 'Down.', true);
    expect(history(state).slice(3)).toEqual(['Agent Response: ', 'User Message: During.']);
    expect(state.status()).toEqual({ kind: 'stalled', message: 'Down.', restartable: false });
    expect(() => state.restart()).toThrow(coded('not_restartable'));
  });

  test('a failure after launch cannot be restarted, even with no wave', () => {
    const state = begun();
    state.fail(1, 'Down.', false);
    expect(() => state.restart()).toThrow(RestartError);
  });

  test('the failure of a job that is not running is ignored', () => {
    const state = begun();
    state.fail(2, 'Stray.', true);
    expect(state.status()).toEqual({ kind: 'running' });
  });
});

describe('recover', () => {
  test('owes an inference only if it is forced', () => {
    const boxes = begun().boxes();
    expect(ConversationState.recover(session, boxes, false).begin()).toBeUndefined();
    expect(ids(ConversationState.recover(session, boxes, true).begin().boxes)).toEqual([1, 'header 2']);
  });

  test('replays the whole history once, and then submits only what is new', () => {
    const state = ConversationState.recover(session, waiting().boxes(), false);
    state.acceptToolReturn(callId(1), ok);
    const { job, boxes } = state.begin();
    expect(ids(boxes)).toEqual([1, 2, 3, 4, 5, 'header 6']);
    state.complete(job, said('Done.'));
    state.accept(user('Good.'));
    expect(ids(state.begin().boxes)).toEqual([7, 'header 8']);
  });

  test('refuses a history with a call of another session', () => {
    expect(() => ConversationState.recover(new Uint8Array(12), staged().boxes(), false)).toThrow('another session');
  });

  test('numbers new calls above the greatest that it finds', () => {
    const calls = [7, 2].map((n, index) => ({ id: 3 + index, ...writeToolBox({ ...call('a'), callId: callId(n) }) }));
    const state = ConversationState.recover(session, [...staged().boxes().slice(0, 2), ...calls], true);
    expect(state.prepareStage(state.begin().job, '', [call('b')])[0].toolCallId).toBe(callId(8));
  });

  test('replays a checkpoint, the calls open at it and every later box; the checkpoint wakes nobody', () => {
    const state = waiting();
    state.acceptCheckpoint({ summary: 'So far.', through: 3 });
    expect(state.status()).toEqual({ kind: 'quiet' });
    expect(ids(ConversationState.recover(session, state.boxes(), true).begin().boxes)).toEqual([5, 3, 4, 'header 6']);
  });
});

describe('a refused operation changes nothing', () => {
  /** Call 1 is open, call 2 has a queued result, and the thread has been sent neither. */
  function busy() {
    const state = staged();
    state.prepareStage(1, '', [call('b')]);
    state.acceptToolReturn(callId(2), ok);
    return state;
  }

  /** Goes on from `busy`, so that a change to anything private shows too. */
  function future(state) {
    const present = [state.status(), history(state), state.queued(), state.openCalls()];
    state.acceptToolMessage(callId(1), 'half');
    const flush = state.prepareMailboxFlush(1);
    const prepared = state.prepareStage(1, '', [call('c')]);
    state.complete(1, said());
    return [present, flush, prepared, state.begin(), state.boxes()];
  }

  const toolBox = writeToolBox({ ...call('a'), callId: callId(9) });
  test.each([
    ['an unknown arrival', 'invalid_argument', (s) => s.accept({ kind: 'telegram' })],
    ['a message that is not text', 'invalid_argument', (s) => s.accept(user(1))],
    ['a Tool Call from outside', 'invalid_argument', (s) => s.accept({ kind: 'box', box: toolBox })],
    ['a result of no call', 'not_found', (s) => s.acceptToolReturn(callId(9), ok)],
    ['a second result', 'invalid_state', (s) => s.acceptToolReturn(callId(2), ok)],
    ['an unknown status', 'invalid_argument', (s) => s.acceptToolReturn(callId(1), { status: 'fine', text: '' })],
    ['metadata that is not text', 'invalid_argument', (s) => s.acceptToolReturnV2(callId(1), ok, { type: 't' })],
    ['progress after the result', 'invalid_state', (s) => s.acceptToolMessage(callId(2), 'late')],
    ['a checkpoint of boxes to come', 'invalid_argument', (s) => s.acceptCheckpoint({ summary: '', through: 99 })],
    ['a checkpoint with no last box', 'invalid_argument', (s) => s.acceptCheckpoint({ summary: '' })],
    ['a stage of another job', 'invalid_state', (s) => s.prepareStage(2, '', [call('c')])],
    ['a wave that ends badly', 'invalid_argument', (s) => s.prepareStage(1, '', [call('c'), { kind: 'header' }])],
    ['a flush of another job', 'invalid_state', (s) => s.prepareMailboxFlush(2)],
    ['a made-up token', 'invalid_state', (s) => s.commitMailboxFlush({ values: [1, 2] })],
    ['a completion of another job', 'invalid_state', (s) => s.complete(2, said())],
    ['a call in a completion', 'invalid_argument', (s) => s.complete(1, { items: [{ kind: 'box', box: call('c') }] })],
    ['retiring a busy thread', 'invalid_state', (s) => s.retireThread()],
    ['a restart with no stall', 'not_stalled', (s) => s.restart()],
  ])('%s', (_what, code, operation) => {
    const state = busy();
    expect(() => operation(state)).toThrow(coded(code));
    expect(future(state)).toEqual(future(busy()));
  });
});

test('recover refuses a Tool Attachment of another session', () => {
  const recover = (callId) => {
    const box = writeAttachment({ kind: 'text', name: 'a.txt', mediaType: 'text/plain', text: 'a', callId });
    return ConversationState.recover(new Uint8Array(12), [{ id: 1, ...box }], false);
  };
  expect(recover(`${'00'.repeat(12)}/1`).boxes()).toHaveLength(1);
  expect(() => recover(`${'ab'.repeat(12)}/1`)).toThrow('another session');
});
