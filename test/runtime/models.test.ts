import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.js';
import { usage } from '../../src/testing/index.js';
import { openOn, setUp } from '../support/harness.js';
import { keyLogin, startOpenAi } from '../support/openai.js';
import { serveRuntime, TOKEN } from '../support/server.js';

test.each([
  ['', 'low'],
  ['model_reasoning_effort = "persistent"', 'high'],
])('with the Codex setting %j, `models` names beforehand what each request then uses', async (config, effort) => {
  const agents = [{ name: 'plain' }, { name: 'own', model: 'gpt-5.5' }];
  const { model, runtime, chat } = await setUp(() => 'Hi.', { agents }, { config });
  const check = async (conversation) => {
    const { current } = await conversation.models();
    await conversation.ask('Go.');
    const { body } = model.requests.at(-1);
    expect(current).toMatchObject({ model: body.model, effort: body.reasoning.effort });
    return current;
  };
  expect(await check(chat)).toEqual({ model: 'gpt-6.3-astra', effort, contextLimit: 244_800 });
  const own = await runtime.conversation('own', { agent: 'own' });
  expect(await check(own)).toMatchObject({ model: 'gpt-5.5' });
  await own.update({ model: 'gpt-6-luna', effort: 'xhigh' });
  expect(await check(own)).toMatchObject({ model: 'gpt-6-luna', effort: 'xhigh' });
});

test("the client gets the plan's models, the context used and the rate limits, which a scope is not told", async () => {
  const sizes = [9000, 7000];
  const turn = (_asked, response) => {
    const headers = { 'used-percent': 12.5, 'window-minutes': 300, 'reset-at': 4_000_000_000 };
    for (const [name, value] of Object.entries(headers)) response.setHeader(`x-codex-primary-${name}`, value);
    response.setHeader('x-codex-secondary-used-percent', 40);
    return ['Hi.', usage(sizes.shift())];
  };
  const runtime = await openOn(await startOpenAi({ login: keyLogin('sk-stored'), turn }));
  const client = connect({ url: (await serveRuntime(runtime)).url, token: TOKEN });
  const chat = await client.conversation('chat');
  const { current, available, rateLimits } = await chat.models();
  expect([current.model, rateLimits, chat.status().contextTokens]).toEqual([available[0].model, [], undefined]);
  expect(available.find(({ model }) => model === 'gpt-5.5')).toEqual({
    model: 'gpt-5.5',
    description: expect.any(String),
    efforts: ['low', 'medium', 'high', 'xhigh'],
    defaultEffort: 'medium',
  });
  expect(JSON.stringify(available)).not.toMatch(/persistent|codex-auto-review/);

  await chat.ask('One.');
  const { outputTokens } = (await client.describe('chat')).status.usage;
  await chat.ask('Two.');
  expect((await client.describe('chat')).status.contextTokens).toBe(7000 + outputTokens);
  const models = await chat.models();
  // Codex rounds the share that the provider reports.
  expect(models.rateLimits).toEqual([{ usedPercent: 13, windowMinutes: 300, resetsAt: 4e12 }, { usedPercent: 40 }]);
  expect(await (await runtime.conversation('chat')).models()).toEqual(models);
  const authorize = () => ({ context: { tenant: 'acme' } });
  await chat.update({ context: authorize().context });
  const tenant = connect({ url: (await serveRuntime(runtime, { token: undefined, authorize })).url });
  expect(await (await tenant.conversation('chat')).models()).toEqual({ ...models, rateLimits: [] });
});
