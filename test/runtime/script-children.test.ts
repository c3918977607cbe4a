import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { call, script } from '../../src/testing/index.js';
import { deferred, heldTool, setUp } from '../support/harness.js';

test("a sub-agent's answer that came after its script had thrown is reused as the value, not as the model read it", async () => {
  const gate = heldTool('gate');
  const childAsked = deferred();
  const ready = tool({ name: 'ready', description: 'Waits.', input: z.object({}), run: () => childAsked.promise });
  const counter = subagent(agent({ name: 'counter', tools: [gate.tool] }), { output: z.object({ count: z.number() }) });
  const counting = 'tools.counter({ task: "Count." })';
  const { chat, model } = await setUp(
    ({ message, results: [result], instructions }) => {
      if (!instructions.includes('counter')) {
        childAsked.resolve();
        return result ? '{"count":3}' : call('gate', {});
      }
      if (message === 'Start.') return script(`${counting}; await tools.ready({}); throw new Error('Oops.');`);
      return message ? script(`return (await ${counting}).count + 1;`, { reuse: 3 }) : result.text;
    },
    { tools: [counter, ready] },
  );
  await chat.send('Start.');
  await model.request(({ results }) => results[0]?.text.includes('Oops.'));
  gate.finish('');
  await chat.settled();
  expect(await chat.ask('Mend it.')).toMatch(/: 1 reused\..*\nReturned:\n> 4$/s);
});
