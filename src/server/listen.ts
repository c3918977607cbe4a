import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener, RequestError } from '@hono/node-server';
import { MeanwhileError, messageOf } from '../base/errors.js';
import { Problem, problemOf } from './errors.js';
import type { Handler } from './handler.js';
import { KEEP_ALIVE_MS } from './streams/event-stream.js';

/** How long the requests under way may take to finish once the runtime has closed. */
const DRAIN_MS = 2000;

export interface Listener {
  readonly port: number;
  /** Takes no more connections, and resolves when the last one has ended. Streams end when the runtime has closed. */
  close(runtimeClosed: Promise<void>): Promise<void>;
}

export async function listen(handler: Handler, host: string, port: number): Promise<Listener> {
  // Tools run in this process too, and must find the global Request and Response as Node made them.
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false, errorHandler }));
  // A healthy stream gets keep-alives more often than this, so the timeout ends only those that nobody reads.
  server.timeout = 4 * KEEP_ALIVE_MS;
  server.on('request', (_request, response) => {
    response.once('close', () => server.listening || server.closeIdleConnections());
  });
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const problem =
      (cause as NodeJS.ErrnoException).code === 'EADDRINUSE'
        ? `Port ${port} is already in use on ${host}. Choose another with --port, or let --port 0 find a free one.`
        : `Cannot listen on ${host}, port ${port} (${messageOf(cause)}). Check --host and --port.`;
    throw new MeanwhileError('listen_failed', problem, { cause });
  }
  return {
    port: (server.address() as AddressInfo).port,
    async close(runtimeClosed) {
      const closed = new Promise((resolve) => server.close(resolve));
      await runtimeClosed;
      const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await closed;
      clearTimeout(deadline);
    },
  };
}

/** Answers a request that never reached the handler. */
function errorHandler(error: unknown): Response {
  const { body, status } =
    error instanceof RequestError
      ? new Problem('invalid_argument', "The request's URL or Host header is missing or malformed.")
      : problemOf(error);
  return Response.json(body, { status });
}
