import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { open } from '../../src/index.js';
import { readToolBox } from '../../src/state/index.js';
import { call, fail, messageUser, pause, say, usage } from '../../src/testing/index.js';
import { echo } from '../support/echo.js';
import {
  deferred,
  eventOf,
  heldTool,
  openOn,
  outline,
  resultsOf,
  setUp,
  startModel,
  stateOf,
} from '../support/harness.js';
import { collect, exportOf } from '../support/histories.js';

const never = new Promise(() => {});
const parrot = ({ message }) => `Got ${message}`;
const code = (name) => ({ code: name });

describe('send', () => {
  test('takes a key once: at the same moment, after reopening, and only in its own conversation', async () => {
    const { model, runtime, chat } = await setUp(parrot);
    const sends = await Promise.all([1, 2, 3].map(() => chat.send('Hi.', { key: 'k' })));
    expect(sends.map(({ duplicate }) => duplicate)).toEqual([false, true, true]);
    await chat.settled();
    await runtime.close();

    const second = await openOn(model);
    const again = await second.conversation('chat');
    expect(await again.ask('Hi.', { key: 'k' })).toBe('Got Hi.');
    await expect(again.send('Other.', { key: 'k' })).rejects.toMatchObject(code('key_conflict'));
    expect(model.requests).toHaveLength(1);
    expect(await (await second.conversation('other')).send('Other.', { key: 'k' })).toEqual({
      id: expect.any(String),
      duplicate: false,
    });
  });

  test('during a response is queued in order, survives closing, and is answered after resumeAll', async () => {
    const { model, runtime, chat } = await setUp([pause(never), ({ fresh }) => `Read ${fresh.length}.`]);
    await chat.send('1');
    await model.request(() => true);
    await Promise.all([chat.send('2'), chat.send('3')]);
    expect(chat.status()).toMatchObject({ state: 'running', queued: ['2', '3'] });
    expect(await chat.boxes()).toHaveLength(1);
    await runtime.close();

    const second = await openOn(model);
    expect(await second.describe('chat')).toMatchObject({ paused: true, title: '1' });
    expect(await second.resumeAll()).toEqual(['chat']);
    await (await second.conversation('chat')).settled();
    expect((await second.read('chat')).map(({ contents }) => contents)).toEqual(['1', '2', '3', 'Read 3.']);
    expect(await second.resumeAll()).toEqual([]);
  });
});

describe('ask', () => {
  test("returns the model's last words after the message, and never earlier ones", async () => {
    const { chat } = await setUp([['First.', messageUser('Last.')], undefined, undefined]);
    expect(await chat.ask('Hi.')).toBe('Last.');
    expect(await chat.ask('Hi.')).toBe('');
  });

  test('rejects if the runtime or the conversation closes first', async () => {
    const { model, runtime, chat } = await setUp(() => pause(never));
    const asking = [chat.ask('One.'), (await runtime.conversation('other')).ask('Two.')].map((ask) =>
      expect(ask).rejects.toMatchObject(code('closed')),
    );
    await model.request(({ message }) => message === 'One.');
    await chat.close();
    await asking[0];
    await runtime.close();
    await asking[1];
  });
});

