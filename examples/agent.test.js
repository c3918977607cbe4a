// Test your agent on the real Codex, with a script in place of the model: no account, no network.
// Run it with: node --test examples/agent.test.js
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open, tool } from 'meanwhile-codex';
import { call, calls, scriptedModel } from 'meanwhile-codex/testing';
import { z } from 'zod';

const stock = tool({
  name: 'stock',
  description: 'Count the items in stock.',
  input: z.object({ item: z.string() }),
  run: ({ item }) => ({ bolts: 12, nuts: 30 })[item],
});

test('both results reach the model together, and its answer is typed', async (t) => {
  const model = await scriptedModel(({ message, results }) => {
    // One native call starts both, and the model is next asked when both have ended.
    if (message) return calls([call('stock', { item: 'bolts' }), call('stock', { item: 'nuts' })], { wait: 'all' });
    return JSON.stringify({ left: results.reduce((sum, { text }) => sum + Number(text), 0) });
  });
  const runtime = await open({ data: model.data, codex: model.codex, tools: [stock] });
  t.after(async () => {
    await runtime.close();
    await model.close();
  });

  const chat = await runtime.conversation('shop');
  const answer = await chat.ask('How many bolts and nuts are left?', { schema: z.object({ left: z.int() }) });

  assert.deepEqual(answer, { left: 42 });
  assert.equal(model.requests.length, 2);
  assert.match(model.requests[0].instructions, /Count the items in stock/);
});
