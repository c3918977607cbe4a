import { expect, test } from 'vitest';
import { agent } from '../../src/index.js';
import { calls, pause, search } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, outline, setUp } from '../support/harness.js';

const searcher = (options = {}) => agent({ name: 'searcher', webSearch: true, ...options });
const tides = search('tides', { result: 'High at noon.' });
const RECORDED = 'Web Search: Searched for: tides\nResult:\nHigh at noon.';
const said = async (chat) => outline(await chat.boxes()).filter((line) => line !== 'Agent Response: ');

test('a web.run search is a box, and its result reaches the model once, in the same turn', async () => {
  const { model, chat } = await setUp([['Looking.', tides], ({ found }) => found[0], 'Welcome.'], {
    agents: [searcher()],
  });
  expect(await chat.ask('When is high tide?')).toBe('High at noon.');
  expect(await said(chat)).toEqual([
    'User Message: When is high tide?',
    'Agent Response: Looking.',
    RECORDED,
    'Agent Response: High at noon.',
  ]);
  expect(model.requests).toHaveLength(2);
  await chat.ask('Thanks.');
  expect(JSON.stringify(model.requests[2].body).match(/Searched for/g)).toBeNull();
});

test('a hosted search is a box, and costs no further request', async () => {
  const { model, chat } = await setUp([[tides, 'At noon.']], { agents: [searcher({ model: 'gpt-5.5' })] });
  expect(await chat.ask('When is high tide?')).toBe('At noon.');
  expect((await said(chat)).slice(1)).toEqual(['Web Search: Searched for: tides', 'Agent Response: At noon.']);
  expect(model.requests).toHaveLength(1);
});

test.each(['gpt-6.3-astra', 'gpt-5.5'])('on %s, only the agent that asks for search has it', async (model) => {
  const agents = [agent({ name: 'plain', model }), searcher({ model })];
  const { runtime, chat } = await setUp(({ tools }) => tools.join(), { agents });
  const searching = await runtime.conversation('searching', { agent: 'searcher' });
  expect(await searching.ask('Which tools?')).toContain('web');
  expect(await chat.ask('Which tools?')).toBe('call_ktool,message_user');
});

test('a message that comes during a search is answered, with the result still in view', async () => {
  const sent = deferred();
  const script = ({ message, text }) => {
    if (message === 'When is high tide?') return [pause(sent.promise), tides];
    return message ? `Noted: ${/High at \w+/.exec(text)}` : 'Too early.';
  };
  const { model, chat } = await setUp(script, { agents: [searcher()] });
  await chat.send('When is high tide?');
  await model.request(() => true);
  await chat.send('In Brest.');
  sent.resolve();
  await chat.settled();
  const history = await said(chat);
  expect(history.filter((line) => line.startsWith('Web Search'))).toEqual([RECORDED]);
  expect(history.at(-1)).toBe('Agent Response: Noted: High at noon');
});

test('a search that a stop cuts short is still recorded', async () => {
  const slow = heldTool('slow');
  const { chat } = await setUp([[calls([{ name: 'slow' }]), tides]], { agents: [searcher({ tools: [slow.tool] })] });
  await chat.send('Go.');
  await eventOf(chat, (event) => event.type === 'status' && event.status.state === 'waiting');
  await chat.stop();
  const { box } = await eventOf(chat, (event) => event.box?.type === 'Web Search');
  expect(box.contents).toBe('Searched for: tides\nThe turn ended before its result.');
});

test('searches count as unattended requests', async () => {
  const { chat } = await setUp(() => tides, { agents: [searcher()], limits: { unattendedRequests: 3 } });
  await expect(chat.ask('Go.')).rejects.toMatchObject({
    code: 'runaway',
    message: expect.stringContaining('unattended'),
  });
});
