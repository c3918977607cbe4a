// The socket on which a host listens: where it is made, how it is reached, and how it is removed.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { HostFiles } from './host-files.js';

/** How the name of a temporary folder for one socket starts. */
const TEMPORARY = 'meanwhile-host-';
const NOBODY_LISTENS = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET'];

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
export async function connectTo(path: string): Promise<Socket | undefined> {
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
  return (await connectTo(path))?.destroy() !== undefined;
}
