import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Chat } from '@ai-sdk/react';
import { expect, onTestFinished, test } from 'vitest';
import { chatTransport } from '../../src/ai-sdk/index.js';
import { ConversationView, connect } from '../../src/client/index.js';
import { createHandler } from '../../src/server/index.js';
import { runCommand } from '../support/command.js';
import { openOn, startModel } from '../support/harness.js';
import { TOKEN } from '../support/server.js';
import { codeOf, readUntil } from './support.js';

const COPIES = {
  backup: (model, folder) => runCommand(model, ['backup', join(folder, 'meanwhile.db')]),
  'plain copy': (model, folder) => cpSync(model.data, folder, { recursive: true }),
};

/** A server whose conversation has the messages `kept` and `lost`. `restore` puts a copy from between the two in its place. */
async function setUp(copy) {
  const model = await startModel(({ message }) => `Re: ${message}`);
  const data = join(model.codex.home, 'restored');
  const first = await openOn(model);
  await (await first.conversation('chat')).ask('kept');
  await first.close();
  mkdirSync(data);
  await copy(model, data);
  const runtime = await openOn(model);
  await (await runtime.conversation('chat')).ask('lost');
  let handler = createHandler(runtime, { token: TOKEN });
  async function restore(laterMessages = []) {
    const restored = await openOn(model, { data });
    for (const text of laterMessages) await (await restored.conversation('chat')).ask(text);
    handler = createHandler(restored, { token: TOKEN });
    await runtime.close();
  }
  const options = { url: 'http://localhost', token: TOKEN, fetch: (url, init) => handler(new Request(url, init)) };
  return { restore, options };
}

test.for([
  ['backup', ['other', 'more']],
  ['plain copy', []],
])('after a %s is restored, a connected client starts again', async ([kind, later]) => {
  const { restore, options } = await setUp(COPIES[kind]);
  const client = connect(options);
  onTestFinished(() => client.close());
  const [chat, idle] = [await client.conversation('chat'), await client.conversation('chat')];
  const view = new ConversationView();
  const events = chat.events();
  const messagesAfterStatus = async () => {
    for (const event of await readUntil(events, ({ type }) => type === 'status')) view.apply(event);
    return view.entries.filter(({ kind }) => kind === 'user').map(({ box }) => box.contents);
  };
  expect(await messagesAfterStatus()).toEqual(['kept', 'lost']);
  await restore(later);
  expect(await messagesAfterStatus()).toEqual(['kept', ...later]);
  expect(await chat.ask('again')).toBe('Re: again');
  if (kind === 'backup') expect(await codeOf(idle.send('About what was lost.'))).toBe('not_found');
});

test('useChat is told to load a restored conversation again, and sends nothing until it has', async () => {
  const { restore, options } = await setUp(COPIES.backup);
  const transport = chatTransport(options);
  onTestFinished(() => transport.disconnect('chat'));
  const chat = new Chat({ id: 'chat', transport, messages: await transport.load('chat') });
  await restore(['other']);
  await chat.sendMessage({ text: 'About what was lost.' });
  expect(chat.error).toMatchObject({ code: 'invalid_state' });
  chat.messages = await transport.load('chat');
  await chat.sendMessage({ text: 'again' });
  const texts = chat.messages.filter(({ role }) => role === 'user').map(({ parts }) => parts[0].text);
  expect(texts).toEqual(['kept', 'other', 'again']);
});
