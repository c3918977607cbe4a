// Which conversations have snapshots of which workspaces, and how a conversation's part in them is erased.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import Database from 'better-sqlite3';
import type { ChangeOwner } from '../../file-versions.js';
import { entriesOf } from '../access/paths.js';
import { type Snapshots, withSnapshots } from './database.js';
import { pauses } from './pauses.js';
import { type Change, Recorder, release } from './recorder.js';
import { stampOf } from './versions.js';

/** For each conversation: why its changes could not even be noted as missing. */
export const unstoredGaps = new Map<string, string>();

export function snapshotsFolder({ folder }: ChangeOwner, root: string): string {
  return join(folder, 'workspaces', createHash('sha256').update(root).digest('hex').slice(0, 32));
}

/** Lists the workspace as one of the conversation's. It comes before any snapshot, so that a delete finds them all. */
export async function listWorkspace(owner: ChangeOwner, root: string): Promise<void> {
  if (isListed(owner, root)) return;
  mkdirSync(owner.listFolder, { recursive: true, mode: 0o700 });
  writeFileSync(entryOf(owner, root), '');
  // Another process may have deleted the conversation, and has then looked for this entry too early.
  if (await owner.isDeleted?.()) await deleteSnapshots(owner);
}

/** It is false once a delete of the conversation has begun, and then nothing more of it may be stored. */
export function isListed(owner: ChangeOwner, root: string): boolean {
  return existsSync(entryOf(owner, root));
}

/** The folders of the snapshots in which the conversation has a part. */
export function foldersOfOwner(owner: ChangeOwner): string[] {
  const own = listed(owner).filter(({ incarnation }) => incarnation === owner.incarnation);
  return [...new Set(own.map(({ folder }) => folder))];
}

/** Erases the conversation's changes, and a workspace's snapshots if no other conversation has a part in them. */
export async function deleteSnapshots(owner: ChangeOwner): Promise<void> {
  for (const { entry, folder, incarnation } of listed(owner)) {
    // Under another name, the entry still leads the next attempt here after a crash.
    const deleting = join(owner.listFolder, `${basename(folder)} ${incarnation} deleting`);
    writeFileSync(deleting, '');
    if (entry !== deleting) rmSync(entry, { force: true });
    await withSnapshots(folder, (snapshots) => removeOwner(snapshots, incarnation), { sync: true }).catch((error) => {
      const isDamaged = error instanceof Database.SqliteError && /^SQLITE_(CORRUPT|NOTADB)/.test(error.code);
      if (!isDamaged) throw error;
      return removeFolder(folder);
    });
    await rm(movedName(folder), { recursive: true, force: true });
    unstoredGaps.delete(incarnation);
  }
  rmSync(owner.listFolder, { recursive: true, force: true });
}

export async function removeOwner(snapshots: Snapshots, owner: string): Promise<void> {
  if (!snapshots.get('SELECT 1 FROM owners WHERE owner != ?', owner)) return removeFolder(snapshots.folder);
  const changes = snapshots.all<Change>('SELECT path, before, after FROM changes WHERE owner = ?', owner);
  for (const table of ['changes', 'runs', 'gaps', 'owners'])
    snapshots.run(`DELETE FROM ${table} WHERE owner = ?`, owner);
  const recorder = new Recorder(snapshots);
  const pause = pauses();
  for (const { path, before, after } of changes) {
    // The user may have removed what the conversation wrote. Only a command that is running needs the copy of it.
    const [seen, stats] = [recorder.seen(path), recorder.disk.peek(path)];
    const isOutdated = seen?.stamp !== (stats && stampOf(stats));
    if (isOutdated && recorder.runs.length === 0) recorder.update(path, seen, undefined);
    for (const version of [before, after]) release(snapshots, version);
    await pause();
  }
  snapshots.shrink();
}

function entryOf(owner: ChangeOwner, root: string): string {
  return join(owner.listFolder, `${basename(snapshotsFolder(owner, root))} ${owner.incarnation}`);
}

function listed({ folder, listFolder }: ChangeOwner): { entry: string; folder: string; incarnation: string }[] {
  return entriesOf(listFolder).map(({ path }) => {
    const [name = '', incarnation = ''] = basename(path).split(' ');
    return { entry: path, folder: join(folder, 'workspaces', name), incarnation };
  });
}

/** It is moved first, so that no other process opens a part of it. */
async function removeFolder(folder: string): Promise<void> {
  const moved = movedName(folder);
  await rm(moved, { recursive: true, force: true });
  renameSync(folder, moved);
  await rm(moved, { recursive: true, force: true });
}

function movedName(folder: string): string {
  return `${folder}.deleted`;
}
