import { setImmediate as idle } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { TurnEvents } from '../adapter/turn-events.js';
import { ASYNC_TOOL_ACKNOWLEDGEMENT, CodexError, Shim } from '../index.js';

const call = (name, extra = {}) => ({ type: 'call', call: { callId: name, name, arguments: '{}', ...extra } });
const text = (value) => ({ type: 'text', text: value });
const delta = (value) => ({ type: 'delta', text: value });
const completed = { type: 'completed' };
const acknowledged = (name) => [name, { success: true, output: ASYNC_TOOL_ACKNOWLEDGEMENT }];
const picky = { malformedToolCallMessage: (box) => (box.startsWith('bad') ? 'Not valid.' : undefined) };

/** A shim whose boxes are plain strings, on a thread whose events the test writes. */
function setUp({ launch = () => {}, codec = {}, accept = () => {}, answered = () => {} } = {}) {
  const log = { inputs: [], stages: [], answers: [], steers: [], threads: 0, closed: 0 };
  let events = new TurnEvents();
  const push = (...list) => {
    for (const event of list) events.push(event);
  };
  const turn = {
    next: () => events.next(),
    peek: () => events.peek(),
    until: (matches) => events.until(matches),
    holds: async () => true,
    steer: async (input) => void log.steers.push(input),
    interrupt: () => push({ type: 'failed', error: new CodexError('interrupted', 'Interrupted.') }),
    respond({ callId }, result) {
      log.answers.push([callId, result]);
      answered(callId);
    },
  };
  const thread = {
    alive: true,
    close: async () => void log.closed++,
    async startTurn(input) {
      log.inputs.push(input);
      await accept();
      return turn;
    },
  };
  const shim = new Shim({
    instructions: '',
    adapter: {
      async startThread() {
        log.threads += 1;
        return thread;
      },
    },
    codec: { tools: [], toolCallBox: ({ name }) => name, boxText: (box) => box, ...codec },
    launcher: {
      launchStage(stageText, boxes, wave) {
        log.stages.push([stageText, boxes]);
        return launch(wave);
      },
    },
  });
  const infer = (buffered, boxes = [], options = {}) => {
    events = new TurnEvents();
    push(...buffered);
    return shim.infer(boxes, options);
  };
  return { shim, log, push, infer };
}

describe('waves', () => {
  test('buffered calls in a row make one stage with the text before them, and each is acknowledged', async () => {
    const { log, infer } = setUp();
    await infer([text('One.'), text('Two.'), call('a'), call('b'), completed]);
    expect(log.stages).toEqual([['One.\n\nTwo.', ['a', 'b']]]);
    expect(log.answers).toEqual([acknowledged('a'), acknowledged('b')]);
  });

  test('the first event that is no call ends the wave, and is the next one read', async () => {
    const { log, infer } = setUp();
    await infer([call('a'), text('Between.'), call('b'), completed]);
    expect(log.stages).toEqual([
      ['', ['a']],
      ['Between.', ['b']],
    ]);
  });

  test('a wave waits for no timer, and a call that comes after its answer makes the next wave', async () => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const { log, push, infer } = setUp({ answered: (name) => push(name === 'a' ? call('b') : completed) });
    await infer([call('a')]);
    expect(log.stages.map(([, boxes]) => boxes)).toEqual([['a'], ['b']]);
    expect(vi.getTimerCount()).toBe(0);
  });

  test('the output is only the text after the last wave, or has no items', async () => {
    const { infer } = setUp();
    expect(await infer([text('Before.'), call('a'), text('After.'), completed])).toEqual({
      items: [{ kind: 'text', text: 'After.' }],
    });
    expect(await infer([text('Before.'), call('a'), completed])).toEqual({ items: [] });
  });

  test('no call is answered until the launcher is done, and until then it can steer', async () => {
    const { log, infer } = setUp({
      async launch(wave) {
        await wave.steer(['result', 'header']);
        await idle();
        expect(log.answers).toEqual([]);
      },
    });
    await infer([call('a'), completed]);
    expect(log).toMatchObject({ steers: ['result\nheader'], answers: [acknowledged('a')], inputs: [''] });
  });

  test.each([
    ['laterCall', 'another call', [text('More.'), call('b')]],
    ['responseEnd', 'the end of the response', [{ type: 'responseEnd' }, call('b')]],
    ['responseEnd', 'a broken stream', [{ type: 'discard' }, call('b')]],
    ['responseEnd', 'only a call that Codex rejects', [call('b', { rejection: 'No.' })]],
  ])('the launcher is told %s on %s', async (expected, _what, later) => {
    const told = [];
    const { push, infer } = setUp({
      async launch(wave) {
        push(...later, completed);
        told.push(await wave.next);
      },
    });
    await infer([call('a')]);
    expect(told[0]).toBe(expected);
  });

  test('deltas are only for display, and a viewer is told when they are void', async () => {
    const shown = [];
    const events = [text('Hi.'), delta('Hel'), { type: 'discard' }, delta('Hel'), text('Hello'), completed];
    const { items } = await setUp().infer(events, [], { onEvent: (event) => shown.push(event.text ?? '<void>') });
    expect(items).toEqual([{ kind: 'text', text: 'Hi.\n\nHello' }]);
    expect(shown.join('')).toBe('Hi.\n\nHel<void>Hi.\n\nHello');
  });
});