describe('events', () => {
  async function untilQuiet(events) {
    const seen = [];
    for await (const event of events) {
      seen.push(event);
      if (event.status?.state === 'quiet' && seen.some(({ status }) => status?.state === 'running')) break;
    }
    return seen;
  }
  const brief = (event) => `${event.type} ${event.box?.contents ?? event.text ?? event.status?.state ?? ''}`.trim();

  test('give the stored boxes past `after`, the status, and then what happens, in order', async () => {
    const sent = deferred();
    const { model, chat } = await setUp([
      [usage(5), 'Old.'],
      [pause(sent.promise), usage(70), 'One.'],
      [usage(800), 'Two.'],
    ]);
    await chat.ask('0');
    const seen = untilQuiet(chat.events({ after: 1 }));
    await chat.send('1');
    await model.request(({ message }) => message === '1');
    await chat.send('2');
    sent.resolve();
    expect((await seen).map(brief)).toEqual([
      ...['box Old.', 'status quiet', 'box 1', 'status running', 'queued 2', 'status running'],
      ...['delta One.', 'box One.', 'box 2', 'usage', 'status running'],
      ...['delta Two.', 'box Two.', 'usage', 'status quiet'],
    ]);
    expect((await seen).filter(({ type }) => type === 'usage')).toMatchObject([
      { usage: { inputTokens: 70, outputTokens: 1 }, total: { inputTokens: 75 } },
      { usage: { inputTokens: 800, outputTokens: 1 }, total: { inputTokens: 875 } },
    ]);
  });

  test.each([
    ['Codex', 1],
    ['Meanwhile', 0],
  ])('discard the text of a broken stream that %s tries again', async (_, retries) => {
    const { chat } = await setUp([[say('Hel', { finished: false }), fail('disconnect')], 'Hello.'], {}, { retries });
    const seen = untilQuiet(chat.events());
    await chat.send('Hi.');
    expect((await seen).map(brief).filter((line) => !/^(status|usage)/.test(line))).toEqual([
      'box Hi.',
      'delta Hel',
      'discard',
      'delta Hello.',
      'box Hello.',
    ]);
  });

  test('tell a reader who comes mid-response what is queued and written so far', async () => {
    const { chat } = await setUp([[say('So far', { finished: false }), pause(never)]]);
    await chat.send('1');
    await eventOf(chat, ({ type }) => type === 'delta');
    await chat.send('2');
    const events = chat.events();
    for (const line of ['box 1', 'queued 2', 'delta So far', 'status running']) {
      expect(brief((await events.next()).value)).toBe(line);
    }
  });

  test('end without an error on abort, on delete and on close', async () => {
    const { runtime, chat } = await setUp([]);
    const stop = new AbortController();
    const [aborted, deleted, closed] = [
      chat.events({ signal: stop.signal }),
      chat.events(),
      (await runtime.conversation('other')).events(),
    ].map(collect);
    expect(await collect(chat.events({ signal: AbortSignal.abort() }))).toEqual([]);
    stop.abort();
    await aborted;
    await runtime.delete('chat');
    expect((await deleted).map(brief)).toEqual(['status quiet']);
    await runtime.close();
    expect((await closed).map(brief)).toEqual(['status quiet']);
  });
});

test('stop keeps the text so far and queued input, cancels the calls, and wakes nobody, also after reopening', async () => {
  const slow = heldTool('slow', { rerun: true });
  const { model, runtime, chat } = await setUp(
    [call('slow'), ['Whole.', say('Hal', { finished: false }), pause(never)], parrot],
    { tools: [slow.tool] },
  );
  const asking = expect(chat.ask('Go.')).rejects.toMatchObject(code('stopped'));
  await eventOf(chat, ({ text }) => text?.endsWith('Hal'));
  await chat.send('Queued.');
  await chat.stop();
  await asking;
  expect((await slow.started).signal.aborted).toBe(true);
  slow.finish('late');
  const boxes = await chat.boxes();
  expect(outline(boxes).filter((line) => line !== 'Agent Response: ')).toEqual([
    'User Message: Go.',
    'Tool Call: slow {}',
    'Agent Response: Whole.\n\nHal',
    'User Message: Queued.',
    expect.stringMatching(/^Tool Result: error Cancelled/),
  ]);
  await chat.stop();
  await runtime.close();

  const again = await (await openOn(model, { tools: [slow.tool] })).conversation('chat');
  await again.settled();
  expect(await again.boxes()).toEqual(boxes);
  expect(await again.ask('this.')).toBe('Got this.');
  expect(slow.runs).toHaveLength(1);
});

test('stop ends a stall, and retry does nothing without one', async () => {
  const { model, chat } = await setUp([fail('usageLimit')]);
  await expect(chat.ask('Hi.')).rejects.toMatchObject(code('usage_limit'));
  await chat.stop();
  await chat.retry();
  await chat.settled();
  expect(model.requests).toHaveLength(1);
});

