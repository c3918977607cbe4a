import { expect, test } from 'vitest';
import { z } from 'zod';
import { tool } from '../../src/index.js';
import { call, messageUser, rawCall } from '../../src/testing/index.js';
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
  expect(callIn(live.boxes)).toMatch(/^Call ID: \S+\nCall Name: save\nArguments:\n.{120}\n\(Cut: .*\)$/);
  expect(callIn(replay.boxes)).toBe(stored);
  expect(live.results).toMatchObject([{ text: `Saved ${LONG.length} characters.` }]);
});