describe('malformed calls', () => {
  test('are unknown to a codec without the hook', async () => {
    const { log, infer } = setUp();
    await infer([call('bad'), completed]);
    expect(log).toMatchObject({ stages: [['', ['bad']]], answers: [acknowledged('bad')] });
  });

  test("are kept from the launcher, and fail in their place in the order, with the codec's message", async () => {
    const { log, infer } = setUp({ codec: picky });
    await infer([call('a'), call('bad'), call('b'), completed]);
    expect(log.stages).toEqual([['', ['a', 'b']]]);
    const refused = ['bad', { success: false, output: 'Not valid.' }];
    expect(log.answers).toEqual([acknowledged('a'), refused, acknowledged('b')]);
  });

  test('still bring their text to the launcher when they fill a wave, and the turn goes on', async () => {
    const { log, infer } = setUp({ codec: picky });
    const { items } = await infer([text('Trying.'), call('bad 1'), call('bad 2'), text('Oh.'), completed]);
    expect(log.stages).toEqual([['Trying.', []]]);
    expect(items).toEqual([{ kind: 'text', text: 'Oh.' }]);
  });
});

describe('failure', () => {
  test("a launcher's failure answers none of its wave, and leaves the shim unusable", async () => {
    const { shim, log, infer } = setUp({ codec: picky, launch: () => Promise.reject(new Error('Disk full.')) });
    await expect(infer([call('bad'), call('a')])).rejects.toThrow('Disk full.');
    expect(log).toMatchObject({ answers: [], closed: 1 });
    await expect(shim.infer()).rejects.toMatchObject({ code: 'shim_unusable' });
    await expect(shim.closeConversation()).rejects.toMatchObject({ code: 'shim_unusable' });
  });

  test('a failed turn keeps its whole messages for the caller, and drops its thread', async () => {
    const { shim, infer } = setUp();
    const error = new CodexError('usage_limit', 'Spent.');
    await expect(infer([text('Whole.'), delta('Hal'), { type: 'failed', error }])).rejects.toBe(error);
    expect([shim.unstagedText, shim.hasThread]).toEqual(['Whole.', false]);
  });

  test('an abort ends a silent turn with its reason', async () => {
    const stop = new AbortController();
    const turn = setUp().infer([], [], { signal: stop.signal });
    await idle();
    stop.abort(new Error('Enough.'));
    await expect(turn).rejects.toThrow('Enough.');
  });
});

describe('between turns', () => {
  test('recorded boxes go before each start until one is accepted', async () => {
    const { shim, log, infer } = setUp({ accept: vi.fn().mockRejectedValueOnce(new Error('Refused.')) });
    shim.record('r1', 'r2');
    await expect(infer([], ['a'])).rejects.toThrow('Refused.');
    await infer([completed], ['b']);
    await infer([completed], ['c']);
    expect(log).toMatchObject({ inputs: ['r1\nr2\na', 'r1\nr2\nb', 'c'], threads: 1 });
  });

  test('a box recorded while a turn is starting waits for the next', async () => {
    const { shim, log, infer } = setUp({ accept: () => shim.record('late') });
    await infer([completed], ['a']);
    await infer([completed], ['b']);
    expect(log.inputs).toEqual(['a', 'late\nb']);
  });

  test('a running turn refuses both another turn and a close', async () => {
    const { shim, push, infer } = setUp();
    const turn = infer([]);
    await expect(shim.infer()).rejects.toMatchObject({ code: 'busy' });
    await expect(shim.closeConversation()).rejects.toMatchObject({ code: 'busy' });
    push(completed);
    expect(await turn).toEqual({ items: [] });
  });

  test('a close frees the thread, and keeps recorded boxes for a fresh one', async () => {
    const { shim, log, infer } = setUp();
    await infer([completed], ['a']);
    shim.record('kept');
    await shim.closeConversation();
    expect(shim.hasThread).toBe(false);
    await infer([completed], ['b']);
    expect(log).toMatchObject({ inputs: ['a', 'kept\nb'], threads: 2, closed: 1 });
  });
});

test("a completed turn's last text stays readable until the next turn, so a stop in between cannot lose it", async () => {
  const { shim, infer } = setUp();
  await infer([text('Last words.'), completed]);
  expect(shim.unstagedText).toBe('Last words.');
  await expect(infer([], [], { signal: AbortSignal.abort() })).rejects.toThrow();
  expect(shim.unstagedText).toBe('');
});
