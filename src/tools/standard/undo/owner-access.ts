// What the tools of each conversation may read and change. Conversations that share a workspace may differ in that.
import { relative } from 'node:path';
import type { ChangeOwner } from '../../file-versions.js';
import { Access, type AccessOptions } from '../access/access.js';
import { contains } from '../access/paths.js';
import type { Snapshots } from './database.js';
import { pathOf } from './versions.js';

/** Stores the conversation's access, since an undo can come in a process that has no such tools. */
export function addOwner(snapshots: Snapshots, { incarnation }: ChangeOwner, access: AccessOptions): void {
  snapshots.run(
    'INSERT INTO owners (owner, access) VALUES (?, ?) ON CONFLICT DO UPDATE SET access = excluded.access WHERE access != excluded.access',
    incarnation,
    JSON.stringify(access),
  );
}

export function accessOf(snapshots: Snapshots, incarnation: string): Access {
  return new Access(snapshots.root, optionsOf(snapshots, incarnation));
}

/** Gives a test of whether a path is hidden from the conversation's tools. */
export function hiddenFrom(snapshots: Snapshots, incarnation: string): (path: string) => boolean {
  return isAmong(snapshots.root, hiddenIn(accessOf(snapshots, incarnation)));
}

/** The real paths that a snapshot for this conversation leaves out. It keeps what another conversation has not hidden. */
export function leftOut(snapshots: Snapshots, incarnation: string): string[] {
  const options = optionsOf(snapshots, incarnation);
  let hidden = options.hidden ?? [];
  const all = hidden.length > 0 ? snapshots.all<{ access: string }>('SELECT DISTINCT access FROM owners') : [];
  for (const { access } of all) {
    const theirs = new Set((JSON.parse(access) as AccessOptions).hidden);
    hidden = hidden.filter((path) => theirs.has(path));
    if (hidden.length === 0) break;
  }
  return hiddenIn(new Access(snapshots.root, { ...options, hidden }));
}

/** Gives a test of whether a path of the workspace is in or below one of these real paths. */
export function isAmong(root: string, real: readonly string[]): (path: string) => boolean {
  const starts = real.flatMap((path) => (contains(root, path) ? `${pathOf(relative(root, path))}/`.toLowerCase() : []));
  return (path) => starts.length > 0 && starts.some((start) => `${path}/`.toLowerCase().startsWith(start));
}

function hiddenIn(access: Access): string[] {
  return access.hidden().flatMap(({ paths }) => paths.filter((path) => contains(access.root, path)));
}

function optionsOf(snapshots: Snapshots, incarnation: string): AccessOptions {
  const row = snapshots.get<{ access: string }>('SELECT access FROM owners WHERE owner = ?', incarnation);
  return JSON.parse(row?.access ?? '{}');
}