test.each([
  ['cancel', {}, 'Cancelled'],
  ['a timeout', { timeoutMs: 300 }, 'Timed out after 300 ms'],
])('%s aborts the tool and wakes the model, and what the tool says later is dropped', async (how, options, text) => {
  const slow = heldTool('slow', options);
  const { chat } = await setUp(({ message, results }) => (message ? call('slow') : results[0]?.text), {
    tools: [slow.tool],
  });
  const asking = chat.ask('Go.');
  const { callId, signal, progress } = await slow.started;
  if (how === 'cancel') expect(await chat.cancel(callId)).toBe(true);
  expect(await asking).toContain(text);
  expect(signal.aborted).toBe(true);
  const boxes = await chat.boxes();
  progress('late');
  slow.finish('late');
  expect(await chat.cancel(callId)).toBe(false);
  await expect(chat.cancel(`${callId}0`)).rejects.toMatchObject(code('not_found'));
  expect(await chat.boxes()).toEqual(boxes);
});

test('close aborts a tool; its call runs again only if it declares rerun, and is otherwise of unknown outcome', async () => {
  const [once, safe] = [heldTool('once'), heldTool('safe', { rerun: true })];
  const tools = [once.tool, safe.tool];
  const { model, runtime, chat } = await setUp(({ message }) => (message ? [call('once'), call('safe')] : 'Ok.'), {
    tools,
  });
  await chat.send('Go.');
  await stateOf(chat, 'waiting');
  for (const held of [once, safe]) (await held.started).signal.addEventListener('abort', () => held.finish('done'));
  await Promise.all([runtime.close({ drainMs: 0 }), runtime.close({ drainMs: 0 })]);
  for (const use of [() => chat.send('Hi.'), () => chat.settled(), () => chat.boxes(), () => runtime.list()]) {
    await expect(use()).rejects.toMatchObject(code('closed'));
  }

  const again = await (await openOn(model, { tools })).conversation('chat');
  await again.settled();
  expect(resultsOf(await again.boxes()).map(({ text }) => text)).toEqual([expect.stringContaining('unknown'), 'done']);
  expect([once.runs.length, safe.runs.length]).toEqual([1, 2]);
});

test('a changed tool list wakes nobody, and reaches the model with the whole history at the next turn', async () => {
  let offered = [];
  const { model, chat } = await setUp(['One.', call('echo', { text: 'new' }), ({ results }) => results[0].text], {
    tools: [{ tools: () => offered }],
  });
  await chat.ask('1');
  offered = [echo];
  await chat.settled();
  expect(await chat.ask('2')).toBe('new');
  expect(model.requests.map(({ instructions }) => instructions.includes('\necho('))).toEqual([false, true, true]);
  expect(model.requests[1].boxes.map(({ contents }) => contents)).toEqual(['1', 'One.', '2']);
});

test.each([
  ['odd characters', 'a\u2028b\0c\r\né漢😀\u0085\uFEFF'],
  ['lone surrogates', 'a\uD83D b\uDE00'],
])('%s are stored unchanged, and the model reads them live and on replay', async (_, odd) => {
  // A provider cannot send a lone surrogate as text, but a model can write one as an escape.
  const readable = odd.toWellFormed();
  const source = heldTool('source', { graceMs: 30_000 });
  source.finish(odd);
  const { model, runtime, chat } = await setUp(
    ({ message }) =>
      message === readable ? [readable, call('source', { odd: readable }), call('echo', { text: odd })] : 'Ok.',
    { tools: [source.tool, echo], instructions: odd },
  );
  expect(await chat.ask(odd)).toBe('Ok.');
  const boxes = await chat.boxes();
  expect(boxes.slice(0, 2).map(({ contents }) => contents)).toEqual([odd, readable]);
  expect(source.runs[0].input).toEqual({ odd: readable });
  expect(resultsOf(boxes).map(({ text }) => text)).toContain(odd);
  expect(resultsOf(boxes)).toHaveLength(2);
  await runtime.close();

  const second = await openOn(model);
  await second.import('copy', second.export('chat'));
  expect(await second.read('copy')).toEqual(boxes);
  expect(await (await second.conversation('chat')).ask('Again.')).toBe('Ok.');
  const replayed = model.requests.at(-1).boxes;
  const bodyOf = (box) => readToolBox(box)?.arguments ?? readToolBox(box)?.text ?? box.contents;
  // The first line of a tool box names its call.
  const readIn = ({ type, contents }) => (type.startsWith('Tool ') ? contents.replace(/.*\n/, '') : contents);
  expect(replayed.slice(0, -1).map(readIn)).toEqual(boxes.map((box) => bodyOf(box).toWellFormed()));
});

