import { EventSourceParserStream } from 'eventsource-parser/stream';
import { onTestFinished } from 'vitest';
import { createHandler } from '../../src/server/index.js';
import { listen } from '../../src/server/listen.js';
import { startCommand } from './command.js';

export const TOKEN = 'a-token-for-tests';

/** Calls the API at `url`. Paths are relative to `/v1/conversations`. */
export function clientOf(url: string, token = TOKEN) {
  const request = (method: string, path: string, body?: unknown, headers = {}, signal?: AbortSignal) =>
    fetch(`${url}v1/conversations${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json', ...headers },
      body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
      signal,
    });
  return {
    url,
    request,
    /** The status and the parsed body. */
    async api(...args: Parameters<typeof request>) {
      const response = await request(...args);
      return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
    },
    /** Reads a stream up to the first event that matches, hangs up, and returns all that it read. */
    async eventsUntil(path: string, matches, headers = {}) {
      const events = [];
      for await (const event of framesOf(await request('GET', path, undefined, headers))) {
        events.push(event);
        if (matches(event)) return events;
      }
      throw new Error('The stream ended first.');
    },
  };
}

/** The data of each server-sent event, with its event ID as `eventId`. */
export async function* framesOf(response: Response) {
  const frames = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { id, data } of frames) yield { ...JSON.parse(data), eventId: id };
}

export const inState = (state: string) => (event) => event.type === 'status' && event.status.state === state;

/** Serves a runtime on a free loopback port until the test ends. */
export async function serveRuntime(runtime, options = {}, port = 0) {
  const listener = await listen(createHandler(runtime, { token: TOKEN, ...options }), '127.0.0.1', port);
  onTestFinished(() => listener.close(runtime.close({ drainMs: 0 })));
  return { ...clientOf(`http://127.0.0.1:${listener.port}/`), listener };
}

/** Starts the built `meanwhile serve` on a free port, or the one in `args`, and waits until it listens. */
export async function startServer(model, args: string[] = [], env = {}) {
  const command = startCommand(model, ['serve', '--port', '0', ...args], { env: { MEANWHILE_TOKEN: TOKEN, ...env } });
  const [, url, token] = await command.printed(/(http:\S+?\/)(?:#token=(\S+))?\n/);
  return { ...command, ...clientOf(url, token), token };
}
