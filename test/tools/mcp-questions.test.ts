import { EventEmitter, once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { call } from '../../src/testing/index.js';
import { setUp } from '../support/harness.js';
import { connect, everything, listen } from '../support/mcp.js';
import { failure } from '../support/tools.js';

const ASK = 's__trigger-elicitation-request';
const ANSWER = 's__answer_question';
const idIn = (text) => /the question "(\w+)"/.exec(text)?.[1];

async function asked(use, conversationId, name = ASK, input = {}) {
  const messages = new EventEmitter();
  const notify = (text) => messages.emit('text', text);
  const outcome = use(name, input, { conversationId, notify });
  const [text] = await once(messages, 'text');
  const answer = (reply, from = conversationId) =>
    use(ANSWER, { question: idIn(text), ...reply }, { conversationId: from });
  return { outcome, text, answer };
}

test('the model asks the user, and passes on the answer', async () => {
  const script = ({ message, text, results }) => {
    if (message === 'Sign me up.') return call(ASK);
    if (message) return call(ANSWER, { question: idIn(text), action: 'accept', content: { name: message } });
    return results.length > 0 ? 'Noted.' : 'What is your name?';
  };
  const { chat, model } = await setUp(script, { tools: [(await connect(everything)).source] });
  await chat.send('Sign me up.');
  await expect.poll(async () => JSON.stringify(await chat.boxes())).toContain('What is your name?');
  await chat.ask('Plum');
  expect(model.requests.at(-1).text).toContain('- Name: Plum');
});

test('over HTTP, each conversation gets and answers only its own question, and answers are checked', async () => {
  const { use } = await connect({ url: (await listen()).url });
  const [one, two] = await Promise.all([asked(use, 'one'), asked(use, 'two')]);
  const accept = (content) => one.answer({ action: 'accept', content });
  expect(await one.answer({ action: 'decline' }, 'two')).toEqual(failure(/no open question/));
  expect(await accept({})).toEqual(failure(/required property 'name'/));
  expect(await accept({ name: 'A', integer: 101, email: 'a' })).toEqual(failure(/email.*<= 100/));
  expect(await accept({ name: 'A', age: 3 })).toEqual(failure(/nothing is asked about age/));
  await two.answer({ action: 'decline' });
  await accept({ name: 'A', email: null });
  expect((await one.outcome).text).toMatch(/Name: A\n- Favorite Integer: 42/);
  expect((await two.outcome).text).toContain('declined');
  expect(await accept({ name: 'B' })).toEqual(failure(/no open question/));

  const url = 'https://notes.example/connect';
  const page = await asked(use, 'one', 's__trigger-url-elicitation', { url });
  expect(page.text).toContain(`open ${url}`);
  await page.answer({ action: 'accept' });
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
  expect(await first.answer({ action: 'decline' })).toEqual(failure(/no open question/));

  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const { outcome } = await asked(use, 'one');
  await vi.advanceTimersByTimeAsync(15 * 60_000);
  vi.useRealTimers();
  expect((await outcome).text).toContain('cancelled');
  expect(outcome.said.progress).toEqual([expect.stringMatching(/no answer in 15 minutes/)]);
});

test('onQuestion asks in place of the model', async () => {
  const onQuestion = vi.fn().mockResolvedValueOnce({ action: 'accept', content: { name: 'Plum' } });
  const { use, source } = await connect(everything, { onQuestion });
  expect(source.tools().map(({ name }) => name)).not.toContain(ANSWER);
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
