import { expect, onTestFinished, test, vi } from 'vitest';
import { deferred, eventOf, setUp } from '../support/harness.js';
import { connect, everything, listen } from '../support/mcp.js';
import { callMessage, scriptWriter } from '../support/scripts.js';

const ASK = 's__trigger-elicitation-request';

/** Starts a call, and gives its question. `answer` throws if the answer is refused. */
async function asked(use, conversationId, name = ASK, input = {}) {
  const asking = deferred();
  const askPerson = (question) =>
    new Promise((resolve) => asking.resolve({ ...question, answer: (answer) => resolve(question.read(answer)) }));
  const outcome = use(name, input, { conversationId, askPerson });
  return { outcome, ...(await asking.promise) };
}

test("a server's question goes to the person through the call, unredacted and without the model", async () => {
  const { chat, runtime, model } = await setUp(scriptWriter, {
    tools: [(await connect(everything)).source],
    redact: (text) => text.replaceAll('Plum@example.com', '[address]'),
  });
  const reply = chat.ask(callMessage(ASK));
  const { callId, question } = await eventOf(chat, ({ type }) => type === 'question');
  expect(question).toMatchObject({ text: expect.stringContaining('Please provide'), schema: { required: ['name'] } });
  expect(await runtime.list({ state: 'needsAnswer' })).toHaveLength(1);
  await expect(chat.resolve(callId, { result: 'Plum' })).rejects.toThrow(/JSON object with the form's fields: name/);
  await expect(chat.resolve(callId, { result: { name: 1 } })).rejects.toMatchObject({ code: 'invalid_argument' });
  expect(await chat.resolve(callId, { result: { name: 'For another question' } }, { repeat: 1 })).toBe(false);
  // The form would refuse "[address]" as an address.
  expect(await chat.resolve(callId, { result: '{"name":"Plum","email":"Plum@example.com"}' })).toBe(true);
  expect(await chat.resolve(callId, { result: { name: 'Late' } })).toBe(false);
  expect(await reply).toMatch(/- Name: Plum\n[\s\S]*\[address\]/);
  expect([model.requests.length, await runtime.list({ state: 'needsAnswer' })]).toEqual([2, []]);
  expect(model.requests[1].text).not.toContain('Please provide');
});

test('over HTTP, each conversation gets its own question, and answers are checked', async () => {
  const { use } = await connect({ url: (await listen()).url });
  const [one, two] = await Promise.all([asked(use, 'one'), asked(use, 'two')]);
  const accept = (result) => () => one.answer({ result });
  expect(accept({})).toThrow(/required property 'name'/);
  expect(accept({ name: 'A', integer: 101, email: 'a' })).toThrow(/email.*<= 100/);
  expect(accept({ name: 'A', age: 3 })).toThrow(/nothing is asked about age/);
  two.answer({ error: 'No.' });
  accept({ name: 'A', email: null })();
  expect((await one.outcome).text).toMatch(/Name: A\n- Favorite Integer: 42/);
  expect((await two.outcome).text).toContain('declined');

  const url = 'https://notes.example/connect';
  const page = await asked(use, 'one', 's__trigger-url-elicitation', { url });
  expect(page.question.url).toBe(url);
  page.answer({ result: 'Yes.' });
  expect((await page.outcome).text).toContain('"action": "accept"');
});

test('a question is cancelled with its call, when nobody answers, and when it could be for two users', async () => {
  const { use } = await connect(everything);
  const first = await asked(use, 'one');
  const unclear = use(ASK, {}, { conversationId: 'two' });
  expect((await unclear).text).toContain('cancelled');
  expect(unclear.said).toMatchObject({ notify: [], progress: [expect.stringMatching(/for which call/)] });
  first.outcome.cancel();
  await first.outcome;
  expect(first.signal.aborted).toBe(true);

  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const { outcome } = await asked(use, 'one');
  await vi.advanceTimersByTimeAsync(15 * 60_000);
  vi.useRealTimers();
  expect((await outcome).text).toContain('cancelled');
  expect(outcome.said.progress).toEqual([expect.stringMatching(/no answer in 15 minutes/)]);
});

test('onQuestion asks in place of the call', async () => {
  const onQuestion = vi.fn().mockResolvedValueOnce({ action: 'accept', content: { name: 'Plum' } });
  const { use } = await connect(everything, { onQuestion });
  const user = { conversationId: 'one', context: { user: 7 } };
  expect((await use(ASK, {}, user)).text).toContain('Name: Plum');
  expect(onQuestion.mock.calls[0][0]).toMatchObject({ ...user, server: 's', schema: { required: ['name'] } });

  onQuestion
    .mockResolvedValueOnce({ action: 'accept', content: { name: 1 } })
    .mockRejectedValueOnce(new Error('Gone.'));
  for (const reason of [/must be string/, /Gone/]) {
    const outcome = use(ASK, {}, user);
    expect((await outcome).text).toContain('cancelled');
    expect(outcome.said).toMatchObject({ notify: [], progress: [expect.stringMatching(reason)] });
  }
});
