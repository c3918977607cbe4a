import { describe, expect, test } from 'vitest';
import { readCheckpoint } from '../../src/boxes/checkpoint.js';
import { call, calls, fail, messageUser, pause, rawCall, script, usage } from '../../src/testing/index.js';
import { echo } from '../support/echo.js';
import { deferred, heldTool, openOn, outline, resultsOf, setUp, stateOf } from '../support/harness.js';
import { exportOf } from '../support/histories.js';

/** Over the 244,800 tokens at which Codex compacts a thread of the default model. */
const NEARLY_FULL = 260_000;
const filler = (id) => `Line ${id}. ${'word '.repeat(200)}`;
const checkpointsOf = async (chat) => (await chat.boxes()).flatMap((box) => readCheckpoint(box) ?? []);
const isCompaction = ({ body }) => JSON.stringify(body.input.at(-1)).includes('COMPACTION');
const kindsOf = (model) => model.requests.map((request) => (isCompaction(request) ? 'compaction' : request.purpose));

/** Summarises when asked to, and otherwise gives the replies in turn. */
function summarising(...replies) {
  return (request) => (request.purpose === 'checkpoint' || isCompaction(request) ? 'SUMMARY' : replies.shift());
}

/** Refuses any request with more than `chars` of input. */
function windowOf(chars, responder) {
  return (request) => {
    if (request.text.length > chars) return fail('contextOverflow');
    return request.purpose === 'checkpoint' ? 'SUMMARY' : responder(request);
  };
}

async function setUpWith(history, ...rest: Parameters<typeof setUp>) {
  const { model, runtime } = await setUp(...rest);
  await runtime.import('long', history);
  return { model, runtime, chat: await runtime.conversation('long') };
}

describe('a checkpoint comes before Codex would compact', () => {
  test('between turns, and history keeps every box', async () => {
    const { model, chat } = await setUpWith(
      exportOf(20, filler),
      summarising([usage(NEARLY_FULL), 'One.'], 'Two.', '3'),
    );
    await chat.ask('First.');
    const before = await chat.boxes();
    expect(await chat.ask('Second.')).toBe('Two.');
    await chat.ask('Third.');

    expect(kindsOf(model)).toEqual(['turn', 'checkpoint', 'turn', 'turn']);
    expect((await chat.boxes()).slice(0, before.length)).toEqual(before);
    const [{ through }] = await checkpointsOf(chat);
    const [summary, ...later] = model.requests[2].boxes;
    expect(summary.contents).toBe(`Summary of boxes 1 to ${through}:\nSUMMARY`);
    expect([...model.requests[1].boxes, ...later].map(({ id }) => id)).toEqual([...before.map(({ id }) => id), 23]);
  });

  test.each([
    ['a call', call('echo', { text: 'result' })],
    ['a message', messageUser('Working.')],
  ])('in the middle of a turn, when the response that fills the thread holds %s', async (_, step) => {
    const { model, chat } = await setUpWith(exportOf(20, filler), summarising([usage(NEARLY_FULL), step], 'Done.'), {
      tools: [echo],
    });
    expect(await chat.ask('Go.')).toBe('Done.');
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint', 'turn']);
    expect(chat.status().usage.inputTokens).toBeGreaterThan(NEARLY_FULL);
  });

  test("when the user's settings ask for a larger window than the model has", async () => {
    const { model, chat } = await setUpWith(
      exportOf(20, filler),
      summarising([usage(NEARLY_FULL), 'One.'], 'Two.'),
      {},
      {
        model: 'gpt-5.5',
        config: 'model_context_window = 1000000',
      },
    );
    await chat.ask('First.');
    await chat.ask('Second.');
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint', 'turn']);
  });

  test("at the user's own compaction limit, through a turn of many results", async () => {
    const replies = Array(12).fill(call('echo', { text: 'word ', times: 3000 }));
    const config = 'model_auto_compact_token_limit = 25000';
    const { model, chat } = await setUp(summarising(...replies, 'Done.'), { tools: [echo] }, { config });
    expect(await chat.ask('Go.')).toBe('Done.');
    expect(new Set(kindsOf(model))).toEqual(new Set(['turn', 'checkpoint']));
    expect(Math.max(...model.requests.map(({ bytes }) => bytes / 4))).toBeLessThan(25_000);
    expect(model.requests.filter(({ purpose }) => purpose === 'turn')).toHaveLength(13);
  });
});

