import { createHash } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { join, relative } from 'node:path';
import { entriesOf, existing } from '../../tools/standard/access/paths.js';

/** A digest for each of a project's files or folders, by its path from the project's root. */
export type Digests = Record<string, string>;

/** Build tools write these at each run, and no server takes code from them. */
const PACKAGE_CACHE = /[/\\]node_modules[/\\]\.(cache|vite(-temp)?)$/;

/**
 * Digests that differ once anything in a folder is written, added or removed. They go by each file's change time, which
 * no program can set, so no file is read. Ignored files count too, because the model can write them and `.gitignore`.
 */
export class ProjectDigests {
  readonly root: string;
  readonly #skipped: ReadonlySet<string>;
  readonly #known = new Map<string, string | undefined>();

  /** `root` is a real path. The tools cannot write in the folders `closed`, which change by themselves. */
  constructor(root: string, closed: readonly string[]) {
    this.root = root;
    this.#skipped = new Set([join(root, '.git'), ...existing(closed)]);
  }

  ofAll(): Digests {
    return this.of(entriesOf(this.root).map(({ path }) => path));
  }

  /** A path that holds no file is left out. Each is looked at once, however many servers depend on it. */
  of(paths: readonly string[]): Digests {
    return Object.fromEntries(
      paths.flatMap((path) => {
        if (!this.#known.has(path)) this.#known.set(path, this.#digestOf(path));
        const digest = this.#known.get(path);
        return digest === undefined ? [] : [[relative(this.root, path), digest]];
      }),
    );
  }

  #digestOf(top: string): string | undefined {
    const hash = createHash('sha256');
    let isEmpty = true;
    const paths = [top];
    for (let path = paths.pop(); path !== undefined; path = paths.pop()) {
      if (this.#skipped.has(path) || PACKAGE_CACHE.test(path)) continue;
      const stats = entryAt(path);
      if (stats?.isDirectory()) {
        for (const entry of entriesOf(path)) paths.push(entry.path);
      } else {
        hash.update(`${path}\0${stats?.ino} ${stats?.size} ${stats?.ctimeMs}\0`);
        isEmpty = false;
      }
    }
    return isEmpty ? undefined : hash.digest('base64url');
  }
}

function entryAt(path: string) {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

export function differences(before: Digests, now: Digests): string[] {
  return Object.keys({ ...before, ...now }).filter((path) => before[path] !== now[path]);
}
