import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { expect, onTestFinished } from 'vitest';
import { mcpTools } from '../../src/tools/index.js';
import { ROOT } from './command.js';
import { sdkServer } from './mcp-sdk-server.js';
import { caller } from './tools.js';

const EVERYTHING = join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');

export const everything = { command: process.execPath, args: [EVERYTHING, 'stdio'] };
export const own = { command: process.execPath, args: [join(ROOT, 'test/support/mcp-server.js')], askBefore: 'none' };

/** Connects to one server, under the name `s`. */
export async function connect(server, options = {}) {
  const source = await mcpTools({ s: server }, options);
  onTestFinished(() => source.close());
  return { source, use: caller([source]) };
}

/** Starts the reference server on loopback. */
export async function listen(port = 0, type = 'http') {
  const [mode, path] = type === 'sse' ? ['sse', 'sse'] : ['streamableHttp', 'mcp'];
  const execArgv = ['--import', join(ROOT, 'test/support/loopback-only.js')];
  const child = fork(EVERYTHING, [mode], { execArgv, env: { PORT: String(port) }, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL') && exited;
  onTestFinished(kill);
  const [address] = await once(child, 'message');
  expect(address.address).toBe('127.0.0.1');
  return { port: address.port, url: `http://127.0.0.1:${address.port}/${path}`, kill };
}

/** Serves `sdkServer` on loopback. While `network.isDown`, every request gets a 503. `network.polls` has when a task was asked for. */
export async function listenWithSdk(pollMs?: number) {
  const { make, ...shared } = sdkServer(pollMs);
  const handler = createMcpHandler(make);
  const network = { isDown: false, polls: [] };
  const fetch = (request) => {
    if (request.headers.get('mcp-method') === 'tasks/get') network.polls.push(Date.now());
    return network.isDown ? new Response('Down.', { status: 503 }) : handler.fetch(request);
  };
  const server = serve({ fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false });
  onTestFinished(async () => {
    server.close().closeAllConnections();
    shared.store.close();
    await handler.close();
  });
  await once(server, 'listening');
  const entry = { url: `http://127.0.0.1:${server.address().port}/mcp`, askBefore: 'none' };
  return { ...shared, entry, handler, network, dropConnections: () => server.closeAllConnections() };
}
