import { describe, expect, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { readToolBox } from '../../src/state/index.js';
import { call, calls } from '../../src/testing/index.js';
import { eventOf, heldTool, resultsOf, stateOf } from '../support/harness.js';
import { takeOrders } from '../support/orders.js';
import { onEachStore } from '../support/places.js';

const leadWith = (name, tools) => ({
  agents: [agent({ name: 'lead', tools: [subagent(agent({ name, description: 'Helps.', tools }))] })],
});

onEachStore((newPlace) => {
  test('a child that ends its turn with a call open wakes its parent once, with its words', async () => {
    const { model, open } = await newPlace((request) => {
      const { message, fresh, results, boxes } = request;
      if (message === 'Serve.') return calls([call('server')], { wait: 'none' });
      if (boxes[0].contents === 'Serve.' && results.length === 0) return 'The server is up.';
      const told = fresh.some(
        ({ type, contents }) => type === 'Tool Message' && contents.includes('The server is up.'),
      );
      return told ? 'I hear that it is up.' : takeOrders(request);
    });
    const server = heldTool('server');
    const chat = await (await open(leadWith('helper', [server.tool]))).conversation('chat');
    await chat.send('Delegate Serve.');
    await expect.poll(async () => (await chat.boxes()).at(-1)?.contents).toBe('I hear that it is up.');
    const { status } = await stateOf(chat, 'waiting');
    expect(status.calls).toMatchObject([{ name: 'helper' }]);

    server.finish('shut down');
    await chat.settled();
    const boxes = await chat.boxes();
    expect(boxes.filter(({ type }) => type === 'Tool Message').map(readToolBox)).toMatchObject([
      { callId: status.calls[0].callId, message: expect.stringContaining('The server is up.') },
    ]);
    expect(resultsOf(boxes)).toMatchObject([{ status: 'ok', text: expect.stringMatching(/Got shut down\.$/) }]);
    expect(model.requests.filter((request) => request.boxes[0].contents === 'Delegate Serve.')).toHaveLength(3);
  });

  describe.each([
    ['whose agent was renamed', 'assistant', () => undefined],
    [
      'with a damaged box',
      'helper',
      () => "UPDATE boxes SET box = 'oops' WHERE box LIKE '%\"User Message\",\"Run work%'",
    ],
    ['with a damaged record', 'helper', ({ table }) => `UPDATE ${table} SET record = '{"' WHERE parent IS NOT NULL`],
  ])('a child %s', (_, name, damage) => {
    /** The runtime that follows the one in which the child was at work. */
    async function afterRestart() {
      const place = await newPlace(takeOrders);
      const work = heldTool('work', { rerun: true });
      const before = await place.open(leadWith('helper', [work.tool]));
      const chat = await before.conversation('chat');
      await chat.send('Delegate Run work');
      await work.started;
      await eventOf(chat, ({ status }) => status?.calls[0]?.deferred);
      await before.close({ drainMs: 0 });
      if (damage(place)) await place.sql(damage(place));
      return place.open(leadWith(name, [work.tool]));
    }

    async function expectUsable(chat) {
      expect(resultsOf(await chat.boxes())).toMatchObject([{ status: 'error' }]);
      await chat.stop();
      await chat.send('Hello.');
      await expect.poll(async () => (await chat.boxes()).at(-1).contents).toBe('Answer 2.');
      await chat.settled();
    }

    test.each([
      ['the parent is opened', (runtime) => runtime.conversation('chat')],
      ['only resumeAll is called', (runtime) => runtime.resumeAll()],
    ])("gives its parent's call an error result when %s", async (_when, resume) => {
      const runtime = await afterRestart();
      await resume(runtime);
      await expect.poll(async () => (await runtime.describe('chat')).status.state).toBe('quiet');
      expect((await runtime.read('chat')).at(-1).contents).toMatch(/^Got /);
      await expectUsable(await runtime.conversation('chat'));
    });

    test('leaves a parent that is stopped first usable', async () => {
      const chat = await (await afterRestart()).conversation('chat', { resume: false });
      await chat.stop();
      await expectUsable(chat);
    });
  });
});
