import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, test } from 'vitest';
import { call, pause, script, think } from '../../src/testing/index.js';
import { eventOf } from '../support/harness.js';
import { clientOf, framesOf, TOKEN } from '../support/server.js';
import { newId, readUntil, sharedServer } from './support.js';

const server = await sharedServer();

/** The document allows further fields, for later releases. Here one that it does not describe must fail. */
const closed = (_name, value) => (value?.properties ? { additionalProperties: false, ...value } : value);

test('the document describes every type of event, and every field of real ones', async () => {
  const response = await fetch(`${server.url}/v1/openapi.json`, { headers: { Authorization: `Bearer ${TOKEN}` } });
  const { paths, components } = JSON.parse(await response.text(), closed);
  const check = (route, method, events) => {
    const { schema } = paths[`/v1/conversations/{id}/${route}`][method].responses[200].content['text/event-stream'];
    const fits = new Ajv2020({ strict: false }).compile({ ...schema, components });
    for (const { eventId: _id, ...event } of events) expect(fits(event), JSON.stringify(event)).toBe(true);
    expect(fits({ type: events[0].type, unknown: 1 })).toBe(false);
  };
  const { request } = clientOf(`${server.url}/`);
  const chat = await server.runtime.conversation(newId());
  const frames = framesOf(await request('GET', `/${chat.id}/events?changes=true`));
  const seen = [];
  const until = async (type) => seen.push(...(await readUntil(frames, (event) => event.type === type)));
  await until('status');
  server.replies.set('grow', ({ message }) => message && call('hold', { more: 'on' }));
  await chat.send('grow');
  await until('outputChange');
  server.replies.set('ask', ({ message }) => message && call('ask_user', { question: 'Which?', choices: ['This'] }));
  await chat.send('ask');
  await until('question');
  await chat.send('use helper');
  await until('approval');
  server.replies.set('plan', ({ message }) => message && script('await Promise.all([sleep(1e6), tools.deploy({})])'));
  await chat.send('plan');
  await until('approval');
  await until('statusChange');
  const fields = seen.flatMap(({ calls }) => calls?.changed.flatMap(Object.keys) ?? []);
  expect(fields).toEqual(expect.arrayContaining(['parent', 'timer', 'script']));
  expect(JSON.stringify(paths['/v1/conversations/{id}/calls/{sequence}/approval'])).toContain('"all"');
  server.replies.set('write', () => [think('Hm.'), pause(new Promise(() => {}))]);
  await chat.send('write');
  await eventOf(chat, ({ type }) => type === 'reasoning');
  await chat.withdraw(await chat.send('more'));
  await chat.stop();
  await until('discard');
  await frames.return();

  const outcome = async (path, body) =>
    readUntil(framesOf(await request('POST', `/${chat.id}/${path}`, body)), Boolean);
  const [answer, error] = [
    await outcome('ask', { text: 'a', schema: { type: 'number' } }),
    await outcome('ask', { text: '' }),
  ];
  expect([answer, error]).toMatchObject([[{ problems: [expect.any(String)] }], [{ type: 'error' }]]);
  check('ask', 'post', [...answer, ...error]);
  check('settle', 'post', await outcome('settle'));
  check('events', 'get', [...seen, ...error]);
  const described = Object.keys(components.schemas.Event.discriminator.mapping);
  expect(new Set([...seen, ...error].map(({ type }) => type))).toEqual(new Set(described));
});
