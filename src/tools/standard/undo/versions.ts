// How the snapshots name a file's contents, its state and its path. A path is relative to the workspace, and is its bytes read as Latin-1.
import { createHash } from 'node:crypto';
import { type BigIntStats, constants } from 'node:fs';

const { S_IFLNK, S_IFMT } = constants;

/**
 * What is at a path: `ABSENT`, or a mode and the digest of the contents, or `?REASON STAMP` if the contents were not kept.
 * The contents of a link are its target.
 */
export type Version = string;
export const ABSENT: Version = '';

export const MAX_FILE_BYTES = 20 << 20;

/** Why the contents of a file were not kept. */
export const NOT_KEPT = {
  large: `It is over ${MAX_FILE_BYTES >> 20} MiB, so no copy was kept.`,
  room: 'The snapshots had no room for a copy of it.',
  time: 'The snapshot ran out of time before it was copied.',
  unreadable: 'It could not be read, so no copy was kept.',
  unseen: 'It was ignored or outside the workspace before, so no copy was kept.',
  expired: 'Its copy was dropped to make room for newer ones.',
} as const;

export function notKept(reason: keyof typeof NOT_KEPT, stamp = ''): Version {
  return `?${reason} ${stamp}`;
}

export function whyNotKept(version: Version): keyof typeof NOT_KEPT | undefined {
  return version.startsWith('?') ? (version.slice(1, version.indexOf(' ')) as keyof typeof NOT_KEPT) : undefined;
}

export function versionOf(mode: number, data: Buffer): Version {
  // The permissions of a link mean nothing, and cannot be set.
  const kept = (mode & S_IFMT) === S_IFLNK ? S_IFLNK : mode & (S_IFMT | 0o777);
  return `${kept.toString(8)} ${createHash('sha256').update(data).digest('base64url')}`;
}

export function modeOf(version: Version): number {
  return Number.parseInt(version, 8);
}

/** The facts that change whenever the file does. */
export function stampOf({ ino, mode, size, mtimeNs, ctimeNs, uid, gid }: BigIntStats): string {
  return `${ino} ${mode} ${size} ${mtimeNs} ${ctimeNs} ${uid} ${gid}`;
}

export function readStamp(stamp: string) {
  const [ino = 0n, mode = 0n, size = 0n, mtimeNs = 0n, ctimeNs = 0n, uid = 0n, gid = 0n] = stamp.split(' ').map(BigInt);
  return { ino, mode, size, mtimeNs, ctimeNs, uid, gid };
}

/** The latest moment, in milliseconds, that a file's time can stand for. Some file systems count in whole seconds. */
export function latestOf(ns: bigint): number {
  return Number(ns / 1_000_000n) + (ns % 1_000_000_000n === 0n ? 2_000 : 20);
}

export function pathOf(text: string): string {
  return Buffer.from(text).toString('latin1');
}

export function textOf(path: string): string {
  return bytesOf(path).toString();
}

export function bytesOf(path: string): Buffer {
  return Buffer.from(path, 'latin1');
}
