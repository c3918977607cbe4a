import { once } from 'node:events';
import { statSync } from 'node:fs';
import { request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { dirname } from 'node:path';
import { Readable } from 'node:stream';
import { MeanwhileError, messageOf } from '../../base/errors.js';

const NOBODY_LISTENS = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET'];

/** Whether this user owns the folder. After a restart, another user could have made a temporary folder of the same name. */
export function isOwnFolder(folder: string): boolean {
  return statSync(folder, { throwIfNoEntry: false })?.uid === process.getuid?.();
}

/** Resolves with undefined if no host listens there. */
export async function dial(path: string): Promise<Socket | undefined> {
  if (process.platform !== 'win32' && !isOwnFolder(dirname(path))) return undefined;
  const socket = connect(path);
  try {
    await once(socket, 'connect');
  } catch (cause) {
    if (NOBODY_LISTENS.includes((cause as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw new MeanwhileError('unreachable', `The host cannot be reached: ${messageOf(cause)}`, { cause });
  }
  // An error is followed by `close`, which is what its users wait for.
  return socket.on('error', () => undefined);
}

export async function isListening(path: string): Promise<boolean> {
  return (await dial(path))?.destroy() !== undefined;
}

/** As much of `fetch` as the client uses, over a socket. */
export function fetchOver(socketPath: string): (url: string, init: RequestInit) => Promise<Response> {
  return (url, { method, headers, body, signal }) =>
    new Promise((resolve, reject) => {
      const fields = Object.fromEntries(new Headers(headers));
      request(url, { socketPath, method, headers: fields, signal: signal ?? undefined, agent: false })
        .on('error', reject)
        .on('response', (incoming) => {
          const { statusCode: status, headers: received } = incoming;
          const stream = status === 204 ? null : (Readable.toWeb(incoming) as ReadableStream);
          resolve(new Response(stream, { status, headers: { 'Content-Type': received['content-type'] ?? '' } }));
        })
        .end(body);
    });
}
