// Which conversations have snapshots of which workspaces.
import { createHash } from 'node:crypto';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import Database from 'better-sqlite3';
import type { ChangeOwner } from '../../file-versions.js';
import { Access, type AccessOptions } from '../access/access.js';
import { entriesOf } from '../access/paths.js';
import { type Snapshots, withSnapshots } from './database.js';
import { type Change, release } from './recorder.js';

/** For each conversation: why its changes could not even be noted as missing. */
export const unstoredGaps = new Map<string, string>();

export function snapshotsFolder({ folder }: ChangeOwner, root: string): string {
  return join(folder, 'workspaces', createHash('sha256').update(root).digest('hex').slice(0, 32));
}

/** Lists the workspace as one of the conversation's. It comes before any snapshot, so that a delete finds them all. */
export function listWorkspace(owner: ChangeOwner, root: string): void {
  mkdirSync(owner.listFolder, { recursive: true, mode: 0o700 });
  writeFileSync(join(owner.listFolder, `${basename(snapshotsFolder(owner, root))} ${owner.incarnation}`), '');
}

/** Stores what the conversation's tools may read and change, since an undo can come in a process that has no such tools. */
export function addOwner(snapshots: Snapshots, { incarnation }: ChangeOwner, access: AccessOptions): void {
  snapshots.run(
    'INSERT INTO owners (owner, access) VALUES (?, ?) ON CONFLICT DO UPDATE SET access = excluded.access WHERE access != excluded.access',
    incarnation,
    JSON.stringify(access),
  );
}

export function accessOf(snapshots: Snapshots, { incarnation }: ChangeOwner): Access {
  const row = snapshots.get<{ access: string }>('SELECT access FROM owners WHERE owner = ?', incarnation);
  return new Access(snapshots.root, JSON.parse(row?.access ?? '{}'));
}

/** The folders of the snapshots in which the conversation has a part. */
export function foldersOfOwner(owner: ChangeOwner): string[] {
  return listed(owner).flatMap(({ folder, incarnation }) => (incarnation === owner.incarnation ? folder : []));
}

/** Erases the conversation's changes, and a workspace's snapshots if no other conversation has a part in them. */
export async function deleteSnapshots(owner: ChangeOwner): Promise<void> {
  for (const { folder, incarnation } of listed(owner)) {
    await withSnapshots(folder, (snapshots) => removeOwner(snapshots, incarnation), { sync: true }).catch((error) => {
      const isDamaged = error instanceof Database.SqliteError && /^SQLITE_(CORRUPT|NOTADB)/.test(error.code);
      if (!isDamaged) throw error;
      removeFolder(folder);
    });
    unstoredGaps.delete(incarnation);
  }
  rmSync(owner.listFolder, { recursive: true, force: true });
}

function listed({ folder, listFolder }: ChangeOwner): { folder: string; incarnation: string }[] {
  return entriesOf(listFolder).map(({ path }) => {
    const [name = '', incarnation = ''] = basename(path).split(' ');
    return { folder: join(folder, 'workspaces', name), incarnation };
  });
}

function removeOwner(snapshots: Snapshots, owner: string): void {
  if (!snapshots.get('SELECT 1 FROM owners WHERE owner != ?', owner)) {
    removeFolder(snapshots.folder);
    return;
  }
  const changes = snapshots.all<Change>('SELECT path, before, after FROM changes WHERE owner = ?', owner);
  for (const table of ['changes', 'runs', 'gaps', 'owners'])
    snapshots.run(`DELETE FROM ${table} WHERE owner = ?`, owner);
  for (const { before, after } of changes) for (const version of [before, after]) release(snapshots, version);
}

/** It is moved first, so that no other process opens a part of it. */
function removeFolder(folder: string): void {
  const moved = `${folder}.deleted`;
  rmSync(moved, { recursive: true, force: true });
  renameSync(folder, moved);
  rmSync(moved, { recursive: true, force: true });
}
