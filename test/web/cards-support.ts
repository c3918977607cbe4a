import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { standardTools } from '../../src/tools/index.js';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer } from './support.js';

export const workspace = mkdtempSync(join(tmpdir(), 'meanwhile-cards-'));
afterAll(() => rm(workspace, { recursive: true }));

/** The context of each conversation's latest run of `build` or `deploy`, with ways to end it. */
const runs = new Map();
const held = (name, options = {}) =>
  tool({
    name,
    description: name,
    input: z.looseObject({}),
    run: (_input, context) =>
      new Promise((finish, fail) => runs.set(context.conversationId, { ...context, finish, fail })),
    ...options,
  });
const tools = [
  ...standardTools({ workspace, codex: { home: join(workspace, '.codex') }, approveChanges: true }),
  held('build'),
  held('deploy', { approval: true }),
  held('job', { run: (_input, { defer }) => defer() }),
  subagent(agent({ name: 'helper', description: 'Builds.', tools: [held('build')] })),
];

/** The model's reply to each message. It says nothing to anything else. */
export const replies = new Map([['Go on.', 'Going on.']]);
export const server = shareServer(({ message }) => replies.get(message), { tools });

let count = 0;
/** A tab on a new conversation, whose first message gets this reply. */
export async function start(reply, options?) {
  const id = `chat-${++count}`;
  const chat = await server.runtime.conversation(id);
  const ask = (next) => {
    const text = `Message ${replies.size}.`;
    replies.set(text, next);
    return chat.send(text);
  };
  await ask(reply);
  const run = async () => {
    await expect.poll(() => runs.has(id)).toBe(true);
    return runs.get(id);
  };
  const tab = await openTab(server.url, `token=${TOKEN}&conversation=${id}`, options);
  const notice = (text) => tab.page.getByRole('alert').filter({ hasText: text });
  return { ...tab, chat, ask, run, notice };
}

export const lines = (from, to) =>
  Array.from({ length: to - from + 1 }, (_, index) => `line ${from + index} of the log\n`).join('');
export const spaceBelow = (box) => box.evaluate((pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight);
