import { readdirSync, readlinkSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve, sep } from 'node:path';

export const MAX_LINKS = 40;

/** Whether `path` is `folder` or lies below it. Both must be absolute and normalised. */
export function contains(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

export function isInAny(folders: readonly string[], path: string): boolean {
  return folders.some((folder) => contains(folder, path));
}

/** The paths that lie inside no other. */
export function outermost(paths: readonly string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !foldersAbove(path).some((folder) => all.has(folder)));
}

/** From the file system's root down to the parent of `path`. */
export function foldersAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [...foldersAbove(parent), parent];
}

/** Resolves a path in which a leading `~` is the user's home. */
export function absolute(path: string, from = '.'): string {
  return resolve(from, path.replace(/^~(?=\/|$)/, homedir));
}

export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function isProgram(path: string): boolean {
  const stats = statOf(path);
  return stats?.isFile() === true && (stats.mode & 0o111) !== 0;
}

/** The real paths of those that exist. */
export function existing(paths: readonly string[]): string[] {
  const real = (path: string) => {
    try {
      return statOf(path) ? realpathSync.native(path) : [];
    } catch {
      return [];
    }
  };
  return [...new Set(paths.flatMap(real))];
}

/** The entries of a folder, or none if it cannot be listed. */
export function entriesOf(folder: string): { readonly path: string; readonly isLink: boolean }[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.map((entry) => ({ path: join(folder, entry.name), isLink: entry.isSymbolicLink() }));
  } catch {
    return [];
  }
}

/** The fewest entries that cover everything in `folder` except `kept`. Links are left out, as they hold nothing. */
export function allBut(folder: string, kept: readonly string[]): string[] {
  return entriesOf(folder).flatMap(({ path, isLink }) => {
    if (isLink || isInAny(kept, path)) return [];
    return kept.some((each) => contains(path, each)) ? allBut(path, kept) : path;
  });
}

/** The symbolic links that the system follows to reach `path`. */
export function linksOnTheWay(path: string): string[] {
  const links: string[] = [];
  const follow = (given: string): string => {
    if (dirname(given) === given) return given;
    const entry = join(follow(dirname(given)), basename(given));
    const target = links.length < MAX_LINKS ? targetOf(entry) : undefined;
    if (target === undefined) return entry;
    links.push(entry);
    return follow(resolve(dirname(entry), target));
  };
  if (existing([path])[0] !== path) follow(path);
  return links;
}

/** Whether a link in `folder` decides where `path` leads. */
export function hasLinkIn(folder: string, path: string): boolean {
  return linksOnTheWay(path).some((link) => contains(folder, link));
}

function targetOf(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}
