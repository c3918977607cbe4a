import { createHash, randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { type FileHandle, lstat, mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { messageOf } from '../../base/errors.js';
import { type Encoding, isPdf } from '../../boxes/file-contents.js';
import { decodeFile, type TextFile } from '../files/text-file.js';

const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = constants;

const MAX_FILE_BYTES = 20 << 20;

/** How the name of a file starts that a tool or an undo is still writing. */
export const TEMPORARY = '.meanwhile-';

/** A name in a folder. */
export interface Entry {
  readonly folder: string;
  readonly name: string;
}

/**
 * Walks down to a checked path. A running command could swap a folder on the way for a link that leads out, so on
 * Linux each folder is held open, and the next is reached through its descriptor without following links.
 */
export async function withEntry<T>(
  root: string,
  names: readonly string[],
  { create }: { readonly create: boolean },
  work: (entry: Entry) => Promise<T>,
): Promise<T> {
  const held: FileHandle[] = [];
  try {
    let folder = root;
    for (const name of names.slice(0, -1)) {
      folder = join(folder, name);
      if (create) await mkdir(folder).catch(ignore('EEXIST'));
      if (process.platform !== 'linux') continue;
      const handle = await open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
      held.push(handle);
      folder = `/proc/self/fd/${handle.fd}`;
    }
    return await work({ folder, name: names.at(-1) ?? '' });
  } finally {
    await Promise.all(held.map((handle) => handle.close()));
  }
}

export async function readEntry({ folder, name }: Entry): Promise<Buffer> {
  // Opening a named pipe would otherwise wait for a writer.
  const file = await open(join(folder, name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stats = await file.stat();
    requireFile(stats);
    if (stats.size > MAX_FILE_BYTES) {
      throw new Error(`It has ${stats.size} bytes, over the limit of ${MAX_FILE_BYTES}. Use the shell.`);
    }
    return await file.readFile();
  } finally {
    await file.close();
  }
}

export function digestOf(contents: string | Buffer): string {
  return createHash('sha256').update(contents).digest('base64url');
}

/** A file that is about to change: its text, or why there is none. */
export interface OldFile {
  readonly text?: string;
  readonly encoding?: Encoding;
  readonly unread?: 'binary' | 'too_large';
  /** Why it is taken for binary. */
  readonly problem?: string;
  readonly mode?: number;
  /** Absent if it is too large or may not be read. */
  readonly digest?: string;
  readonly changedAt?: number;
}

/** Resolves with nothing if there is no such file yet. */
export function readOld(root: string, names: readonly string[]): Promise<OldFile | undefined> {
  return withEntry(root, names, { create: false }, oldAt).catch(ignore('ENOENT'));
}

/** Throws if something else, such as a command or the user's editor, has written to the file since it was `old`. */
export async function requireStill(entry: Entry, old: OldFile | undefined): Promise<void> {
  const now = await oldAt(entry).catch(ignore('ENOENT'));
  if (now?.digest === old?.digest && now?.unread === old?.unread) return;
  throw new Error('Something else changed it just now. Read it again.');
}

async function oldAt(entry: Entry): Promise<OldFile> {
  const stats = await lstat(join(entry.folder, entry.name));
  requireFile(stats);
  const { mode, size, ctimeMs } = stats;
  const facts = { mode, changedAt: Math.floor(ctimeMs) };
  if (size > MAX_FILE_BYTES) return { ...facts, unread: 'too_large' };
  // Replacing a file takes no right to read it.
  const bytes = await readEntry(entry).catch(ignore('EACCES'));
  if (!bytes) return { ...facts, unread: 'binary' };
  const digest = digestOf(bytes);
  try {
    return { ...facts, digest, ...editableText(bytes, entry.name) };
  } catch (error) {
    return { ...facts, digest, unread: 'binary', problem: messageOf(error) };
  }
}

/** Throws if the file is not text. A PDF can be plain ASCII, but that is not the text which the model has read. */
export function editableText(bytes: Buffer, name: string): TextFile {
  if (isPdf(bytes)) throw new Error('It is a PDF, which cannot be edited as text.');
  return decodeFile(bytes, name, 'It');
}

export function requireWritable(file: { readonly mode?: number } | undefined): void {
  if (file?.mode !== undefined && !(file.mode & 0o222)) throw new Error('Its permissions make it read-only.');
}

/**
 * Replaces a file whole or not at all, if it is still as `replaced` says. It keeps its permissions, unless `mode` gives
 * others. `write-file-atomic` is not safe here: it follows links and works by path, so a running command could lead it
 * out of the workspace.
 */
export async function writeEntry(
  entry: Entry,
  contents: string | Buffer,
  replaced?: OldFile,
  mode?: number,
): Promise<void> {
  const { folder, name } = entry;
  const path = join(folder, name);
  const old = await lstat(path).catch(ignore('ENOENT'));
  if (old) requireFile(old);
  requireWritable(old);
  const kept = mode ?? old?.mode;
  const temporary = join(folder, TEMPORARY + randomUUID());
  const file = await open(temporary, 'wx', kept === undefined ? 0o666 : 0o600);
  try {
    await file.writeFile(contents);
    if (old) await file.chown(old.uid, old.gid).catch(ignore('EPERM', 'EINVAL'));
    if (kept !== undefined) await file.chmod(kept & 0o777);
    await file.sync();
    await file.close();
    await requireStill(entry, replaced);
    await rename(temporary, path);
  } catch (error) {
    await file.close();
    await rm(temporary, { force: true });
    throw error;
  }
}

function requireFile(stats: { isFile(): boolean; isDirectory(): boolean }): void {
  if (!stats.isFile()) throw new Error(stats.isDirectory() ? 'It is a folder.' : 'It is not a regular file.');
}

function ignore(...codes: string[]) {
  return (error: NodeJS.ErrnoException): undefined => {
    if (!codes.includes(error.code ?? '')) throw error;
  };
}

/** What follows "Cannot read x". The system's own message would name a descriptor in place of the path. */
export function problemOf(error: unknown): string {
  const [, problem] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
  return problem ? `: ${problem}.` : `. ${messageOf(error)}`;
}

/** Does `work`, and names the path and what was tried in any error. */
export function attempt<T>(verb: string, path: string, work: () => Promise<T>): Promise<T> {
  return work().catch((error) => {
    throw new Error(`Cannot ${verb} ${path}${problemOf(error)}`);
  });
}