describe('reading', () => {
  test('creates nothing, not even the data folder', async () => {
    const model = await startModel([]);
    const runtime = await openOn(model);
    expect([await runtime.list(), await runtime.resumeAll()]).toEqual([[], []]);
    for (const use of [
      () => runtime.read('x'),
      () => runtime.describe('x'),
      () => runtime.events('x'),
      () => collect(runtime.export('x')),
      () => runtime.fork('x', 'y'),
      () => runtime.delete('x'),
      () => runtime.conversation('x', { create: false }),
    ]) {
      await expect(use()).rejects.toMatchObject(code('not_found'));
    }
    expect(existsSync(model.data)).toBe(false);
  });

  test('resumes nothing', async () => {
    const { model, runtime, chat } = await setUp([pause(never)]);
    await chat.send('Hi.');
    await model.request(() => true);
    await chat.close();
    const [before] = await runtime.list();
    await Promise.all([runtime.read('chat'), collect(runtime.export('chat')), chat.boxes(), runtime.events('chat')]);
    expect(await runtime.describe('chat')).toEqual({ ...before, paused: true });
  });

  test('pages conversations newest first, and boxes in order', async () => {
    const runtime = await openOn(await startModel([]));
    const ids = ['a', 'A', '../b', 'é 漢', "'; --", '__proto__', 'x'.repeat(255)];
    await Promise.all(ids.map((id) => runtime.import(id, exportOf(5))));
    const all = await runtime.list();
    const paged = [];
    for (let page = await runtime.list({ limit: 3 }); page.length > 0; ) {
      paged.push(...page);
      page = await runtime.list({ limit: 3, after: page.at(-1).cursor });
    }
    expect(paged).toEqual(all);
    expect(all.map(({ id }) => id).sort()).toEqual(ids.sort());
    expect(all).toEqual(all.toSorted((a, b) => b.updatedAt - a.updatedAt));
    expect((await runtime.read('a', { after: 1, limit: 2 })).map(({ id }) => id)).toEqual([2, 3]);
    expect(await runtime.read('a', { after: 9 })).toEqual([]);
  });
});

test('a bad argument is refused by name, and changes nothing', async () => {
  const { runtime, chat } = await setUp([]);
  const before = await runtime.list();
  const uses = [
    ...['', '.', '..', 'a\nb', 'a\uD83D', 'x'.repeat(256), 7, undefined].map((id) => () => runtime.conversation(id)),
    ...['', ' \n', 7, undefined, { text: 'Hi.' }].map((text) => () => chat.send(text)),
    ...[null, 'key', { key: '' }, { kye: 'k' }, { role: 'admin' }].flatMap((options) => [
      () => chat.send('Hi.', options),
      () => chat.ask('Hi.', options),
    ]),
    ...[null, { create: 'no' }, { craete: false }].map((options) => () => runtime.conversation('new', options)),
    ...[{ after: -1 }, { after: '3' }, { signal: {} }].map((options) => () => chat.events(options)),
    ...[{ after: 'x' }, { limit: 1.5 }].map((options) => () => runtime.list(options)),
    ...[undefined, 7, {}, [{ id: 1 }]].map((source) => () => runtime.import('new', source)),
    ...[-1, 1, 0.5].map((at) => () => runtime.fork('chat', 'new', { at })),
    ...[{ tool: [] }, { tools: {} }, { data: '' }, { limits: { idleMs: -1 } }, { limits: { idle: 1 } }].map(
      (options) => () => open(options),
    ),
    () => chat.cancel(1),
    () => runtime.read('chat', { after: Number.NaN }),
  ];
  for (const [index, use] of uses.entries()) {
    await expect.soft((async () => use())(), `${index} ${use}`).rejects.toMatchObject(code('invalid_argument'));
  }
  expect(await runtime.list()).toEqual(before);
});