test('if Codex compacts all the same, its summary stays out of history and its thread is given up', async () => {
  // Codex answers such a call by itself, so there is no moment at which to end the turn.
  const { model, chat } = await setUp(
    summarising([usage(NEARLY_FULL), rawCall('call_ktool', '{not json')], 'One.', 'Two.', 'Three.'),
  );
  await chat.ask('Go.');
  expect(await chat.ask('Again.')).toBe('Three.');
  expect(kindsOf(model).filter((kind) => kind === 'compaction')).toHaveLength(1);
  expect(outline(await chat.boxes()).filter((line) => /^Agent.*SUMMARY/s.test(line))).toEqual([]);
  expect(model.requests.at(-1).boxes[0].contents).toMatch(/^Summary of boxes/);
});

test('input that fills the thread in the middle of a turn reaches the model whole, as do the open calls', async () => {
  const slow = heldTool('slow');
  const sent = deferred();
  const message = `New: ${'word '.repeat(4000)}`;
  const { model, chat } = await setUpWith(
    exportOf(30, filler),
    summarising(call('slow'), [pause(sent.promise), call('echo', { text: 'result' })], 'Read.', 'Done.'),
    { tools: [echo, slow.tool], limits: { contextTokens: 15_000 } },
  );
  await chat.send('Go.');
  await model.request(({ boxes }) => boxes.at(-1).type === 'Tool Call');
  await chat.send(message);
  sent.resolve();
  await stateOf(chat, 'waiting');
  const { boxes } = model.requests.at(-1);
  expect(boxes[0].contents).toMatch(/^Summary of boxes/);
  expect(boxes.filter(({ contents }) => contents === message)).toHaveLength(1);
  expect(boxes[1].contents).toMatch(/^slow\n/);

  slow.finish('built');
  await chat.settled();
  expect(model.requests.at(-1).results).toMatchObject([{ name: 'slow', text: 'built' }]);
  expect(slow.runs).toHaveLength(1);
});

describe('on overflow', () => {
  test('a window far smaller than expected is found, and every box is summarised or kept', async () => {
    const { model, chat } = await setUpWith(
      exportOf(500, filler),
      windowOf(30_000, ({ message }) => `Got ${message}`),
    );
    expect(await chat.ask('this.')).toBe('Got this.');
    const read = model.requests.filter(({ text }) => text.length <= 30_000).flatMap(({ boxes }) => boxes);
    expect(read.filter(({ type }) => type !== 'System Message').map(({ id }) => id)).toEqual(
      Array.from({ length: 501 }, (_, index) => index + 1),
    );
  });

  test('one long turn gets through as many overflows as it meets', async () => {
    let calls = 0;
    const { model, chat } = await setUp(
      windowOf(25_000, () => (++calls > 12 ? 'Done.' : call('echo', { text: 'word ', times: 2000 }))),
      { tools: [echo] },
    );
    expect(await chat.ask('Go.')).toBe('Done.');
    expect(model.requests.filter(({ text }) => text.length > 25_000).length).toBeGreaterThan(4);
  });

  test('a message that can never fit stalls without a loop, and a shorter one goes on', async () => {
    const { model, chat } = await setUpWith(
      exportOf(4),
      windowOf(30_000, ({ message }) => `Got ${message}`),
    );
    await expect(chat.ask('word '.repeat(10_000))).rejects.toMatchObject({ code: 'context_overflow' });
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint', 'turn']);
    expect(await chat.ask('this.')).toBe('Got this.');
  });
});

test.each([
  ['writes nothing', undefined, 'checkpoint_failed'],
  ['calls a tool', call('echo', { text: 'no' }), 'checkpoint_failed'],
  ['hits the usage limit', fail('usageLimit'), 'usage_limit'],
])('when a summary %s, nothing is lost and retry goes on from the last finished part', async (_, failure, code) => {
  let parts = 0;
  const { model, chat } = await setUpWith(
    exportOf(60, filler),
    ({ purpose, message }) => (purpose === 'turn' ? `Got ${message}` : ++parts === 2 ? failure : `Part ${parts}.`),
    { tools: [echo], limits: { contextTokens: 10_000 } },
  );
  await expect(chat.ask('this.')).rejects.toMatchObject({ code });
  expect(await chat.boxes()).toHaveLength(62);
  const [{ through }] = await checkpointsOf(chat);
  const asked = model.requests.length;
  await chat.retry();
  await chat.settled();
  expect(model.requests[asked].text).toContain('Part 1.');
  expect(model.requests[asked].boxes[0].id).toBe(through + 1);
  expect((await chat.boxes()).at(-1).contents).toBe('Got this.');
});

test('stop ends a summary that is under way', async () => {
  const { model, chat } = await setUpWith(exportOf(60, filler), [pause(new Promise(() => {}))], {
    limits: { contextTokens: 10_000 },
  });
  await chat.send('Go.');
  await model.request(({ purpose }) => purpose === 'checkpoint');
  await chat.stop();
  await chat.settled();
  expect(await chat.boxes()).toHaveLength(61);
});

