import { describe, expect, test } from 'vitest';
import { readCallEnd } from '../../src/state/index.js';
import { eventOf, heldTool, resultsOf } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';
import { startOwner } from '../support/owners.js';
import { onEachStore } from '../support/places.js';

onEachStore((newPlace) => {
  describe('while another process owns the conversation, a second one can', () => {
    /** The owner runs `hold`, and so keeps the conversation. This runtime has no tools, so it could not do the work. */
    async function setUp(order = 'Run hold') {
      const place = await newPlace(takeOrders);
      const owner = await startOwner(place);
      await owner.chat('send', order);
      await owner.reported('holding');
      const runtime = await place.open();
      const chat = await runtime.conversation('chat');
      const callThat = async (matches) =>
        (await eventOf(chat, ({ status }) => status?.calls.some(matches))).status.calls.find(matches).callId;
      const resultOf = async (callId) =>
        resultsOf([(await eventOf(chat, ({ box }) => box && resultsOf([box])[0]?.callId === callId)).box])[0];
      return { owner, runtime, chat, callThat, resultOf };
    }

    test('send and ask', async () => {
      const { owner, chat } = await setUp();
      expect(await chat.send('Hello.')).toMatchObject({ duplicate: false });
      await eventOf(chat, ({ box }) => box?.contents === 'Answer 2.');
      expect(await chat.ask('Still there?', { wait: 'reply' })).toBe('Answer 3.');
      expect((await owner.chat('status')).calls).toMatchObject([{ name: 'hold' }]);
    });

    test('stop', async () => {
      const { owner, chat } = await setUp();
      await chat.stop();
      await owner.reported('aborted: stopped');
      await chat.settled();
      expect(resultsOf(await chat.boxes()).map(readCallEnd)).toMatchObject([{ ending: 'stopped' }]);
    });

    test('cancel, and wait for the answer that follows', async () => {
      const { owner, chat, callThat } = await setUp();
      const callId = await callThat(({ name }) => name === 'hold');
      expect([await chat.cancel(callId), await chat.cancel(callId)]).toEqual([true, false]);
      await owner.reported('aborted: cancelled');
      await chat.settled();
      expect((await chat.boxes()).at(-1).contents).toMatch(/^Got .*cancel/i);
    });

    test('decide', async () => {
      const { chat, callThat, resultOf } = await setUp('Run hold deploy');
      const callId = await callThat(({ approval }) => approval);
      expect([await chat.decide(callId, true), await chat.decide(callId, false)]).toEqual([true, false]);
      // A message ends the wait for all, which brings the result into history.
      await eventOf(chat, ({ status }) => status?.calls.length === 1);
      await chat.send('Done?');
      expect(await resultOf(callId)).toMatchObject({ status: 'ok', text: 'deploy ran in the owner' });
    });

    test('resolve', async () => {
      const { chat, callThat, resultOf } = await setUp('Run hold job');
      const callId = await callThat(({ deferred }) => deferred);
      expect(await chat.resolve(callId, { result: 'passed' })).toBe(true);
      expect(await chat.resolve(callId, { result: 'late' })).toBe(false);
      await chat.send('Done?');
      expect(await resultOf(callId)).toMatchObject({ status: 'ok', text: 'passed' });
    });

    test('delete', async () => {
      const { owner, runtime } = await setUp();
      await runtime.delete('chat');
      await owner.reported('aborted');
      await expect(runtime.describe('chat')).rejects.toMatchObject({ code: 'not_found' });
    });
  });

  describe('after resumeAll, a runtime takes over the work of an owner that', () => {
    async function expectTakeover(place, endOwner) {
      const hold = heldTool('hold', { rerun: true });
      hold.finish('the second run');
      const runtime = await place.open({ tools: [hold.tool] });
      expect(await runtime.resumeAll()).toEqual([]);
      await endOwner();
      await expect.poll(async () => (await runtime.read('chat')).at(-1).contents).toBe('Got the second run.');
      expect(hold.runs).toHaveLength(1);
    }

    test('then closes', async () => {
      const place = await newPlace(takeOrders);
      const hold = heldTool('hold', { rerun: true });
      const old = await place.open({ tools: [hold.tool] });
      await (await old.conversation('chat')).send('Run hold');
      await hold.started;
      await expectTakeover(place, () => old.close({ drainMs: 0 }));
    });

    test('is then killed', async () => {
      const place = await newPlace(takeOrders);
      const owner = await startOwner(place);
      await owner.chat('send', 'Run hold');
      await owner.reported('holding');
      await expectTakeover(place, async () => {
        await owner.kill();
        // A lease that was short from the start could run out while its owner was only slow.
        const ofOwner = 'id IN (SELECT owner_id FROM conversations)';
        if (place.url) await place.sql(`UPDATE nodes SET lease = '1 millisecond' WHERE ${ofOwner}`);
      });
    });
  });
});
