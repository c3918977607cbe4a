// Where the skills are. This reads no file, since it is asked before each command.
import { lstatSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { contains, entriesOf, existing, hasLinkIn, outermost, statOf } from '../access/paths.js';
import { projectFolders, requireProjectFile, rootAbove } from '../project-folders.js';

const SKILLS = join('.agents', 'skills');
const SKILL_FILE = 'SKILL.md';
const MAX_DEPTH = 4;
const MAX_FOLDERS = 2_000;

/** The folders of skills for a workspace, which is a real path. The nearest comes first, and the home's last. */
export function skillFolders(workspace: string): string[] {
  return [...new Set([...projectFolders(workspace).reverse(), homedir()])].map((folder) => join(folder, SKILLS));
}

/** Each `SKILL.md` in those folders, as it is spelled. The folder that holds one is not searched further. */
export function skillFiles(workspace: string): string[] {
  const root = rootAbove(workspace);
  return skillFolders(workspace).flatMap((top) => {
    const files: string[] = [];
    const folders = [{ folder: top, depth: 0 }];
    for (const { folder, depth } of folders) {
      if (!statOf(folder)?.isDirectory()) continue;
      const file = join(folder, SKILL_FILE);
      if (depth > 0 && hasEntry(file)) files.push(file);
      else if (depth < MAX_DEPTH && realSkillPath(root, folder)) {
        const inside = entriesOf(folder).flatMap(({ path }) => (/^\.|^node_modules$/.test(basename(path)) ? [] : path));
        for (const path of inside.sort().slice(0, MAX_FOLDERS - folders.length))
          folders.push({ folder: path, depth: depth + 1 });
      }
    }
    return files;
  });
}

/**
 * The real paths that hold skills and their scripts, which the tools may read even outside the workspace. Users often
 * link a skill's folder or its file into place, so those count by themselves.
 */
export function skillPaths(workspace: string): string[] {
  const root = rootAbove(workspace);
  const realOf = (paths: readonly string[]) => paths.flatMap((path) => realSkillPath(root, path) ?? []);
  const files = skillFiles(workspace);
  const reals = realOf([...skillFolders(workspace), ...files.map(dirname), ...files]);
  const besideFiles = reals.filter((real) => basename(real) === SKILL_FILE).map(dirname);
  const kept = [workspace, ...existing([homedir()])];
  return outermost([...reals, ...besideFiles].filter((real) => !kept.some((folder) => contains(real, folder))));
}

/** Throws if a link in the project leads the path out of the project's files. The user's own links may lead anywhere. */
export function requireOwnLinks(root: string, path: string, real: string): void {
  if (hasLinkIn(root, path)) requireProjectFile(root, real);
}

function realSkillPath(root: string, path: string): string | undefined {
  const [real] = existing([path]);
  try {
    if (real !== undefined) requireOwnLinks(root, path, real);
    return real;
  } catch {
    return undefined;
  }
}

/** A link that leads nowhere counts, so that its user is told. */
function hasEntry(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}