test('one box larger than the window is summarised in pieces, and a rambling summary is cut', async () => {
  const { model, chat } = await setUpWith(
    exportOf(2, (id) => (id === 1 ? '漢😀'.repeat(10_000) : 'Noted.')),
    ({ purpose }) => (purpose === 'turn' ? 'Hello.' : 'word '.repeat(20_000)),
    { limits: { contextTokens: 10_000 } },
  );
  expect(await chat.ask('Hi.')).toBe('Hello.');
  expect(model.requests.flatMap(({ text }) => text.match(/😀/gu) ?? [])).toHaveLength(10_000);
  expect(Math.max(...model.requests.map(({ text }) => Buffer.byteLength(text)))).toBeLessThan(30_000);
  expect(model.requests.at(-1).text).toContain('(Cut');
});

test('a history over the 1,048,576 characters that Codex takes at once is replayed whole if the window allows', async () => {
  const { model, chat } = await setUpWith(
    exportOf(1100, filler),
    [[usage(10), 'Hello.']],
    {},
    { config: 'model_context_window = 1000000' },
  );
  expect(await chat.ask('Hi.')).toBe('Hello.');
  expect(model.requests[0].text.length).toBeGreaterThan(1_048_576);
  expect(model.requests[0].boxes).toHaveLength(1101);
});

test('100,000 boxes resume with bounded input, and need no second summary after reopening', async () => {
  const { model, runtime, chat } = await setUpWith(
    exportOf(100_000),
    summarising('One.', call('read_history', { query: 'line 77.' }), 'Two.'),
  );
  expect(await chat.ask('First.')).toBe('One.');
  await runtime.close();
  const asked = model.requests.length;
  const again = await (await openOn(model)).conversation('long');
  await again.ask('Second.');
  expect(new Set(kindsOf(model).slice(asked))).toEqual(new Set(['turn']));
  expect(model.requests.at(-1).results[0].text).toBe('--- 77, User Message, from character 0\nLine 77.');
  expect(Math.max(...model.requests.map(({ bytes }) => bytes))).toBeLessThan(400_000);
});

