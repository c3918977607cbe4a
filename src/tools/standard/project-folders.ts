// The first screen of a chat waits for this file, so it loads no package.
import { existsSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import { contains, foldersAbove } from './access/paths.js';

/** The nearest folder at or above `folder` that has a `.git`, or else `folder` itself, which must be a real path. */
export function rootAbove(folder: string): string {
  return [...foldersAbove(folder), folder].findLast((candidate) => existsSync(join(candidate, '.git'))) ?? folder;
}

/** The folders that can hold a project's rules, skills and settings: from its root down to the workspace, a real path. */
export function projectFolders(workspace: string): string[] {
  const root = rootAbove(workspace);
  return [...foldersAbove(workspace), workspace].filter((folder) => contains(root, folder));
}

/**
 * Throws unless the real path is that of one of the project's own files. With a link, a cloned repository could
 * otherwise send any file of the user's to the provider, such as a token in `.git/config`.
 */
export function requireProjectFile(root: string, real: string): void {
  if (contains(root, real) && !relative(root, real).toLowerCase().split(sep).includes('.git')) return;
  throw new Error("It is a link that leads out of the project's files.");
}
