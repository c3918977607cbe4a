import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { askUser } from '../../src/tools/index.js';
import { serveScopes } from '../clients/tenant-support.js';
import { eventOf, setUp } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { callMessage, callsThat, returnedIn, scriptMessage, scriptWriter } from '../support/scripts.js';

const WHICH = { question: 'Which account?', choices: ['Main', 'Savings'] };
const questionIn = (chat) => eventOf(chat, ({ type }) => type === 'question');
const lastWords = async (chat) => chat.settled().then(async () => (await chat.boxes()).at(-1).contents);

onEachStore((newPlace) => {
  test("the question of a sub-agent's script parks, outlives its runtime, and is answered at the root", async () => {
    const { open, model } = await newPlace(scriptWriter);
    const helper = agent({ name: 'helper', tools: [askUser()] });
    const options = { agents: [agent({ name: 'lead', tools: [subagent(helper)] })], limits: { parkMs: 0, waitMs: 1 } };
    const first = await open(options);
    const chat = await first.conversation('chat');
    const code = `return [await tools.ask_user(${JSON.stringify(WHICH)}), await tools.ask_user({ question: 'Why?' })]`;
    await chat.send(callMessage('helper', { task: scriptMessage(code) }));
    const { callId, question, conversationId } = await questionIn(chat);
    expect(question).toEqual({ text: 'Which account?', choices: ['Main', 'Savings'] });
    expect(chat.status().calls.at(-1)).toMatchObject({ callId, conversationId, name: 'ask_user', question });
    await first.close();

    const second = await open(options);
    const asking = async () => (await second.list({ state: 'needsAnswer' })).map(({ id }) => id).sort();
    expect([await asking(), await second.list({ state: 'needsApproval' })]).toEqual([['chat', conversationId], []]);
    const again = await second.conversation('chat');
    expect(await again.resolve(callId, { result: 'Savings' })).toBe(true);
    expect(await again.resolve(callId, { result: 'Main' })).toBe(false);
    const [next] = await callsThat(again, (call) => call.question?.text === 'Why?');
    await again.resolve(next.callId, { result: '42' });
    expect(returnedIn(await lastWords(again))).toEqual(['Savings', '42']);
    expect([await asking(), model.requests.length]).toEqual([[], 4]);
  });
});

test('a scope with no rights answers a question, and resolves nothing else', async () => {
  const job = tool({ name: 'job', description: '', input: z.object({}), run: (_input, { defer }) => defer() });
  const helper = agent({ name: 'helper', tools: [askUser(), job] });
  const { runtime } = await setUp(scriptWriter, { agents: [agent({ name: 'lead', tools: [job, subagent(helper)] })] });
  const { client } = serveScopes(runtime, {
    acme: { context: { tenant: 'acme' } },
    other: { context: { tenant: 'b' } },
  });
  const remote = client({ token: 'acme' });
  const chat = await remote.conversation('mine');
  await chat.send(callMessage('job'));
  const [own] = await callsThat(chat, (call) => call.deferred);
  await chat.send(
    callMessage('helper', {
      task: scriptMessage(`await Promise.all([tools.job({}), tools.ask_user({ question: 'Go?' })])`),
    }),
  );
  const { callId, conversationId } = await questionIn(chat);
  const [childs] = await callsThat(
    await remote.conversation(conversationId),
    (call) => call.name === 'job' && call.deferred,
  );
  for (const other of [own, childs])
    await expect(chat.resolve(other.callId, { result: 'paid' })).rejects.toMatchObject({ code: 'forbidden' });
  expect(await client({ token: 'other' }).list({ state: 'needsAnswer' })).toEqual([]);
  expect(await remote.list({ state: 'needsAnswer' })).toHaveLength(2);
  expect([await chat.resolve(callId, { result: 'Yes' }), await chat.resolve(callId, { result: 'Yes' })]).toEqual([
    true,
    false,
  ]);
});

test('a question is checked and redacted, and can be declined or time out', async () => {
  const tools = [askUser(), { ...askUser({ timeoutMs: 1 }), name: 'ask_briefly' }];
  const { chat } = await setUp(scriptWriter, { tools, redact: (text) => text.replaceAll('4242', '****') });
  expect(await chat.ask(callMessage('ask_user', { question: ' ' }))).toContain(
    'question: expected 1 to 10000 characters',
  );
  expect(await chat.ask(callMessage('ask_briefly', WHICH))).toBe('Timed out: nobody answered before the deadline.');
  const reply = chat.ask(callMessage('ask_user', { question: 'Card 4242?', choices: ['4242'] }));
  const { callId, question } = await questionIn(chat);
  expect(question).toEqual({ text: 'Card ****?', choices: ['****'] });
  await chat.resolve(callId, { error: 'I will not say.' });
  expect(await reply).toBe('I will not say.');
});