test('a 200 KB result is whole in history, cut alike live and on replay, and read_history gives the rest', async () => {
  const text = Array.from({ length: 25_000 }, (_, index) => `${index}`.padStart(8)).join('');
  const big = heldTool('big', { graceMs: 30_000 });
  big.finish(text);
  const pages = [];
  const { model, chat } = await setUp(
    ({ message, results: [result] }) => {
      if (message) return message === 'Go.' ? call('big') : 'Replayed.';
      if (!result) return undefined;
      if (result.name === 'read_history') pages.push(result.text.split('\n')[1]);
      const next = /\{"box".*\}/.exec(result.text);
      return next ? call('read_history', JSON.parse(next[0])) : 'Read.';
    },
    { tools: [big.tool] },
  );
  expect(await chat.ask('Go.')).toBe('Read.');
  const boxes = await chat.boxes();
  expect(resultsOf(boxes)[0].text).toBe(text);
  expect(pages.join('')).toBe(text.slice(25_000));

  const live = model.requests[1].boxes.at(-1);
  expect(live.contents).toMatch(/\(Cut: 150000 characters/);
  await chat.close();
  await chat.ask('Again.');
  expect(model.requests.at(-1).boxes[3]).toEqual(live);
});

test('cancel_call aborts a running tool, even with every slot taken, and explains a wrong ID', async () => {
  const slow = heldTool('slow');
  const cancel = async () => call('cancel_call', { callId: (await slow.started).callId });
  const replies = [() => call('slow'), cancel, cancel, () => call('cancel_call', { callId: 'nope' })];
  const { chat } = await setUp(
    ({ results }) =>
      replies.length > 2 || results.some(({ name }) => name === 'cancel_call') ? replies.shift()?.() : undefined,
    {
      tools: [slow.tool],
      limits: { concurrentTools: 1 },
    },
  );
  await chat.ask('Go.');
  expect((await slow.started).signal.aborted).toBe(true);
  slow.finish('late');
  expect(resultsOf(await chat.boxes()).map(({ status, text }) => `${status} ${text}`)).toEqual([
    'error Cancelled. It may have done a part of its work.',
    'ok Cancelled.',
    'ok That call had already ended.',
    'error This conversation has no call "nope".',
  ]);
});

describe('compact', () => {
  test('summarises all of the history with one request, and the next turn reads only the summary', async () => {
    const { model, chat } = await setUpWith(exportOf(20, filler), summarising([usage(9000), 'One.'], 'Two.'));
    await chat.ask('First.');
    expect(await chat.compact()).toBe(true);
    await chat.settled();
    expect(chat.status().contextTokens).toBeUndefined();
    expect(await chat.compact()).toBe(false);
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint']);

    expect(await chat.ask('Second.')).toBe('Two.');
    expect(model.requests[2].text).toContain('SUMMARY');
    expect(model.requests[2].text).not.toMatch(/Line \d|First\./);
  });

  test('leaves a job running, whose result wakes the model, and is refused while the model writes', async () => {
    const job = heldTool('build');
    const writing = deferred();
    const script = summarising([pause(writing.promise), calls([call('build')])], 'Built.');
    const { model, chat } = await setUpWith(exportOf(4, filler), script, { tools: [job.tool] });
    await chat.send('Build.');
    await expect(chat.compact()).rejects.toMatchObject({ code: 'invalid_state' });
    writing.resolve();
    await stateOf(chat, 'waiting');
    await chat.compact();
    await stateOf(chat, 'waiting');
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint']);

    job.finish('linked');
    await chat.settled();
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint', 'turn']);
    expect(model.requests[2].text).toMatch(/SUMMARY[\s\S]*Tool Call[\s\S]*build[\s\S]*linked/);
  });

  test('goes on after a restart, and asks the model for nothing else', async () => {
    const asked = deferred();
    const answers = [pause(deferred().promise), 'SUMMARY'];
    const { model, runtime, chat } = await setUpWith(exportOf(4, filler), () => {
      asked.resolve();
      return answers.shift();
    });
    await chat.compact();
    await asked.promise;
    await runtime.close();

    const again = await (await openOn(model)).conversation('long');
    await again.settled();
    expect(await checkpointsOf(again)).toEqual([{ summary: 'SUMMARY', through: 4 }]);
    expect(kindsOf(model)).toEqual(['checkpoint', 'checkpoint']);
  });

  test('leaves a script running, whose result wakes the model, and shows the summariser none of its calls', async () => {
    const job = heldTool('build');
    const code = 'await tools.echo({ text: "in" + "ner" }); return await tools.build({})';
    const { model, chat } = await setUpWith(exportOf(4, filler), summarising(script(code), 'Built.'), {
      tools: [job.tool, echo],
    });
    await chat.send('Build.');
    await job.started;
    await stateOf(chat, 'waiting');
    expect(await chat.compact()).toBe(true);
    await stateOf(chat, 'waiting');
    expect(await chat.compact()).toBe(false);

    job.finish('linked');
    await chat.settled();
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint', 'turn']);
    expect(model.requests[2].text).toMatch(/SUMMARY[\s\S]*Tool Call[\s\S]*tools\.build[\s\S]*linked/);
    expect(model.requests.map(({ text }) => text).join()).not.toContain('inner');
    expect(job.runs).toHaveLength(1);
  });

  test('makes no request past the budget, and is made once that is raised', async () => {
    const { model, chat } = await setUp(summarising([usage(9000), 'One.'], 'Unasked.'));
    await chat.ask('First.');
    await chat.update({ budget: { tokens: 100 } });
    await chat.compact();
    await expect(chat.settled()).rejects.toMatchObject({ code: 'budget_exceeded' });
    expect(kindsOf(model)).toEqual(['turn']);
    await chat.update({ budget: { tokens: 1e6 } });
    await chat.settled();
    expect(kindsOf(model)).toEqual(['turn', 'checkpoint']);
  });

  test.each(['retry', 'compact'])('that has failed is made by %s', async (command) => {
    const { model, chat } = await setUpWith(exportOf(4, filler), [' ', 'SUMMARY']);
    await chat.compact();
    await expect(chat.settled()).rejects.toMatchObject({ code: 'checkpoint_failed' });
    await chat[command]();
    await chat.settled();
    expect(await checkpointsOf(chat)).toEqual([{ summary: 'SUMMARY', through: 4 }]);
    expect(kindsOf(model)).toEqual(['checkpoint', 'checkpoint']);
  });

  test.each(['stop', 'stall'])('is not repeated before the next message after a %s', async (end) => {
    const asked = deferred();
    const { model, chat } = await setUpWith(exportOf(4, filler), ({ purpose }) => {
      asked.resolve();
      return purpose === 'turn' ? 'Here.' : end === 'stop' ? pause(deferred().promise) : ' ';
    });
    await chat.compact();
    await asked.promise;
    if (end === 'stop') await chat.stop();
    else await expect(chat.settled()).rejects.toMatchObject({ code: 'checkpoint_failed' });
    expect(await chat.ask('There?')).toBe('Here.');
    expect(kindsOf(model)).toEqual(['checkpoint', 'turn']);
  });
});
