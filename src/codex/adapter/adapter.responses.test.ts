import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapterOn, drain, runTurn, THREAD } from '../../../test/support/adapter.js';
import { startModel } from '../../../test/support/harness.js';
import { call, fail, keepGoing, say, think, usage } from '../../testing/index.js';

// What the real binary makes of the responses that real providers give.

async function start(script, options?) {
  const model = await startModel(script, options);
  return { model, adapter: adapterOn(model.codex) };
}

const only = (events, wanted) => events.filter(({ type }) => type === wanted);

describe('a response', () => {
  test('keeps the phase of each message, and every kind of token', async () => {
    const reply = [say('Hm.', { phase: 'commentary' }), say('Yes.', { phase: 'final' }), 'Bye.'];
    const { adapter } = await start([[...reply, usage(100, { cached: 50, cacheWrite: 20, reasoning: 7 })]]);
    const events = await runTurn(adapter);
    expect(only(events, 'text').map(({ text, phase }) => [text, phase])).toEqual([
      ['Hm.', 'commentary'],
      ['Yes.', 'final'],
      ['Bye.', undefined],
    ]);
    expect(only(events, 'responseEnd').map((event) => event.usage)).toEqual([
      { inputTokens: 100, cachedInputTokens: 50, cacheWriteInputTokens: 20, outputTokens: 10, reasoningTokens: 7 },
    ]);
  });

  test.each([
    ['detailed', 'model_reasoning_summary = "detailed"', 'One.\n\nTwo.\n\nThree.'],
    [undefined, 'model_reasoning_summary = "none"', ''],
  ])('has its reasoning summarised as the settings say: %s', async (summary, config, text) => {
    const { model, adapter } = await start([[think('One.', 'Two.'), think('Three.'), 'Done.']], { config });
    const deltas = only(await runTurn(adapter), 'reasoning').map((event) => event.text);
    expect(deltas.join('')).toBe(text);
    expect(model.requests[0].body.reasoning.summary).toBe(summary);
  });

  test('with end_turn false is followed by another in the same turn', async () => {
    const { adapter } = await start([['One.', keepGoing()], 'Two.']);
    const types = (await runTurn(adapter)).map(({ type }) => type);
    expect(types).toEqual(['delta', 'text', 'responseEnd', 'delta', 'text', 'responseEnd', 'completed']);
  });
});

describe('a turn', () => {
  test('sends its output schema, as strict, with each of its requests and no later one', async () => {
    const outputSchema = { type: 'object', properties: {}, required: [], additionalProperties: false };
    const { model, adapter } = await start([call('a'), '{}', 'Free.']);
    const thread = await adapter.startThread(THREAD);
    await drain(await thread.startTurn('Go.', { outputSchema }));
    await drain(await thread.startTurn('Again.'));
    expect(model.requests.map((request) => request.outputSchema)).toEqual([outputSchema, outputSchema, undefined]);
    expect(model.requests[0].body.text.format.strict).toBe(true);
  });

  test('puts history first, with its roles, and shares a cache key only with its own thread', async () => {
    const { model, adapter } = await start(() => 'Hi.');
    const thread = await adapter.startThread(THREAD);
    const history = [
      { role: 'user', input: 'Before.' },
      { role: 'assistant', input: 'Earlier.' },
    ];
    await drain(await thread.startTurn('Now.', { history }));
    await drain(await thread.startTurn('Later.'));
    await runTurn(adapter);
    expect(model.requests[0].body.input.slice(-3)).toMatchObject([
      { role: 'user', content: [{ type: 'input_text', text: 'Before.' }] },
      { role: 'assistant', content: [{ type: 'output_text', text: 'Earlier.' }] },
      { role: 'user', content: [{ type: 'input_text', text: 'Now.' }] },
    ]);
    const [first, ...later] = model.requests.map(({ body }) => body.prompt_cache_key);
    expect(later.map((key) => key === first)).toEqual([true, false]);
  });
});

describe('a failure', () => {
  test("that would only happen again costs one request with Codex's own retry settings", async () => {
    const { model, adapter } = await start(({ text }) => (text.endsWith('Next.') ? 'Fine.' : ['So', fail(text)]));
    const config = join(model.codex.home, 'config.toml');
    await writeFile(config, (await readFile(config, 'utf8')).replace(/^\w+_max_retries.*$/gm, ''));
    const faults = {
      contentFilter: 'provider_refused',
      invalidPrompt: 'provider_refused',
      outputLimit: 'output_limit',
    };
    for (const [fault, code] of Object.entries(faults)) {
      const thread = await adapter.startThread(THREAD);
      expect((await drain(await thread.startTurn(fault))).at(-1).error).toMatchObject({ code, transient: false });
      expect(await drain(await thread.startTurn('Next.'))).toContainEqual({ type: 'text', text: 'Fine.' });
      expect(model.requests.filter(({ text }) => text === fault)).toHaveLength(1);
    }
  });

  test("gives only the status and title of a proxy's page", async () => {
    const { adapter } = await start([fail('proxyPage')]);
    const { error } = (await runTurn(adapter)).at(-1);
    expect(error.message).toMatch(/^[^<]*502 Bad Gateway: a web page titled "Scripted: bad gateway"$/);
  });
});
