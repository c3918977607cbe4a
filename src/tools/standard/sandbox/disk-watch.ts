// A conversation's `/tmp` and caches usually share a disk with the store, and an ordinary user can set no quota on a folder.
import { execFile } from 'node:child_process';
import { statfs } from 'node:fs/promises';
import { SYSTEM_PATH } from '../access/git.js';

const MB = 2 ** 20;
const LOOK_MS = 250;
/** A disk is nearly full with less than this free, or than a tenth of it if that is less. */
const RESERVE_BYTES = 1024 * MB;
/** A smaller folder is not the cause, and its commands may be the ones that make room. */
const SMALL_BYTES = 16 * MB;
const MEASURE_MS = 30_000;

/** Aborts `full` once the disk of `folder` is nearly full while the folder is large. It looks until `stop` is called. */
export function watchDisk(folder: string): { readonly full: AbortSignal; stop(): void } {
  const full = new AbortController();
  let freeWhenMeasured = Number.POSITIVE_INFINITY;
  let isStopped = false;
  let next: NodeJS.Timeout | undefined;
  const look = async () => {
    const { bavail, blocks, bsize } = await statfs(folder);
    const free = bavail * bsize;
    freeWhenMeasured = Math.max(freeWhenMeasured, free);
    // Measuring reads the whole folder, so it is repeated only when more of the disk has been used.
    if (free >= Math.min(RESERVE_BYTES, (blocks * bsize) / 10) || freeWhenMeasured - free < SMALL_BYTES) return;
    freeWhenMeasured = free;
    const size = await sizeOf(folder);
    if (size >= SMALL_BYTES) full.abort(new Error(fullText(free, size)));
  };
  const keepLooking = async () => {
    await look().catch(() => undefined);
    if (!isStopped && !full.signal.aborted) next = setTimeout(keepLooking, LOOK_MS).unref();
  };
  void keepLooking();
  return {
    full: full.signal,
    stop() {
      isStopped = true;
      clearTimeout(next);
    },
  };
}

function fullText(free: number, size: number): string {
  return (
    `The command was ended, because the disk of the data folder has only ${Math.round(free / MB)} MB left. This conversation's ` +
    `temporary files and caches took ${Math.round(size / MB)} MB of it, and are removed. Tell the user.`
  );
}

function sizeOf(folder: string): Promise<number> {
  return new Promise((done) => {
    // It prints the total even if it could not read some folder, such as an overlay's own.
    execFile('du', ['-sk', folder], { env: { PATH: SYSTEM_PATH }, timeout: MEASURE_MS }, (_error, output) =>
      done(Number.parseInt(output, 10) * 1024),
    );
  });
}
