import { once } from 'node:events';
import { rmdirSync, rmSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { basename, dirname } from 'node:path';
import { Readable } from 'node:stream';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { ConnectOptions } from '../../client/settings.js';

/** How the name of a temporary folder for one socket starts. */
export const TEMPORARY = 'meanwhile-host-';
const NOBODY_LISTENS = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET'];

/** Whether this user owns the folder. After a restart, another user could have made a temporary folder of the same name. */
function isOwnFolder(folder: string): boolean {
  return statSync(folder, { throwIfNoEntry: false })?.uid === process.getuid?.();
}

/** Removes a socket, and its folder if that was made for it. */
export function removeSocket(path: string): void {
  const folder = dirname(path);
  if (process.platform === 'win32' || !isOwnFolder(folder)) return;
  rmSync(path, { force: true });
  if (basename(folder).startsWith(TEMPORARY)) rmdirSync(folder);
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

/** As much of `fetch` as the client uses, over a socket. It makes no `Response`, which takes Node 20 ms to load. */
export function fetchOver(socketPath: string): ConnectOptions['fetch'] {
  return (url, { method, headers, body, signal }) =>
    new Promise((resolve, reject) => {
      const fields = headers as Record<string, string>;
      request(url, { socketPath, method, headers: fields, signal: signal ?? undefined, agent: false })
        .on('error', reject)
        .on('response', (incoming) => {
          const { statusCode: status = 0, headers: received } = incoming;
          resolve({
            status,
            ok: status >= 200 && status < 300,
            headers: { get: () => received['content-type'] ?? null },
            body: Readable.toWeb(incoming) as Response['body'],
          });
        })
        .end(body);
    });
}
