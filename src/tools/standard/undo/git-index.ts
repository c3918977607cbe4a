// Git is much faster than this process at finding which of many files have changed, given an index of how they were. The
// index is written here, because git would read each file again to make it, and could see another version than the snapshot.
import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { readStamp } from './versions.js';

/** Git takes a file of size 0 for changed unless it has this ID. It compares no other entry's ID. */
const EMPTY_BLOB = Buffer.from('e69de29bb2d1d6434b8b29ae775ad8c2e48c5391', 'hex');
const HEADER_BYTES = 12;
const FIXED_BYTES = 62;
const BILLION = 1_000_000_000n;

/** An index in git's format 2. The entries must be in the order of their paths. */
export async function gitIndex(
  entries: readonly { readonly path: string; readonly stamp: string }[],
  pause: () => Promise<void> | undefined,
): Promise<Buffer> {
  const sizeOf = (path: string) => (FIXED_BYTES + path.length + 8) & ~7;
  const index = Buffer.alloc(entries.reduce((bytes, { path }) => bytes + sizeOf(path), HEADER_BYTES));
  index.write('DIRC');
  index.writeUInt32BE(2, 4);
  index.writeUInt32BE(entries.length, 8);
  let at = HEADER_BYTES;
  for (const { path, stamp } of entries) {
    const { ino, mode, size, mtimeNs, ctimeNs, uid, gid } = readStamp(stamp);
    const isLink = (Number(mode) & constants.S_IFMT) === constants.S_IFLNK;
    const gitMode = isLink ? 0o120000n : mode & 0o100n ? 0o100755n : 0o100644n;
    const times = [ctimeNs / BILLION, ctimeNs % BILLION, mtimeNs / BILLION, mtimeNs % BILLION];
    for (const [field, value] of [...times, 0n, ino, gitMode, uid, gid, size].entries())
      index.writeUInt32BE(Number(BigInt.asUintN(32, value)), at + 4 * field);
    EMPTY_BLOB.copy(index, at + 40);
    index.writeUInt16BE(Math.min(path.length, 0xfff), at + 60);
    index.write(path, at + FIXED_BYTES, 'latin1');
    at += sizeOf(path);
    await pause();
  }
  return Buffer.concat([index, createHash('sha1').update(index).digest()]);
}
