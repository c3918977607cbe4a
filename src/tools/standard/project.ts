import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { RULE_FILES } from '../../codex/process/private-home.js';
import { listIssues } from '../tool.js';
import { problemOf } from './disk.js';
import { readStart, readTextStart } from './file-start.js';
import { projectFolders, requireProjectFile, rootAbove } from './project-folders.js';
import { SHELL } from './shell/command.js';
import { skillInstructions } from './skills/skills.js';
import { realFolder } from './workspace.js';

/** The options of `projectInstructions`. */
export interface ProjectOptions {
  /** The folder that the tools work in. The folder must exist. */
  readonly workspace: string;
  /**
   * How many bytes of all the `AGENTS.md` files together are read. Defaults to 32,768, and can be at most 1,000,000.
   */
  readonly maxBytes?: number;
  /**
   * A folder with the user's own `AGENTS.md`, which is read before the project's files. The command passes the Codex
   * home here. By default, no such file is read.
   */
  readonly userRules?: string;
}

const GIT_FILE_BYTES = 4_096;
const SYSTEMS: Partial<Record<NodeJS.Platform, string>> = { linux: 'Linux', darwin: 'macOS', win32: 'Windows' };

const Options = z.strictObject({
  workspace: z.string().min(1),
  maxBytes: z.int().min(0).max(1_000_000).default(32_768),
  userRules: z.string().min(1).optional(),
});

/**
 * Returns the real path of the nearest folder at or above `folder` that has a `.git`, or else of `folder` itself.
 * Throws `invalid_argument` if `folder` does not exist.
 */
export function projectRoot(folder: string): string {
  return rootAbove(realFolder(folder));
}

/**
 * Returns text for an agent's `instructions`: the workspace, the system, the git branch, the skills and the project's
 * rules. The text holds no time, so it stays the same from one start to the next and the provider's prompt cache holds.
 * Throws `invalid_argument` for a wrong option or a missing workspace.
 *
 * The rules are one file from each folder between the project's root and the workspace: `AGENTS.override.md`, or else
 * `AGENTS.md`. A note tells the model of a file that is cut at `maxBytes` or cannot be read.
 *
 * A skill is a folder with a `SKILL.md`. It lies up to four folders below `.agents/skills`, in one of those same
 * folders or in the user's home. The text lists each skill's name, description and path.
 * - A skill with no `name` has the name of its folder. A name is put in lower case, with `-` for spaces and
 *   punctuation.
 * - Of two skills with one name, the skill nearer to the workspace wins, and a project's skill wins over the home's.
 * - A skill with `disable-model-invocation: true` is not listed. A malformed skill is left out too.
 * - A description is cut at 1,024 characters, and the whole list at 16,000 characters.
 *
 * The files can be UTF-8, or UTF-16 with a byte order mark. A project's link that leads out of the project or into
 * `.git` is not followed, but a skill in the home may be a link to any place. No program is run.
 */
export function projectInstructions(options: ProjectOptions): string {
  const { data, error } = Options.safeParse(options);
  if (error) throw new MeanwhileError('invalid_argument', `The options are not valid: ${listIssues(error)}.`);
  const workspace = realFolder(data.workspace);
  const root = projectRoot(workspace);
  const branch = branchOf(root);
  const facts = [
    '# Where you work',
    `Workspace: ${workspace}`,
    root !== workspace && `Repository: ${root}`,
    `System: ${SYSTEMS[process.platform] ?? process.platform} on ${process.arch}`,
    `Shell: ${basename(SHELL[0])}`,
    branch && `Git branch at the start: ${branch}`,
  ];
  const rules = rulesOf(root, workspace, data);
  const heading =
    "# The project's rules\nFollow these files. A later one overrides an earlier one, and the user overrides them " +
    'all. A subfolder may have an AGENTS.md of its own: read it before you change files there.';
  const parts = [facts.filter(Boolean).join('\n'), skillInstructions(workspace), rules.length > 0 && heading, ...rules];
  return parts.filter(Boolean).join('\n\n');
}

function rulesOf(root: string, workspace: string, { maxBytes, userRules }: z.infer<typeof Options>): string[] {
  let room = maxBytes;
  const own = userRules === undefined ? [] : [resolve(userRules)];
  const read = (file: string): string => {
    const real = realpathSync.native(file);
    if (!own.includes(dirname(file))) requireProjectFile(root, real);
    const { text, bytes, cut } = readTextStart(real, room);
    room -= bytes;
    const note = cut
      ? `\n(Cut here, at the limit of ${maxBytes} bytes for these files. Read the file for the rest.)`
      : '';
    return (text.trimEnd() + note).replace(/^\n+/, '');
  };
  return [...new Set([...own, ...projectFolders(workspace)])]
    .flatMap((folder) => RULE_FILES.map((name) => join(folder, name)).find(isFile) ?? [])
    .flatMap((file) => {
      try {
        const text = read(file);
        return text ? `## ${file}\n${text}` : [];
      } catch (error) {
        return `## ${file}\n(Not read${problemOf(error)})`;
      }
    });
}

/** Read from git's files, because `git` itself can run programs that a repository's settings name. */
function branchOf(root: string): string | undefined {
  const read = (file: string) => readStart(file, GIT_FILE_BYTES).start.toString().trim();
  try {
    const git = join(root, '.git');
    // In a worktree or a submodule, `.git` is a file that says where the real one is.
    const folder = isFile(git) ? resolve(root, read(git).replace(/^gitdir:\s*/, '')) : git;
    const head = read(join(folder, 'HEAD'));
    if (/^[0-9a-f]{40,64}$/.test(head)) return 'none (detached HEAD)';
    // No branch starts with a dot. A repository that keeps its references in a table has `.invalid` here.
    return /^ref: refs\/heads\/(?!\.)([^\s\p{C}]{1,255})$/u.exec(head)?.[1];
  } catch {
    return undefined;
  }
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
