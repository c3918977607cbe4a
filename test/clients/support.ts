import { once } from 'node:events';
import { createConnection, createServer } from 'node:net';
import { afterAll, onTestFinished } from 'vitest';
import { z } from 'zod';
import { connect } from '../../src/client/index.js';
import { agent, open, subagent, tool } from '../../src/index.js';
import { createHandler } from '../../src/server/index.js';
import { listen } from '../../src/server/listen.js';
import { call, calls, scriptedModel } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { TOKEN } from '../support/server.js';

const toolOf = (name, run, options = {}) =>
  tool({ name, description: name, input: z.looseObject({}), run, ...options });

const deploy = toolOf('deploy', () => 'deployed', { approval: true });
const job = toolOf('job', async (_input, { defer }) => void (await defer()));
const hold = toolOf('hold', ({ more }, { show, progress, signal }) => {
  show('working');
  if (more) show(`working ${more}`);
  progress('halfway');
  return once(signal, 'abort');
});

/**
 * One model, runtime and server for a whole file. The model answers `use NAME` by calling that tool and any other message
 * by echoing it, unless `replies` has a function for the conversation's last User Message.
 */
export async function sharedServer() {
  const replies = new Map();
  const model = await scriptedModel((request) => {
    const { message, results, boxes } = request;
    const text = boxes.findLast(({ type }) => type === 'User Message')?.contents.trim();
    if (replies.has(text)) return replies.get(text)(request);
    const [, name] = /use (\w+)/.exec(message ?? '') ?? [];
    if (name) return ['Starting.', calls([call(name, name === 'helper' ? { task: 'use deploy' } : {})])];
    if (results.length > 0) return `Got ${results[0].text}`;
    return message && `Echo ${message}`;
  });
  const helper = agent({ name: 'helper', description: 'Deploys.', tools: [deploy] });
  const agents = [agent({ name: 'lead', tools: [deploy, job, hold, askUser(), subagent(helper)] }), helper];
  const runtime = await open({ data: model.data, codex: model.codex, agents, limits: { retryMs: 1 } });
  const handler = createHandler(runtime, { token: TOKEN });
  const listener = await listen(handler, '127.0.0.1', 0);
  afterAll(async () => {
    await listener.close(runtime.close({ drainMs: 0 }));
    await model.close();
  });
  const url = `http://127.0.0.1:${listener.port}`;
  const client = (options = {}) => {
    const remote = connect({ url, token: TOKEN, ...options });
    onTestFinished(() => remote.close());
    return remote;
  };
  return { model, replies, runtime, handler, port: listener.port, url, client };
}

let count = 0;
export const newId = () => `chat-${++count}`;

export const historyOf = (length) =>
  Array.from({ length }, (_, index) =>
    JSON.stringify({
      id: index + 1,
      type: 'User Message',
      contents: `m${index + 1}`,
      hiddenType: '',
      hiddenContents: '',
    }),
  ).join('\n');

export const codeOf = (work) =>
  work.then(
    () => 'no error',
    (error) => `${error.name} ${error.code}`.replace('MeanwhileError ', ''),
  );

/** Reads up to the first event that matches, and leaves the stream open. */
export async function readUntil(events, matches) {
  for (const read = []; ; ) {
    const { done, value } = await events.next();
    if (done) throw new Error('The events ended first.');
    read.push(value);
    if (matches(value)) return read;
  }
}

/** A TCP proxy in front of the server on `port`. While `down` it hangs up, and while `frozen` it passes nothing back. */
export async function startProxy(port) {
  const sockets = new Set();
  const proxy = {
    url: '',
    port,
    down: false,
    frozen: false,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  const server = createServer((near) => {
    if (proxy.down) return near.destroy();
    const far = createConnection(proxy.port, '127.0.0.1');
    near.pipe(far);
    far.on('data', (data) => proxy.frozen || near.write(data));
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', () => undefined);
      socket.on('close', () => {
        near.destroy();
        far.destroy();
      });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    proxy.cut();
    server.close();
  });
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
