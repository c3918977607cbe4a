import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { call } from '../../src/testing/index.js';
import { timerTool } from '../../src/tools/standard/timer.js';
import { openOn, resultsOf, setUp, stateOf } from '../support/harness.js';
import { caller, failure } from '../support/tools.js';

const DAY_MS = 86_400_000;
const use = caller([timerTool]);

function fakeTime(options) {
  vi.useFakeTimers(options);
  onTestFinished(() => void vi.useRealTimers());
}

describe('timer', () => {
  test.each([[{ seconds: 30 * 86_400 }], [{ at: '2031-01-31T02:00:00+02:00' }], [{ at: '2031-01-31T00:00Z' }]])(
    'with %j is deferred for thirty days to the millisecond',
    async (input) => {
      fakeTime({ now: Date.parse('2031-01-01T00:00:00Z') });
      const defer = vi.fn();
      await use('timer', { ...input, note: 'Renew it.' }, { defer });
      const result = `It is now ${new Date('2031-01-31T00:00:00Z')} or later.\nRenew it.`;
      expect(defer.mock.calls).toEqual([[{ timeoutMs: 30 * DAY_MS, otherwise: { result } }]]);
    },
  );

  test('for a time that has passed, reads the clock at once', async () => {
    fakeTime({ now: Date.parse('2031-01-01T00:00:00Z') });
    expect(await use('timer', { at: '2020-01-01T00:00Z' })).toEqual({ status: 'ok', text: `It is now ${new Date()}.` });
  });

  test.each([
    [{}],
    [{ seconds: 1, at: '2031-01-01T00:00Z' }],
    [{ at: '2031-01-01T09:00' }],
    [{ at: '2031-02-30T00:00Z' }],
  ])('refuses %j', async (input) => {
    expect(await use('timer', input)).toEqual(failure(/^Nothing ran/));
  });

  test('keeps its deadline across a restart', async () => {
    let asked = 0;
    const script = () => (asked++ === 0 ? call('timer', { seconds: 3600 }) : 'Yes.');
    const { model, runtime, chat } = await setUp(script, { tools: [timerTool] });
    await chat.send('Wake me in an hour.');
    await stateOf(chat, 'waiting');
    await runtime.close();
    fakeTime({ now: Date.now() + 3_600_000, toFake: ['Date'], shouldAdvanceTime: true });
    const resumed = await (await openOn(model, { tools: [timerTool] })).conversation('chat');
    await resumed.settled();
    expect(resultsOf(await resumed.boxes())).toMatchObject([
      { status: 'ok', text: expect.stringMatching(/^It is now/) },
    ]);
  });
});
