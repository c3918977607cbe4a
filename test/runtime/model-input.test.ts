import { expect, test } from 'vitest';
import { z } from 'zod';
import { tool } from '../../src/index.js';
import { call, calls, messageUser, rawCall } from '../../src/testing/index.js';
import { echo } from '../support/echo.js';
import { heldTool, setUp, stateOf } from '../support/harness.js';

const LONG = 'All work and no play. '.repeat(1000);

const save = tool({
  name: 'save',
  description: 'Saves a text.',
  input: z.object({ text: z.string() }),
  graceMs: 30_000,
  run: ({ text }) => `Saved ${text.length} characters.`,
});

test('each request on a thread repeats the one before and adds to its end, so a prompt cache holds', async () => {
  const slow = heldTool('slow');
  const { model, chat } = await setUp(
    [
      ['Starting.', call('slow'), call('save', { text: LONG })],
      [messageUser('Saved.'), call('echo', { text: 'cut ', times: 20_000 }), rawCall('call_ktool', '{}')],
      'Waiting.',
      'Still here.',
      'Done.',
      'Goodbye.',
    ],
    { tools: [slow.tool, save, echo] },
  );
  await chat.send('Go.');
  await stateOf(chat, 'waiting');
  (await slow.started).progress('Half way.');
  await chat.send('Still there?');
  await stateOf(chat, 'waiting');
  slow.finish('Built.');
  await chat.settled();
  expect(await chat.ask('Thanks.')).toBe('Goodbye.');

  // The metadata names the turn, and is no part of the prompt.
  const bodies = model.requests.map(({ body: { client_metadata: _, input, ...settings } }) => ({ input, settings }));
  expect(bodies).toHaveLength(6);
  for (const [index, { input, settings }] of bodies.slice(1).entries()) {
    const before = bodies[index];
    expect(settings).toEqual(before.settings);
    expect(input.length).toBeGreaterThan(before.input.length);
    expect(JSON.stringify(input.slice(0, before.input.length))).toBe(JSON.stringify(before.input));
  }
});

test('long arguments reach the model once: as it wrote them on a live thread, and in their box on a replay', async () => {
  const { model, chat } = await setUp([call('save', { text: LONG }), 'Saved.', 'Yes.'], { tools: [save] });
  await chat.ask('Save it.');
  await chat.close();
  await chat.ask('Is it saved?');

  const [, live, replay] = model.requests;
  const copies = ({ body }) => JSON.stringify(body).split(LONG).length - 1;
  const callIn = (boxes) => boxes.find(({ type }) => type === 'Tool Call').contents;
  const stored = callIn(await chat.boxes());
  expect(stored).toContain(LONG);
  expect([copies(live), copies(replay)]).toEqual([1, 1]);
  expect(callIn(live.boxes)).toBe('save');
  expect(callIn(replay.boxes)).toBe(`save\n${JSON.stringify({ text: LONG })}`);
  expect(live.results).toMatchObject([{ text: `Saved ${LONG.length} characters.` }]);
});

test('with 500 tools the first request is small, a search leaves the instructions alone, and any tool can be called', async () => {
  const erp = Array.from({ length: 500 }, (_, at) => ({
    name: `erp__report_${at}`,
    description: at === 321 ? 'Lists the overdue invoices.' : 'Gives one of the many reports of the back office.',
    input: { type: 'object', properties: { month: { type: 'string' } }, required: ['month'] },
    run: () => `report ${at}`,
  }));
  const { model, chat } = await setUp(
    [
      calls([call('find_tools', { query: 'overdue' })]),
      calls([call('erp__report_321', { month: 'May' }), call('erp__report_7', { month: 'May' })]),
      'Done.',
    ],
    { tools: [{ tools: () => erp }] },
  );
  await chat.ask('Go.');

  const [first, found, called] = model.requests;
  expect(first.bytes).toBeLessThan(13_000);
  expect(first.instructions).not.toContain('overdue');
  expect(found.results).toMatchObject([{ text: 'erp__report_321({month: string}) // Lists the overdue invoices.' }]);
  expect(called.results.map(({ text }) => text).sort()).toEqual(['report 321', 'report 7']);
  expect([found.instructions, called.instructions]).toEqual([first.instructions, first.instructions]);
});

test('cancel_call takes the box number that a result gives, as a number or as text, and still takes a call ID', async () => {
  const slow = heldTool('slow', { graceMs: 0 });
  const cancel = (...ids) => calls(ids.map((callId) => call('cancel_call', { callId })));
  const { model, chat } = await setUp(
    ({ message, results }) => {
      if (message === 'Go.') return calls(Array(3).fill(call('slow')), { wait: 'none' });
      if (message) return cancel(...JSON.parse(message));
      return results.map(({ name, callId, text }) => `${name === 'slow' ? `call ${callId}` : text}\n`).join('');
    },
    { tools: [slow.tool] },
  );
  const answerTo = async (...ids) => {
    const seen = (await chat.boxes()).length;
    await chat.ask(JSON.stringify(ids));
    const said = (await chat.boxes()).slice(seen).filter(({ type }) => type === 'Agent Response');
    return said.flatMap(({ contents }) => contents.split('\n').filter(Boolean)).sort();
  };
  await chat.send('Go.');
  const { status } = await stateOf(chat, 'waiting');
  expect(model.requests[1].boxes.filter(({ type }) => type === 'Tool Call').map(({ id }) => id)).toEqual([3, 4, 5]);

  const cancelled = [...Array(3).fill('Cancelled.'), 'call 3', 'call 4', 'call 5'];
  expect(await answerTo(3, '4', status.calls[2].callId)).toEqual(cancelled);
  expect(await answerTo(3, 1, 999)).toEqual([
    'Box 1 is not a Tool Call.',
    'Box 999 is not a Tool Call.',
    'That call had already ended.',
  ]);
});
