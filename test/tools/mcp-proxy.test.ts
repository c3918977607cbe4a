import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect as connectTo } from 'node:net';
import { promisify } from 'node:util';
import { EnvHttpProxyAgent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/command.js';
import { connect } from '../support/mcp.js';
import { httpServer } from '../support/mcp-http-server.js';

/** A proxy that leads only to the server at `url`. `tunnels` has the address that each connection asked for. */
async function proxyTo(url: string) {
  const tunnels: string[] = [];
  const proxy = createServer().on('connect', (request, socket) => {
    tunnels.push(request.url);
    const onward = connectTo(Number(new URL(url).port), '127.0.0.1').on('error', () => socket.destroy());
    socket.on('error', () => onward.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(onward).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return { tunnels, address: `http://127.0.0.1:${proxy.address().port}` };
}

test.each(['http', 'sse'])("over %s, requests go through the program's own dispatcher", async (type) => {
  const { url } = await httpServer({ framing: type === 'sse' ? 'sse' : 'json' });
  const { tunnels, address } = await proxyTo(url);
  const before = getGlobalDispatcher();
  const agent = new EnvHttpProxyAgent({ httpProxy: address, noProxy: '' });
  setGlobalDispatcher(agent);
  onTestFinished(async () => {
    setGlobalDispatcher(before);
    await agent.destroy();
  });
  const { use } = await connect({ url, type });
  expect((await use('s__reply', { result: 'Hello.' })).text).toBe('Hello.');
  expect([...new Set(tunnels)]).toEqual([new URL(url).host]);
});

const [major, minor] = process.versions.node.split('.').map(Number);
const canUseEnvProxy = major >= 24 || (major === 22 && minor >= 21);

const FETCH = 'await (await fetch(new URL("/about-resource", process.argv[1]))).text();';
const MCP = `
  const { mcpTools } = await import('./dist/tools/mcp/mcp-tools.js');
  const source = await mcpTools({ s: { url: process.argv[1] } });
  await source.close();`;

test.each([
  [{}, false],
  [{ NODE_USE_ENV_PROXY: '1' }, canUseEnvProxy],
  [{ NODE_USE_ENV_PROXY: '1', NO_PROXY: '127.0.0.1' }, false],
])('with HTTP_PROXY and %j, a server is reached in the way that fetch reaches it', async (variables, isProxied) => {
  const { url } = await httpServer();
  const usesProxy = async (code: string) => {
    const { tunnels, address } = await proxyTo(url);
    const options = { cwd: ROOT, env: { HOME: ROOT, HTTP_PROXY: address, ...variables } };
    await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', code, url], options);
    return tunnels.length > 0;
  };
  expect({ fetch: await usesProxy(FETCH), mcp: await usesProxy(MCP) }).toEqual({ fetch: isProxied, mcp: isProxied });
});
