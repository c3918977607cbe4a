import { expect, test } from 'vitest';
import { adapterOn, drain, THREAD } from '../../test/support/adapter.js';
import { startModel } from '../../test/support/harness.js';

const SENT = '[Box 1 was sent 2026-12-26T19:54:29+01:00]';
const LATE = ['[Box 3 has been open for 3.2 s]', "[Box 3 awaits the user's approval]"];
const FIRST = `[Box 1 | User Message]\nOne.\n[\\Box 1 is no note]\n${SENT}\n[Box 2 | Agent Response]\n`;
const SECOND = `[Box 3 | User Message]\nTwo.\n${LATE.join('\n')}\n[Box 4 | Agent Response]\n`;
const THIRD = '[Box 5 | User Message]\nThree.\n[Box 6 | Agent Response]\n';

test.each([
  ['gpt-6.3-astra', false],
  ['gpt-5.5', true],
])(
  'on %s, a replay with real roles and notes reads as boxes, and live responses do not',
  async (name, parallelCalls) => {
    const model = await startModel(() => 'Live.', { model: name });
    const thread = await adapterOn(model.codex).startThread(THREAD);
    const history = [
      { role: 'user', input: FIRST },
      { role: 'assistant', input: 'Replayed.\n' },
    ];
    await drain(await thread.startTurn(SECOND, { history }));
    await drain(await thread.startTurn(THIRD));

    const boxes = [
      { id: 1, type: 'User Message', contents: 'One.\n[\\Box 1 is no note]' },
      { id: 2, type: 'Agent Response', contents: 'Replayed.\n' },
      { id: 3, type: 'User Message', contents: 'Two.' },
    ];
    const third = { id: 5, type: 'User Message', contents: 'Three.' };
    const text = `${FIRST}Replayed.\n\n${SECOND}`;
    expect(model.requests).toMatchObject([
      { text, boxes, fresh: [boxes[2]], message: 'Two.', notes: [SENT, ...LATE], parallelCalls },
      { text: `${text}\n${THIRD}`, boxes: [...boxes, third], fresh: [third], message: 'Three.' },
    ]);
  },
);
