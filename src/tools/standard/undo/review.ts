// What the diff and the undo share.
import { MeanwhileError, messageOf } from '../../../base/errors.js';
import type { ChangeOwner } from '../../file-versions.js';
import { type Snapshots, withSnapshots } from './database.js';
import { Git } from './git.js';
import { foldersOfOwner, unstoredGaps } from './owners.js';
import { type Change, isAlive, type Run } from './recorder.js';
import { takeSnapshot } from './snapshot.js';
import { Disk } from './workspace-disk.js';

/** The conversation's snapshots, with what its running or crashed commands have changed so far. They are synced to disk. */
export async function currentFolders(owner: ChangeOwner): Promise<string[]> {
  const catchUp = async (snapshots: Snapshots) => {
    const runs = snapshots.all<Run>('SELECT * FROM runs WHERE owner = ?', owner.incarnation);
    if (runs.some((run) => run.path === null || !isAlive(run))) await takeSnapshot(snapshots, owner.incarnation);
  };
  const folders = foldersOfOwner(owner);
  // What is recorded already can be shown and undone without this snapshot.
  for (const folder of folders)
    await withSnapshots(folder, catchUp, { sync: true, takesSnapshot: true }).catch(() => undefined);
  return folders;
}

/** Like `withSnapshots`, with errors that a user can be shown. */
export function reviewing<T>(folder: string, work: (snapshots: Snapshots) => T | Promise<T>): Promise<T | undefined> {
  return withSnapshots(folder, work).catch((cause) => {
    if (cause instanceof MeanwhileError) throw cause;
    throw new MeanwhileError('invalid_state', `The snapshots cannot be used. ${messageOf(cause)}`, { cause });
  });
}

/** Each file's changes in their order, by path. */
export function byPath(changes: readonly Change[]): [path: string, changes: Change[]][] {
  const files = new Map<string, Change[]>();
  for (const change of changes) {
    const earlier = files.get(change.path);
    if (earlier) earlier.push(change);
    else files.set(change.path, [change]);
  }
  return [...files].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** A snapshot sees no ignored file, but a file tool can write one, or one that is ignored later. */
export async function ignoredAmong(snapshots: Snapshots, changes: readonly Change[]): Promise<Set<string>> {
  const disk = new Disk(snapshots.root);
  const written = new Set(changes.flatMap(({ path, source }) => (source === 'tool' ? path : [])));
  if (written.size === 0) return written;
  return (await Git.of(snapshots)).ignored([...written].filter((path) => !disk.passesLink(path)));
}

export function gapNotes({ incarnation }: ChangeOwner, gaps: readonly { readonly why: string }[]): string[] {
  const reasons = new Set([...gaps.map(({ why }) => why), unstoredGaps.get(incarnation) ?? []].flat());
  return [...reasons].map(
    (why) => `A call ran without a snapshot, so what it changed is not listed and cannot be taken back. ${why}`,
  );
}
