// Test your agent on the real Codex, with a script in place of the model: no account, no network.
// Run it with: node --test examples/agent.test.js
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open, tool } from 'meanwhile-codex';
import { call, scriptedModel } from 'meanwhile-codex/testing';
import { z } from 'zod';

const stock = tool({
  name: 'stock',
  description: 'Count the items in stock.',
  input: z.object({ item: z.string() }),
  run: ({ item }) => ({ bolts: 12, nuts: 0 })[item],
});

test("the tool's result reaches the model, and its answer is typed", async (t) => {
  const model = await scriptedModel(({ message, results }) => {
    if (message) return call('stock', { item: 'bolts' });
    // With no result yet, the model ends its turn, and is woken when one comes.
    return results[0] && `{"left": ${results[0].text}}`;
  });
  const runtime = await open({ data: model.data, codex: model.codex, tools: [stock] });
  t.after(async () => {
    await runtime.close();
    await model.close();
  });

  const chat = await runtime.conversation('shop');
  const answer = await chat.ask('How many bolts are left?', { schema: z.object({ left: z.int() }) });

  assert.deepEqual(answer, { left: 12 });
  assert.match(model.requests[0].instructions, /Count the items in stock/);
});
