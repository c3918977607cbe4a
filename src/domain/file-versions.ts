// What a conversation knows of the files that its tools have read and written. It is kept in the key table, whose entries
// never change, so each file has a numbered series of entries and the last one counts.
import { createHash } from 'node:crypto';
import type { ToolCallId } from '../boxes/call-id.js';
import type { CallRecord } from './calls.js';

/** A call has read or written a file. */
export interface FileUse {
  /** The file's real, absolute path. */
  readonly path: string;
  /** The digest of what the file holds now. */
  readonly digest: string;
  /** For a read of a part: its first and last line, and how many lines the file has. */
  readonly part?: { readonly first: number; readonly last: number; readonly lines: number };
  /** For a write. With `edited`, the call changed only a part of the file, which had that digest. */
  readonly written?: { readonly edited?: string };
}

/** The version of a file that a conversation last read or wrote. */
export interface FileVersion {
  readonly digest: string;
  /** When the conversation came to know it. */
  readonly at: number;
  /** The first line that it has not read. Absent if it knows the whole file. */
  readonly unreadFrom?: number;
  readonly written?: true;
  /** The list of the call that read it. The model wrote that whole list before it saw the result. */
  readonly readIn?: ToolCallId;
  /** A script read or wrote it, so the model itself may have seen none of it. */
  readonly byScript?: true;
}

type Caller = Pick<CallRecord, 'list' | 'parent'>;

export type KeyReader = (key: string) => Promise<string | undefined>;

export async function knownVersion(read: KeyReader, path: string): Promise<FileVersion | undefined> {
  return (await lastEntry(read, path)).version;
}

/** The entry to add to the key table, unless this use tells the conversation nothing new. */
export async function entryFor(
  read: KeyReader,
  use: FileUse,
  at: number,
  { list, parent }: Caller,
): Promise<[string, string] | undefined> {
  const { count, version } = await lastEntry(read, use.path);
  const byScript = parent !== undefined || undefined;
  const known = version?.byScript && !byScript ? undefined : version;
  const next = versionAfter(known, use, at);
  const readIn = use.written ? known?.readIn : list;
  return next && [keyOf(use.path, count + 1), JSON.stringify({ ...next, readIn, byScript } satisfies FileVersion)];
}

function versionAfter(known: FileVersion | undefined, use: FileUse, at: number): FileVersion | undefined {
  const { digest, part, written } = use;
  if (written) {
    const knewAll = written.edited === undefined || (known?.digest === written.edited && !known.unreadFrom);
    return { digest, at, written: true, ...(!knewAll && { unreadFrom: 1 }) };
  }
  const unreadFrom = known?.digest === digest ? known.unreadFrom : 1;
  if (unreadFrom === undefined) return undefined;
  if (!part) return { digest, at };
  if (part.first > unreadFrom || part.last < unreadFrom)
    return known?.digest === digest ? undefined : { digest, at, unreadFrom };
  return { digest, at, ...(part.last < part.lines && { unreadFrom: part.last + 1 }) };
}

/** Finds the end of a file's series by doubling and then halving, so a long series costs few reads. */
async function lastEntry(read: KeyReader, path: string): Promise<{ count: number; version?: FileVersion }> {
  let [count, missing] = [0, Number.POSITIVE_INFINITY];
  let last: string | undefined;
  while (count + 1 < missing) {
    const tried = Math.min(2 * count + 1, Math.floor((count + missing) / 2));
    const value = await read(keyOf(path, tried));
    if (value === undefined) missing = tried;
    else [count, last] = [tried, value];
  }
  return { count, version: last === undefined ? undefined : JSON.parse(last) };
}

function keyOf(path: string, number: number): string {
  return `\nfile ${createHash('sha256').update(path).digest('base64url')} ${number}`;
}
