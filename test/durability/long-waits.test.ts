import { describe, expect, test } from 'vitest';
import { eventOf, heldTool } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';
import { SHORT_LEASE, startOwner } from '../support/owners.js';
import { onEachStore } from '../support/places.js';

const job = heldTool('job', { run: (_input, { defer }) => defer() }).tool;
const bothDeferred = ({ status }) => status?.calls.filter(({ deferred }) => deferred).length === 2;

/** A turn that closes leaves an Agent Response after its calls, which are boxes 3 and 4. */
const turnClosed = ({ box }) => box?.type === 'Agent Response' && box.id > 4;

/** The model is asked once more, when both calls have ended. `end(index, text)` ends one. */
async function expectWaitForBoth(model, chat, end) {
  await end(0, 'one');
  const { status } = await eventOf(chat, (event) => event.status?.calls.length === 1);
  expect(status.state).toBe('waiting');
  await end(1, 'two');
  await chat.settled();
  expect(model.requests.slice(1).map(({ results }) => results.map(({ text }) => text))).toEqual([['one', 'two']]);
}

const resolving = (chat, calls) => (index, result) => chat.resolve(calls[index].callId, { result });

onEachStore((newPlace) => {
  describe('a wait for all goes on', () => {
    test('past waitMs', async () => {
      const held = [heldTool('first'), heldTool('second')];
      const { model, open } = await newPlace(takeOrders);
      const runtime = await open({ tools: held.map(({ tool }) => tool), limits: { waitMs: 50 } });
      const chat = await runtime.conversation('chat');
      await chat.send('Run first second');
      await eventOf(chat, turnClosed);
      await expectWaitForBoth(model, chat, (index, text) => held[index].finish(text));
    });

    test.each(['conversation', 'runtime'])('after its %s is closed', async (closed) => {
      const { model, open } = await newPlace(takeOrders);
      const options = { tools: [job], limits: { parkMs: 60_000 } };
      const runtime = await open(options);
      const before = await runtime.conversation('chat');
      await before.send('Run job job');
      const { calls } = (await eventOf(before, (event) => bothDeferred(event) && event.status.state === 'waiting'))
        .status;
      await (closed === 'runtime' ? runtime : before).close();
      const chat = await (await open(options)).conversation('chat');
      await expectWaitForBoth(model, chat, resolving(chat, calls));
    });

    test('after a crash', async () => {
      const place = await newPlace(takeOrders);
      const owner = await startOwner(place, { ...SHORT_LEASE, limits: { parkMs: 60_000 } });
      await owner.chat('send', 'Run job job');
      const runtime = await place.open({ tools: [job] });
      const events = await runtime.events('chat');
      const { status } = await eventOf(
        { events: () => events },
        (event) => bothDeferred(event) && event.status.state === 'waiting',
      );
      // That the tools have returned is stored just after the deferrals.
      await expect.poll(() => place.sql(`SELECT 1 FROM ${place.table} WHERE unfinished`)).toEqual([]);
      await owner.kill();
      const chat = await runtime.conversation('chat');
      await expectWaitForBoth(place.model, chat, resolving(chat, status.calls));
    });
  });
});
