import { realpathSync, statSync } from 'node:fs';
import { lstat, readlink, realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import pLimit from 'p-limit';
import { MeanwhileError } from '../../base/errors.js';
import { Access, type AccessOptions } from './access/access.js';
import { isGitFolder } from './access/git.js';
import { absolute, contains, foldersAbove, MAX_LINKS } from './access/paths.js';
import { lookAlikeIn, spelledOut } from './look-alike.js';
import { skillPaths } from './skills/skill-files.js';

/** Where a path leads. */
export interface Found {
  /** From the root down. */
  readonly names: readonly string[];
  /** Nothing has the name that was given, and this looks the same. */
  readonly lookAlike: boolean;
  /** The path's last name is a symbolic link, which has been followed. */
  readonly isLink: boolean;
}

/** The folder that the standard tools work in: which paths they may use, and in what order. */
export class Workspace {
  readonly root: string;
  readonly access: Access;
  readonly #limit = pLimit(1);

  constructor(folder: string, options: AccessOptions = {}) {
    this.root = realFolder(folder);
    this.access = new Access(this.root, options);
  }

  /** Runs `work` after all earlier work. All paths share one order, as two of them can name one file. */
  inOrder<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    return this.#limit(() => {
      signal?.throwIfAborted();
      return work();
    });
  }

  /**
   * Like `locate`, and takes a name that is missing for the one that looks the same, since a model cannot see how they
   * differ. For `replace` that is an error, as a wrong guess would lose the file.
   */
  async find(path: string, use: 'read' | 'write' | 'replace'): Promise<Found> {
    const access = use === 'read' ? 'read' : 'write';
    const entryAt = (at: string) => lstat(at).catch(() => undefined);
    let names = await this.locate(path, access);
    let given = this.#absolute(path);
    let lookAlike = false;
    for (let depth = 0; depth < names.length; depth += 1) {
      const folder = join(this.root, ...names.slice(0, depth));
      const name = names[depth] ?? '';
      if (await entryAt(join(folder, name))) continue;
      const real = await lookAlikeIn(folder, name);
      if (real === undefined) break;
      given = join(folder, real, ...names.slice(depth + 1));
      names = await this.locate(given, access);
      lookAlike = true;
    }
    const entry = await entryAt(given);
    if (lookAlike && entry && use === 'replace') {
      throw new Error(`A file that looks the same exists. To replace it, use ${spelledOut(names.join('/'))}.`);
    }
    return { names, lookAlike, isLink: entry?.isSymbolicLink() ?? false };
  }

  /** A file of a skill that lies outside the workspace. Its `names` start from `root`. */
  async findInSkills(path: string): Promise<(Found & { readonly root: string }) | undefined> {
    const real = await destination(this.#absolute(path));
    if (contains(this.root, real)) return undefined;
    const place = skillPaths(this.root).find((each) => contains(each, real));
    if (place === undefined) return undefined;
    const root = dirname(place);
    const names = relative(root, real).split(sep);
    // A skill can be a clone, whose settings can hold a token.
    if (names.includes('.git')) return undefined;
    this.#requireShown(real);
    return { root, names, lookAlike: false, isLink: false };
  }

  /** Where a path really leads, as the names from the root down. Throws if it is out of bounds for that use. */
  async locate(path: string, use: 'read' | 'write'): Promise<string[]> {
    const real = await destination(this.#absolute(path));
    if (!contains(this.root, real)) throw new Error(`It is outside the workspace, ${this.root}.`);
    const names = relative(this.root, real).split(sep);
    const isIn = (paths: readonly string[]) => isInAnyCase(paths, real);
    this.#requireShown(real);
    if (use === 'read') return names;
    const isObeyed =
      names.some((name) => name.toLowerCase() === '.git') ||
      foldersAbove(real).some((folder) => contains(this.root, folder) && isGitFolder(folder)) ||
      isIn(await Promise.all(this.access.protectedPaths().map((path) => destination(path))));
    const why = isObeyed
      ? 'Programs outside the sandbox obey it'
      : this.access.readOnly().find(({ paths }) => isIn(paths))?.why;
    if (why) throw new Error(`${why}, so it is read-only. Only an unsandboxed shell command can change it.`);
    return names;
  }

  #requireShown(real: string): void {
    const hidden = this.access.hidden().find(({ paths }) => isInAnyCase(paths, real));
    if (hidden) throw new Error(`${hidden.why}, so it is hidden from the tools.`);
  }

  #absolute(path: string): string {
    // Taken literally, a `~` would make a folder of that name, which is dangerous to remove.
    return absolute(path, this.root);
  }
}

/** Some file systems take `.GIT` for `.git`. */
function isInAnyCase(folders: readonly string[], path: string): boolean {
  return folders.some((folder) => contains(folder.toLowerCase(), path.toLowerCase()));
}

/** Where a folder really is. Throws `invalid_argument` if there is none. */
export function realFolder(folder: string): string {
  try {
    const real = realpathSync.native(folder);
    if (!statSync(real).isDirectory()) throw new Error('It is a file.');
    return real;
  } catch (cause) {
    throw new MeanwhileError('invalid_argument', `The workspace ${resolve(folder)} is not a folder.`, { cause });
  }
}

/** `realpath` for a file that may not exist yet. A dangling link leads to where its target would be. */
async function destination(path: string, links = { followed: 0 }): Promise<string> {
  const real = await realpath(path).catch(() => undefined);
  if (real || dirname(path) === path) return real ?? path;
  const folder = await destination(dirname(path), links);
  const entry = join(folder, basename(path));
  const target = await readlink(entry).catch(() => undefined);
  if (target === undefined) return entry;
  links.followed += 1;
  if (links.followed > MAX_LINKS) throw new Error('Its symbolic links form a loop.');
  return destination(resolve(folder, target), links);
}
