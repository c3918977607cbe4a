import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';
import { ANSWERS, entryOf } from './books.js';
import { catalogue } from './catalogue.js';

// A mock ERP, as an MCP server on loopback. It has a process of its own, so its ledger outlives a killed contender.

let ledger: string[] = [];
/** The port that was opened last. */
let latest: Port = {};

interface Port {
  hold?: { readonly after: number; readonly begin: () => void };
}

/** Opens a new port onto the same books, and returns its URL. */
export async function listen(toolCount: number): Promise<string> {
  const tools = catalogue(toolCount);
  const port: Port = {};
  latest = port;
  const { fetch } = createMcpHandler(() => {
    const server = new Server({ name: 'erp', version: '1' }, { capabilities: { tools: {} } });
    server.setRequestHandler('tools/list', () => ({ tools }));
    server.setRequestHandler('tools/call', ({ params }) => answer(port, entryOf(params.name, params.arguments ?? {})));
    return server;
  });
  // A busy client could otherwise use a connection just as it is closed.
  const serverOptions = { noDelay: true, keepAliveTimeout: 600_000 };
  const server = serve({ fetch: (request) => fetch(request), port: 0, hostname: '127.0.0.1', serverOptions });
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
}

async function answer({ hold }: Port, entry: string) {
  if (hold && ledger.length >= hold.after) {
    hold.begin();
    await new Promise(() => {});
  }
  const structuredContent = ANSWERS.get(entry);
  if (!structuredContent) return { isError: true, content: [{ type: 'text' as const, text: `Refused: ${entry}` }] };
  ledger.push(entry);
  return { structuredContent, content: [{ type: 'text' as const, text: JSON.stringify(structuredContent) }] };
}

/** Has the latest port answer this many calls, and never another. Resolves when the first other one comes. */
export function holdAfter(after: number): Promise<void> {
  return new Promise((begin) => {
    latest.hold = { after, begin };
  });
}

/** The calls that were answered since this was last asked. */
export function takeLedger(): string[] {
  const taken = ledger;
  ledger = [];
  return taken;
}
