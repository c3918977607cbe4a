import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../measure.js';
import { decide } from './decide.js';
import type { Item } from './items.js';
import { lastPromptIn, planOf, QUESTION } from './plans.js';
import type { Request } from './request.js';

// A Responses API on loopback. What it answers follows from the request alone; `traffic` only keeps count.

export interface Traffic {
  requests: number;
  /** Bytes of instructions, tools and input, summed over the requests. */
  input: number;
  /** The part of `input` that did not repeat the start of the request before, and so no prompt cache could serve. */
  uncached: number;
  /** When a request first held the question. */
  askedAt?: number;
}

const runs = new Map<string, { traffic: Traffic; last: string[] }>();

/** Returns the base URL. */
export async function listen(): Promise<string> {
  const server = createServer({ noDelay: true, keepAliveTimeout: 600_000 }, async (incoming, response) => {
    const body = await text(incoming).catch(() => '');
    if (!body || incoming.url !== '/v1/responses') return void response.writeHead(404).end();
    const request = JSON.parse(body) as Request;
    const { plan: name, run, wait } = lastPromptIn(body);
    const plan = planOf(name);
    const thinking = plan.responseMs > 0 && sleep(plan.responseMs);
    const bytes = count(run, request, body);
    const output = decide({ ...plan, name, wait }, request, body);
    await thinking;
    respond(response, request, output, bytes);
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}

export function traffic(ids: string[]): Traffic[] {
  return ids.map((run) => runs.get(run)?.traffic ?? { requests: 0, input: 0, uncached: 0 });
}

function count(run: string, { instructions = '', tools = [], input }: Request, body: string): number {
  const { traffic, last } = runs.get(run) ?? { traffic: { requests: 0, input: 0, uncached: 0 } as Traffic, last: [] };
  const parts = [instructions, ...[...tools, ...input].map((part) => JSON.stringify(part, withoutBookkeeping))];
  const size = (some: string[]) => some.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
  const changed = parts.findIndex((part, index) => part !== last[index]);
  traffic.requests += 1;
  traffic.input += size(parts);
  traffic.uncached += changed < 0 ? 0 : size(parts.slice(changed));
  if (body.includes(QUESTION)) traffic.askedAt ??= now();
  runs.set(run, { traffic, last: parts });
  return size(parts);
}

/** Clients tag items with IDs and metadata that no model reads. */
function withoutBookkeeping(key: string, value: unknown): unknown {
  return key === 'id' || key === 'status' || key.startsWith('internal_') ? undefined : value;
}

function respond(response: ServerResponse, { stream }: Request, output: Item[], bytes: number): void {
  const tokens = Math.ceil(bytes / 4);
  const id = `resp_${randomUUID()}`;
  const usage = { input_tokens: tokens, output_tokens: 1, total_tokens: tokens + 1 };
  if (!stream) {
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ id, object: 'response', status: 'completed', output, usage }));
    return;
  }
  const events = [
    { type: 'response.created', response: { id } },
    ...output.map((item, index) => ({ type: 'response.output_item.done', output_index: index, item })),
    { type: 'response.completed', response: { id, status: 'completed', usage } },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
}
