// `git status` enters each submodule in the index, and runs what that repository's settings name. Any command can make a
// repository in the workspace, so one that may write the index must not leave such a repository there as a submodule.
import { execFile } from 'node:child_process';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../../base/errors.js';
import { gitFolders, isGitFolder, repositoryOf, SYSTEM_PATH } from './git.js';
import { contains, foldersAbove, isInAny, statOf } from './paths.js';

const GIT_MS = 30_000;
const SUBMODULE = /(?<=^|\0)160000 \w+ \d\t([^\0]+)/g;

/**
 * Notes the submodules of the workspace's repository and of those inside it, as far as their git folders are `writable`. `gits`
 * has every `.git` in the workspace. The returned function takes out of each index the repositories that were added since, and
 * resolves with their paths. It changes none of their files.
 */
export async function watchSubmodules(root: string, gits: readonly string[], writable: readonly string[]) {
  const top = writable.length > 0 ? repositoryOf(root) : undefined;
  if (!top) return async (): Promise<string[]> => [];
  // No command can change the settings in these, so it is safe to run git on them.
  const guarded = gitFolders(join(top, '.git'));
  const modules = guarded.map((folder) => join(folder, 'modules'));
  const isUsers = (git: string) => {
    const folders = gitFolders(git);
    const isGuarded = (path: string) =>
      guarded.includes(path) || (isInAny(modules, path) && !isInGitData(modules, path));
    return folders.length > 0 && folders.every(isGuarded);
  };
  const indexes = [...new Set([join(top, '.git'), ...gits.filter((path) => basename(path) === '.git')])]
    .filter((git) => isUsers(git) && gitFolders(git).every((folder) => writable.includes(folder)))
    .map((git) => ({ tree: dirname(git), folder: gitFolders(git)[0] as string }));
  const watched = await Promise.all(indexes.map(async (index) => ({ index, before: await submodulesIn(index) })));
  return async () => {
    const removed: string[] = [];
    for (const { index, before } of watched) {
      const added = [...(await submodulesIn(index))].filter((name) => {
        const git = join(index.tree, name, '.git');
        // A checkout can bring back a submodule that the user has set up, or add one that has no repository yet.
        return !before.has(name) && statOf(git) && !isUsers(git);
      });
      if (added.length > 0) await unstage(index, added);
      removed.push(...added.map((name) => join(index.tree, name)));
    }
    return removed;
  };
}

interface Index {
  readonly tree: string;
  readonly folder: string;
}

/** Whether a folder in `modules` lies among a submodule's objects or refs, where a command with `git` could have made it. */
function isInGitData(modules: readonly string[], path: string): boolean {
  const around = foldersAbove(path).findLast((folder) => isInAny(modules, folder) && isGitFolder(folder));
  return around !== undefined && (!contains(join(around, 'modules'), path) || isInGitData(modules, around));
}

async function submodulesIn(index: Index): Promise<Set<string>> {
  // An index that git cannot read has no submodule for it to enter.
  const listing = await runGit(index, ['ls-files', '--stage', '-z']).catch(() => '');
  return new Set([...listing.matchAll(SUBMODULE)].map(([, name = '']) => name));
}

async function unstage(index: Index, names: readonly string[]): Promise<void> {
  await runGit(index, ['update-index', '--force-remove', '--', ...names]).catch((cause) => {
    const problem =
      `The command has added ${names.join(', ')} to the index of ${index.tree}, so git would obey that repository's settings ` +
      `outside the sandbox. Tell the user that it could not be taken out again: ${messageOf(cause)}`;
    throw new Error(problem, { cause });
  });
}

async function runGit({ tree, folder }: Index, words: readonly string[]): Promise<string> {
  const env = { PATH: SYSTEM_PATH, GIT_DIR: folder, GIT_WORK_TREE: tree };
  const options = { cwd: tree, env, timeout: GIT_MS, maxBuffer: Number.POSITIVE_INFINITY };
  const noPrograms = ['-c', 'core.fsmonitor=', '-c', 'core.hooksPath=/dev/null'];
  return (await promisify(execFile)('git', [...noPrograms, ...words], options)).stdout;
}
