import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { callsThat } from '../support/scripts.js';
import { newId, readUntil, sharedServer } from './support.js';

const server = await sharedServer();

/** What the library's and the client's default events hold while a list of calls is made, and resolved one by one. */
async function eventsOfList(count) {
  const list = calls(Array(count).fill(call('job')), { wait: 'all' });
  server.replies.set(`${count} jobs`, ({ message }) => (message ? list : 'Done.'));
  const chat = await server.runtime.conversation(newId());
  const streams = [chat.events(), await server.client().events(chat.id)];
  for (const stream of streams) await stream.next();
  const reading = streams.map((stream) => readUntil(stream, ({ status }) => status?.state === 'quiet'));
  await chat.send(`${count} jobs`);
  for (const { callId } of await callsThat(chat, ({ deferred }) => deferred, count)) {
    await chat.resolve(callId, { result: 'ok' });
    await new Promise(setImmediate);
  }
  return Promise.all(reading);
}

test('ten times the calls give at most 15 times the bytes of default events, and the same states', async () => {
  const [few, many] = [await eventsOfList(30), await eventsOfList(300)];
  for (const [at, events] of many.entries()) {
    expect(JSON.stringify(events).length / JSON.stringify(few[at]).length).toBeLessThan(15);
    const states = events.flatMap(({ status }) => status?.state ?? []);
    expect(states.filter((state, at) => state !== states[at - 1])).toEqual(['running', 'waiting', 'running', 'quiet']);
  }
});

test('a client that resolves ten times the calls downloads at most 15 times the bytes', async () => {
  async function bytesFor(count) {
    server.replies.set(`${count} more`, ({ message }) => (message ? calls(Array(count).fill(call('job'))) : 'Done.'));
    const local = await server.runtime.conversation(newId());
    await local.send(`${count} more`);
    const open = await callsThat(local, ({ deferred }) => deferred, count);
    let bytes = 0;
    async function fetch(url, init) {
      const response = await server.handler(new Request(url, init));
      bytes += (await response.clone().text()).length;
      return response;
    }
    const chat = await server.client({ fetch }).conversation(local.id, { create: false });
    for (const [at, { callId }] of open.entries()) {
      await chat.resolve(callId, { result: 'ok' });
      if (at === 0) expect(chat.status().calls).toEqual(open.slice(1));
    }
    expect(chat.status().calls).toEqual([]);
    return bytes;
  }
  expect((await bytesFor(300)) / (await bytesFor(30))).toBeLessThan(15);
});
