import { expect, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { call, calls, usage } from '../../src/testing/index.js';
import { resultsOf } from '../support/harness.js';
import { onEachStore } from '../support/places.js';

/** A lead that gives a task to as many children as its message says. Each child's answer costs `childTokens`. */
function delegating(childTokens: number) {
  return ({ message }) => {
    if (message === 'Work.') return ['Done.', usage(childTokens)];
    const tasks = Array.from({ length: Number(message ?? 0) }, () => call('helper', { task: 'Work.' }));
    return [message ? calls(tasks) : 'All done.', usage(100)];
  };
}

const agents = [agent({ name: 'lead', tools: [subagent(agent({ name: 'helper' }))], budget: { tokens: 10_000 } })];

onEachStore((newPlace) => {
  async function start(childTokens: number) {
    const { open, model } = await newPlace(delegating(childTokens));
    const runtime = await open({ agents });
    const answers = () => model.requests.filter(({ message }) => message === 'Work.').length;
    return { runtime, answers, chat: await runtime.conversation('chat') };
  }

  test('20 sub-agents at once cannot overrun a budget', async () => {
    const { chat, answers } = await start(8000);
    await expect(chat.ask('20')).rejects.toMatchObject({ code: 'budget_exceeded' });
    expect(answers()).toBeLessThanOrEqual(3);
  });

  test('sub-agents whose estimates do not fit wait their turn, and none stalls while tokens are left', async () => {
    const { chat } = await start(100);
    expect(await chat.ask('6')).toBe('All done.');
    expect(resultsOf(await chat.boxes()).map(({ status }) => status)).toEqual(Array(6).fill('ok'));
  });

  test("a runtime that has only the child's agent cannot run it outside its parent's budget", async () => {
    const { open, model } = await newPlace(delegating(20_000));
    const whole = await open({ agents });
    await expect((await whole.conversation('chat')).ask('1')).rejects.toMatchObject({ code: 'budget_exceeded' });
    const [{ id }] = await whole.list({ parent: 'chat' });
    await whole.close();

    const requests = model.requests.length;
    const partial = await open({ agents: [agent({ name: 'helper' })] });
    await (await partial.conversation(id)).send('Work.');
    expect(await partial.describe(id)).toMatchObject({ paused: true, status: { queued: ['Work.'] } });
    expect(model.requests).toHaveLength(requests);
  });

  test('the tokens of a deleted child still count', async () => {
    const { runtime, chat, answers } = await start(8000);
    await chat.ask('1');
    for (const { id } of await runtime.list({ parent: 'chat' })) await runtime.delete(id);
    await expect(chat.ask('1')).rejects.toMatchObject({ code: 'budget_exceeded' });
    expect(answers()).toBe(2);
  });
});
