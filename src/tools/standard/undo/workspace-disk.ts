// Reads and writes files exactly. A path is relative to the workspace, and is its bytes read as Latin-1.
import fs, { type BigIntStats } from 'node:fs';
import { posix } from 'node:path';
import { TEMPORARY } from '../disk.js';
import {
  ABSENT,
  bytesOf,
  latestOf,
  MAX_FILE_BYTES,
  modeOf,
  notKept,
  pathOf,
  stampOf,
  type Version,
  versionOf,
} from './versions.js';

const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, S_IFLNK } = fs.constants;

/** The files of one workspace. A running command can swap a folder for a link that leads out, so no link is followed. */
export class Disk {
  readonly #root: string;

  constructor(root: string) {
    this.#root = pathOf(root);
  }

  /** A quick look, which can pass through a link. Gives nothing unless a file or a link is there. */
  peek(path: string): BigIntStats | undefined {
    try {
      return entryAt(this.#absolute(path));
    } catch {
      return undefined;
    }
  }

  /** Like `peek`, but it passes no link, and throws if it cannot tell whether the file exists. */
  stat(path: string): BigIntStats | undefined {
    return this.#at(path, entryAt);
  }

  /** Throws if the file is not the one that `stat` gave these `stats` for, or is being written. */
  read(path: string, stats: BigIntStats): Buffer {
    const data = stats.isSymbolicLink()
      ? this.#at(path, (entry) => fs.readlinkSync(entry, 'buffer'))
      : readSame(this.#absolute(path), stats);
    if (!data) throw new Error('It changed while it was read.');
    return data;
  }

  /** What is at the path now. */
  version(path: string): Version {
    try {
      const stats = this.stat(path);
      if (!stats) return ABSENT;
      return stats.size > MAX_FILE_BYTES ? notKept('large') : versionOf(Number(stats.mode), this.read(path, stats));
    } catch {
      return notKept('unreadable');
    }
  }

  /** Whether a folder on the way to the path is a link. */
  passesLink(path: string): boolean {
    return foldersOf(path).some((folder) => this.peek(folder)?.isSymbolicLink());
  }

  /** Puts a version in place, whole or not at all. `check` is called at the last moment, and may throw. */
  write(path: string, version: Version, data: Buffer, check: () => void): void {
    for (const folder of foldersOf(path)) this.#at(folder, (entry) => fs.existsSync(entry) || fs.mkdirSync(entry));
    const done = this.#at(path, (entry, folder) => {
      // The name is always the same, so that the next attempt clears up after a crash.
      const temporary = bytesOf(`${folder}/${TEMPORARY}undo`);
      const old = fs.lstatSync(entry, { throwIfNoEntry: false });
      fs.rmSync(temporary, { force: true });
      try {
        if (modeOf(version) === S_IFLNK) fs.symlinkSync(data, temporary);
        else writeNew(temporary, data, modeOf(version), old);
        check();
        if (old?.isDirectory()) fs.rmdirSync(entry);
        fs.renameSync(temporary, entry);
        return true;
      } finally {
        fs.rmSync(temporary, { force: true });
      }
    });
    if (!done) throw new Error('A file or a link is in the place of its folder.');
  }

  /** Deletes a file, and each folder that this leaves empty and that was made after `since`. */
  remove(path: string, since: number): void {
    this.#at(path, (entry) => fs.unlinkSync(entry));
    try {
      for (const folder of foldersOf(path).reverse()) {
        this.#at(folder, (entry) => {
          if (latestOf(fs.lstatSync(entry, { bigint: true }).birthtimeNs) >= since) fs.rmdirSync(entry);
        });
      }
    } catch {
      // The folder holds something else.
    }
  }

  #absolute(path: string): Buffer {
    return bytesOf(`${this.#root}/${path}`);
  }

  /** Works on the entry through its open folder. Gives nothing if that folder is missing, or is reached through a link. */
  #at<T>(path: string, work: (entry: Buffer, folder: string) => T): T | undefined {
    const wanted = posix.dirname(posix.join(this.#root, path));
    let handle: number;
    try {
      handle = fs.openSync(bytesOf(wanted), O_RDONLY | O_DIRECTORY);
    } catch (error) {
      if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
      throw error;
    }
    try {
      const isLinux = process.platform === 'linux';
      const folder = isLinux ? `/proc/self/fd/${handle}` : wanted;
      const real = isLinux ? fs.readlinkSync(folder, 'latin1') : fs.realpathSync.native(bytesOf(folder), 'latin1');
      return real === wanted ? work(bytesOf(`${folder}/${posix.basename(path)}`), folder) : undefined;
    } finally {
      fs.closeSync(handle);
    }
  }
}

/** The folders on the way to a path, from the top down. */
export function foldersOf(path: string): string[] {
  const names = path.split('/');
  return names.slice(1).map((_, at) => names.slice(0, at + 1).join('/'));
}

function entryAt(entry: Buffer): BigIntStats | undefined {
  const stats = fs.lstatSync(entry, { bigint: true, throwIfNoEntry: false });
  return stats?.isFile() || stats?.isSymbolicLink() ? stats : undefined;
}

/** The path may pass a link by now, but then it leads to a file with another stamp. */
function readSame(path: Buffer, stats: BigIntStats): Buffer | undefined {
  const file = fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const data = Buffer.allocUnsafe(Number(stats.size));
    const isWhole = fs.readSync(file, data, 0, data.length, 0) === data.length;
    return isWhole && stampOf(fs.fstatSync(file, { bigint: true })) === stampOf(stats) ? data : undefined;
  } finally {
    fs.closeSync(file);
  }
}

function writeNew(path: Buffer, data: Buffer, mode: number, old: fs.Stats | undefined): void {
  const file = fs.openSync(path, 'wx', 0o600);
  try {
    fs.writeFileSync(file, data);
    // Only root can give a file away, as a host in a container must.
    if (old && process.getuid?.() === 0) fs.fchownSync(file, old.uid, old.gid);
    fs.fchmodSync(file, mode & 0o777);
    fs.fsyncSync(file);
  } finally {
    fs.closeSync(file);
  }
}
