import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { Actor } from '../../src/runtime/actor/actor.js';
import { Feed } from '../../src/runtime/events/feed.js';
import { SqliteStore } from '../../src/runtime/internals.js';
import { call, fail, messageUser, pause } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, setUp, stateOf } from '../support/harness.js';

const schema = z.object({ passed: z.int(), on: z.iso.date().transform((day) => new Date(day)) });
const ANSWER = '{"passed":3,"on":"2030-01-02"}';
const VALUE = { passed: 3, on: new Date('2030-01-02') };

test("the answer is the schema's output, taken from the last of several turns", async () => {
  const suite = heldTool('suite');
  const { model, chat } = await setUp([call('suite'), '{"passed":0,"on":"2000-01-01"}', fail('serverError'), ANSWER], {
    tools: [suite.tool],
  });
  const answer = chat.ask('Run the tests.', { schema });
  await stateOf(chat, 'waiting');
  suite.finish('3 passed');
  expect(await answer).toEqual(VALUE);
  expect(model.requests[3].text).toContain('"required":["passed","on"]');
});

test('an answer may come in a code fence or as an Agent Message', async () => {
  const fenced = ['```json\n$\n```', '```\n$```', ' ``` JSON \r\n$\r\n```\r\n'].map((form) =>
    form.replace('$', ANSWER),
  );
  const { chat } = await setUp([...fenced, messageUser(ANSWER), undefined]);
  for (let asked = 0; asked < 4; asked += 1) expect(await chat.ask('How many?', { schema })).toEqual(VALUE);
});

const systemMessage = (pattern) => ({ type: 'System Message', contents: expect.stringMatching(pattern) });

test('each correction says what is wrong and repeats the schema, which a checkpoint may have summarised', async () => {
  const { model, chat } = await setUp(['Three passed.', '{"passed":"3","on":"2030-01-02"}', ANSWER]);
  expect(await chat.ask('How many?', { schema })).toEqual(VALUE);
  expect(model.requests.slice(1).map(({ fresh }) => fresh)).toMatchObject([
    [systemMessage(/not JSON/), systemMessage(/"required"/)],
    [systemMessage(/passed: .*expected number/), systemMessage(/"required"/)],
  ]);
});

test('after two corrections it rejects, never with a rounded number, and the conversation goes on', async () => {
  const { chat } = await setUp([undefined, '1.5', '9007199254740993', 'null', 'Hello.']);
  await expect(chat.ask('Which ID?', { schema: { type: 'integer' } })).rejects.toMatchObject({
    code: 'invalid_answer',
    message: expect.stringContaining('9007199254740993 would be rounded'),
  });
  expect(await chat.ask('Any ID?', { schema: { type: ['integer', 'null'] } })).toBeNull();
  expect(await chat.ask('Hello?')).toBe('Hello.');
});

test('asking again with the same key gives the corrected answer, and costs no request', async () => {
  const { model, chat } = await setUp(['Three.', ANSWER]);
  expect(await chat.ask('How many?', { schema, key: 'k' })).toEqual(VALUE);
  expect(await chat.ask('How many?', { schema, key: 'k' })).toEqual(VALUE);
  expect(model.requests).toHaveLength(2);
});

test('asking again gives the same answer when an older call was open, and other messages came', async () => {
  const suite = heldTool('suite');
  const { chat } = await setUp([call('suite'), 'Started.', 'Not yet.', 'Hello.', 'It passed.'], {
    tools: [suite.tool],
  });
  const said = (text: string) => eventOf(chat, ({ box }) => box?.contents === text);
  await chat.send('Run the tests.');
  await said('Started.');
  const first = chat.ask('Did it pass?', { key: 'k' });
  await said('Not yet.');
  await chat.send('Hello?');
  await said('Hello.');
  const meanwhile = chat.ask('Did it pass?', { key: 'k' });
  suite.finish('ok');
  expect(await Promise.all([first, meanwhile])).toEqual(['It passed.', 'It passed.']);
  expect(await chat.ask('Did it pass?', { key: 'k' })).toBe('It passed.');
});

test('asking again gives the same answer when the next message comes meanwhile, and is stopped', async () => {
  const { chat, model } = await setUp(['Four.', pause(deferred().promise)]);
  await chat.ask('Two and two?', { key: 'k' });
  const [reading, stopped] = [deferred(), deferred()];
  const { read } = SqliteStore.prototype;
  const spy = vi.spyOn(SqliteStore.prototype, 'read').mockImplementationOnce(function (...range) {
    reading.resolve();
    return stopped.promise.then(() => read.apply(this, range));
  });
  onTestFinished(() => spy.mockRestore());
  const again = chat.ask('Two and two?', { key: 'k' });
  await reading.promise;
  await chat.send('Next.');
  await model.request(({ message }) => message === 'Next.');
  await chat.stop();
  stopped.resolve();
  expect(await again).toBe('Four.');
});

test('an ask for the first reply ends with a turn that says nothing, though the next message comes at once', async () => {
  const { chat } = await setUp([undefined, 'Hello.']);
  const next = deferred();
  const [{ apply }, { watch }] = [Actor.prototype, Feed.prototype];
  onTestFinished(() => void vi.restoreAllMocks());
  // The turn is over before the ask looks, and the next message is sent just as it does.
  vi.spyOn(Actor.prototype, 'apply').mockImplementationOnce(async function (command) {
    const fresh = await apply.call(this, command);
    await chat.settled();
    vi.spyOn(Feed.prototype, 'watch').mockImplementationOnce(function (watcher) {
      next.resolve(chat.send('Hello?'));
      return watch.call(this, watcher);
    });
    return fresh;
  });
  expect(await chat.ask('Say nothing.', { wait: 'reply' })).toBe('');
  await next.promise;
});

test('a schema that cannot be used is refused before anything is sent', async () => {
  const { chat } = await setUp([]);
  for (const bad of ['text', null, z.date(), { type: 'nothing' }]) {
    await expect(chat.ask('When?', { schema: bad })).rejects.toMatchObject({ code: 'invalid_argument' });
  }
  expect(await chat.boxes()).toEqual([]);
});

test('a stop or a stall rejects with its own code, and is not corrected', async () => {
  const { chat } = await setUp([call('suite'), 'Waiting.', fail('usageLimit')], { tools: [heldTool('suite').tool] });
  const stopped = chat.ask('Run the tests.', { schema }).catch((error) => error);
  await eventOf(chat, ({ box }) => box?.contents === 'Waiting.');
  await chat.stop();
  expect(await stopped).toMatchObject({ code: 'stopped' });
  await expect(chat.ask('How many?', { schema })).rejects.toMatchObject({ code: 'usage_limit' });
});
