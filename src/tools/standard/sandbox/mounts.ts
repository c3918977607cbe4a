// Lays a conversation's own folders over `/tmp` and the user's caches, and puts back what its commands need from under them.
import { createHash } from 'node:crypto';
import { lstatSync, mkdirSync, readlinkSync, rmSync } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import { PROTECTED_NAMES } from '../../../codex/process/sandbox.js';
import { contains, isInAny, outermost, statOf } from '../access/paths.js';

export const TMP = '/tmp';

/** What must stay in place, although it may lie in a replaced folder. All but the links are real paths. */
export interface Needed {
  /** Whether a command may change these is left to its own rules. */
  readonly writable: readonly string[];
  readonly readable: readonly string[];
  readonly links: readonly string[];
}

/** How the files that a conversation's commands start from differ from the host's. */
export interface View {
  /** The folders that are the conversation's own, and so writable. */
  readonly replaced: readonly string[];
  /** The host's paths that are put back inside those. */
  readonly kept: readonly string[];
  /** The user's packages. They can be changed, but the changes go to the conversation's folder. */
  readonly overlaid: readonly string[];
}

export const HOST_VIEW: View = { replaced: [], kept: [], overlaid: [] };

/**
 * Prepares `folder`, and returns the arguments for bubblewrap. No command of the conversation may be running, since it could
 * put a link where a mount is about to go.
 */
export function mountsFor(
  folder: string,
  replaced: readonly string[],
  needed: Needed,
): { view: View; words: string[] } {
  const ownFolder = (kind: string, path: string) => {
    const own = join(folder, kind, `${basename(path)}-${createHash('sha256').update(path).digest('hex').slice(0, 8)}`);
    mkdirSync(own, { recursive: true });
    return own;
  };
  const coverOf = (path: string) => outermost(replaced.filter((each) => each !== path && contains(each, path))).at(0);
  const isCovered = (path: string) => coverOf(path) !== undefined;
  const writable = outermost(needed.writable.filter(isCovered));
  const readable = outermost(needed.readable.filter((path) => isCovered(path) && !isInAny(writable, path)));
  const caches = replaced.filter((path) => path !== TMP);
  // A program in `bin` is found through PATH, also by a command that the user has approved.
  const overlaid = readable.filter(
    (path) => isInAny(caches, path) && statOf(path)?.isDirectory() && basename(path) !== 'bin',
  );
  const kept = [...writable, ...readable.filter((path) => !overlaid.includes(path))];
  const links = [...new Set(needed.links)].filter((link) => isCovered(link) && !isInAny([...kept, ...overlaid], link));

  const mounts = new Map<string, string[]>([
    ...replaced.map((path) => entry(path, '--bind', ownFolder('own', path))),
    ...kept.map((path) => entry(path, writable.includes(path) ? '--bind' : '--ro-bind', path)),
    ...overlaid.map((path) =>
      entry(path, '--overlay-src', path, '--overlay', ownFolder('changes', path), ownFolder('work', path)),
    ),
    ...links.map((link) => entry(link, '--symlink', readlinkSync(link))),
  ]);
  // A command could rename a plain folder on the way to a mount, but not one that is a mount itself.
  const onTheWay = new Set<string>();
  for (const cover of replaced) {
    const own = ownFolder('own', cover);
    const below = [...mounts.keys()].filter((path) => path !== cover && contains(cover, path));
    for (const name of new Set(below.map((path) => relative(cover, path).split(sep)[0] ?? ''))) {
      const top = join(cover, name);
      if (!mounts.has(top)) onTheWay.add(top);
      const isFolder = !links.includes(top) && statOf(top)?.isDirectory();
      if (!isFolder || !isPlainFolder(join(own, name))) rmSync(join(own, name), { recursive: true, force: true });
    }
    // Codex would make these for each command and remove them afterwards, by a count that it keeps for each path, and
    // so for all conversations together.
    for (const name of PROTECTED_NAMES) mkdirSync(join(own, name), { recursive: true });
  }
  for (const path of onTheWay) mounts.set(...entry(path, '--tmpfs'));
  const inOrder = [...mounts].sort(([a], [b]) => a.length - b.length).flatMap(([, words]) => words);
  return {
    view: { replaced, kept, overlaid },
    words: [...inOrder, ...[...onTheWay].flatMap((path) => ['--remount-ro', path])],
  };
}

/** Whether a path of the host is there for a command, or has something below it that is. */
export function isInView({ replaced, kept, overlaid }: View, path: string): boolean {
  const isOnTheWay = (shown: string) => contains(shown, path) || contains(path, shown);
  return !isInAny(replaced, path) || [...kept, ...overlaid].some(isOnTheWay);
}

function entry(path: string, ...words: string[]): [string, string[]] {
  return [path, [...words, path]];
}

function isPlainFolder(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}
