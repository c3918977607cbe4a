import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdtempSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { MeanwhileError, messageOf } from '../../../base/errors.js';
import type { Runtime } from '../../../index.js';
import { createHandler } from '../../../server/index.js';
import { TOKEN } from '../protocol.js';
import type { HostFiles } from '../record.js';
import { removeSocket, TEMPORARY } from '../socket.js';

/** The longest socket path on macOS; Linux allows 107 bytes. Node cuts a longer one short without an error. */
const MAX_PATH_BYTES = 103;

const fits = (path: string) => Buffer.byteLength(path) <= MAX_PATH_BYTES;

/** A free path for a socket, in a folder that only this user can enter. It is removed when this process exits. */
export function socketPath(files: HostFiles): string {
  if (process.platform === 'win32') return `\\\\.\\pipe\\${TEMPORARY}${randomUUID()}`;
  // A host that was killed has left its socket behind.
  const old = files.read()?.host?.socket;
  if (old) removeSocket(old);
  // The name is new, so that the last host's record does not lead anyone here before this host is ready.
  const usual = join(dirname(files.path('lock')), `${randomUUID().slice(0, 8)}.sock`);
  chmodSync(dirname(usual), 0o700);
  const temporary = fits(join(tmpdir(), `${TEMPORARY}123456`, 'socket')) ? tmpdir() : '/tmp';
  const path = fits(usual) ? usual : join(mkdtempSync(join(temporary, TEMPORARY)), 'socket');
  process.prependOnceListener('exit', () => removeSocket(path));
  return path;
}

/** Serves the HTTP API on the socket. */
export async function listenOn(path: string, runtime: Runtime): Promise<Server> {
  // Tools run in this process too, and must find the global Request and Response as Node made them.
  const listener = getRequestListener(createHandler(runtime, { token: TOKEN }), { overrideGlobalObjects: false });
  const server = createServer(listener);
  await once(server.listen(path), 'listening').catch((cause) => {
    throw new MeanwhileError('listen_failed', `The host cannot listen on ${path}: ${messageOf(cause)}`, { cause });
  });
  return server;
}
