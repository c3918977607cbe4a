import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { readCallEnd } from '../../src/state/index.js';
import { eventOf, heldTool, resultsOf } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';
import { SHORT_LEASE, startOwner } from '../support/owners.js';
import { onEachStore } from '../support/places.js';

const never = () => new Promise(() => {});

onEachStore((newPlace) => {
  describe.each([
    ['approval', { approval: true }, {}],
    ['a slot', {}, { concurrentTools: 1 }],
  ])('a call that awaits %s', (_, options, limits) => {
    test.each([
      ['stopped', (chat) => chat.stop()],
      [
        'cancelled',
        async (chat, calls) => {
          for (const { callId } of calls.toReversed()) await chat.cancel(callId);
        },
      ],
    ])('and is %s never started, unlike the one that was running', async (ending, end) => {
      const [running, waiting] = [heldTool('running'), heldTool('waiting', options)];
      const { open } = await newPlace(takeOrders);
      const chat = await (await open({ tools: [running.tool, waiting.tool], limits })).conversation('chat');
      await chat.send('Run running waiting');
      await running.started;
      const isReady = ({ status }) => status?.calls.length === 2 && (!options.approval || status.calls[1].approval);
      const { calls } = (await eventOf(chat, isReady)).status;
      await end(chat, calls);
      await chat.settled();

      const results = resultsOf(await chat.boxes());
      const [ran, waited] = calls.map(({ callId }) => results.find((result) => result.callId === callId));
      expect(readCallEnd(waited)).toMatchObject({ ending, neverStarted: true });
      expect(readCallEnd(waited)).not.toHaveProperty('startedAt');
      expect(waited).toMatchObject({ status: 'error', text: expect.stringMatching(/nothing ran/i) });
      expect(waited.text).not.toContain('may have');
      expect(waiting.runs).toEqual([]);

      expect(readCallEnd(ran)).toMatchObject({ ending, startedAt: expect.any(Number) });
      expect(readCallEnd(ran).neverStarted).toBeFalsy();
      expect(ran.text).not.toMatch(/nothing ran/i);
    });
  });

  test.each(['preview', 'approval', 'schema'])(
    "a call whose tool's %s kills the process gets an error result after the fourth crash",
    async (hook) => {
      const place = await newPlace(takeOrders);
      const outcomes = [];
      while (outcomes.length < 5) {
        const owner = await startOwner(place, SHORT_LEASE);
        const asked = owner.chat('ask', `Run fatal_${hook}`, { key: 'once' });
        outcomes.push(
          await asked.then(
            () => 'lived',
            ({ code }) => (code === 'crash_loop' ? 'lived' : code),
          ),
        );
        if (outcomes.at(-1) !== 'lived') continue;
        expect(resultsOf(await owner.chat('boxes'))).toMatchObject([{ status: 'error' }]);
        expect(await owner.chat('ask', 'Hello.')).toBe('Answer 2.');
      }
      expect(outcomes).toEqual(['died', 'died', 'died', 'died', 'lived']);
    },
  );

  describe('past checkMs', () => {
    async function setUp(options) {
      const slow = heldTool('slow', options);
      slow.finish('slow ran');
      const { open } = await newPlace(takeOrders);
      const chat = await (await open({ tools: [slow.tool], limits: { checkMs: 50 } })).conversation('chat');
      await chat.send('Run slow');
      return { chat, slow };
    }

    test.each([
      ['approval', { approval: never }],
      ['schema', { input: z.object({}).refine(never) }],
    ])("a call whose tool's %s has not answered gets an error result that names the limit", async (_, options) => {
      const { chat, slow } = await setUp(options);
      await chat.settled();
      expect(resultsOf(await chat.boxes())).toMatchObject([
        { status: 'error', text: expect.stringContaining('checkMs') },
      ]);
      expect(slow.runs).toEqual([]);
    });

    test('a preview that has not answered names the limit, and the call can still be approved', async () => {
      const { chat } = await setUp({ approval: true, preview: never });
      const { callId, preview } = await eventOf(chat, ({ type }) => type === 'approval');
      expect(preview.text).toContain('checkMs');
      await chat.decide(callId, true);
      await chat.settled();
      expect(resultsOf(await chat.boxes())).toMatchObject([{ status: 'ok', text: 'slow ran' }]);
    });
  });
});
