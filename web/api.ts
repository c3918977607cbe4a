import { createParser } from 'eventsource-parser';
import type { ConversationEvent, ConversationInfo } from '../src/index.js';
import { setToken, token } from './session.js';

/** The server sends a keep-alive every 15 s, so this much silence means a lost connection, as after a laptop's sleep. */
const SILENCE_MS = 40_000;

export class ApiError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

interface RequestOptions {
  readonly body?: unknown;
  readonly key?: string;
  readonly signal?: AbortSignal;
}

async function request(method: string, path: string, { body, key, signal }: RequestOptions = {}): Promise<Response> {
  const sent = token();
  const headers = new Headers({ Authorization: `Bearer ${sent}` });
  if (body !== undefined) headers.set('Content-Type', 'application/json');
  if (key) headers.set('Idempotency-Key', key);
  const init = { method, headers, signal, body: JSON.stringify(body) };
  const response = await fetch(`v1/conversations${path}`, init).catch(() => {
    throw new ApiError('unreachable', 'The server cannot be reached.');
  });
  if (response.ok) return response;
  if (response.status === 401 && token() === sent) setToken(null);
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(error?.code ?? 'unknown', error?.message ?? `The server answered ${response.status}.`);
}

export function command(method: string, id: string, path = '', options?: RequestOptions): Promise<Response> {
  return request(method, `/${encodeURIComponent(id)}${path}`, options);
}

export async function describe(id: string, signal: AbortSignal): Promise<ConversationInfo> {
  return (await command('GET', id, '', { signal })).json();
}

export async function list(limit: number, after?: string): Promise<ConversationInfo[]> {
  const query = new URLSearchParams({ limit: `${limit}`, ...(after && { after }) });
  const response = await request('GET', `?${query}`, { signal: AbortSignal.timeout(SILENCE_MS) });
  return (await response.json()).conversations;
}

/** The events past box `after`. This uses fetch, since EventSource cannot send a token. */
export async function* events(id: string, after: number, signal: AbortSignal): AsyncGenerator<ConversationEvent> {
  const { body } = await command('GET', id, `/events?after=${after}&images=omit&changes=true`, { signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const parsed: ConversationEvent[] = [];
  const parser = createParser({ onEvent: ({ data }) => parsed.push(JSON.parse(data)) });
  for (;;) {
    // Any text resets the timer, because a keep-alive is a comment and the parser makes no event of it.
    const silence = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;
    parser.feed(value);
    yield* parsed.splice(0);
  }
}

/** Saves what a route gives as a file. A plain link could not carry the token. */
export async function download(id: string, path: string, name: string): Promise<void> {
  const href = URL.createObjectURL(await (await command('GET', id, path)).blob());
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function randomHex(bytes: number): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (n) => n.toString(16).padStart(2, '0')).join('');
}

export function newConversationId(): string {
  return `${new Date().toISOString().slice(0, 10)}-${randomHex(4)}`;
}
