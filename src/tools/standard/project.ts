import { closeSync, constants, existsSync, fstatSync, openSync, readSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { RULE_FILES } from '../../codex/process/private-home.js';
import { listIssues } from '../tool.js';
import { contains } from './access/paths.js';
import { problemOf } from './disk.js';
import { SHELL } from './shell/command.js';
import { realFolder } from './workspace.js';

export interface ProjectOptions {
  /** The folder that the tools work in. It must exist. */
  readonly workspace: string;
  /** How much of the `AGENTS.md` files is read, in all. Defaults to 32,768. */
  readonly maxBytes?: number;
  /** A folder with the user's own `AGENTS.md`, such as their Codex home. That file is read before the project's. */
  readonly userRules?: string;
}

const GIT_FILE_BYTES = 4_096;
const SYSTEMS: Partial<Record<NodeJS.Platform, string>> = { linux: 'Linux', darwin: 'macOS', win32: 'Windows' };

const Options = z.strictObject({
  workspace: z.string().min(1),
  maxBytes: z.int().min(0).max(1_000_000).default(32_768),
  userRules: z.string().min(1).optional(),
});

/** The nearest folder at or above `folder` that has a `.git`, or else `folder` itself, as a real path. */
export function projectRoot(folder: string): string {
  const start = realFolder(folder);
  return foldersDownTo(start).findLast((candidate) => existsSync(join(candidate, '.git'))) ?? start;
}

/**
 * Text for an agent's instructions: where it works, and the project's `AGENTS.md` files. It holds no time and no
 * listing, so it stays the same from one start to the next and the provider's prompt cache holds. It reads one file in
 * each folder from the project's root down to the workspace: `AGENTS.override.md`, or else `AGENTS.md`. A note marks
 * one that is cut or cannot be read. It follows no link out of the project or into `.git`, and runs no program.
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
  return [facts.filter(Boolean).join('\n'), ...(rules.length > 0 ? [heading, ...rules] : [])].join('\n\n');
}

function foldersDownTo(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [...foldersDownTo(dirname(folder)), folder];
}

function rulesOf(root: string, workspace: string, { maxBytes, userRules }: z.infer<typeof Options>): string[] {
  let room = maxBytes;
  const own = userRules === undefined ? [] : [resolve(userRules)];
  const read = (file: string): string => {
    const real = realpathSync.native(file);
    // A cloned repository could otherwise send any file of the user's to the provider, such as a token in `.git/config`.
    const leadsOut = !contains(root, real) || relative(root, real).toLowerCase().split(sep).includes('.git');
    if (leadsOut && !own.includes(dirname(file))) {
      throw new Error("It is a link that leads out of the project's files.");
    }
    const { text, bytes, cut } = readStart(real, room);
    if (text.includes('\0')) throw new Error('It is not UTF-8 text.');
    room -= bytes;
    const note = cut
      ? `\n(Cut here, at the limit of ${maxBytes} bytes for these files. Read the file for the rest.)`
      : '';
    return (text.trimEnd() + note).replace(/^\n+/, '');
  };
  return [...new Set([...own, ...foldersDownTo(workspace).filter((folder) => contains(root, folder))])]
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
  const read = (file: string) => readStart(file, GIT_FILE_BYTES).text.trim();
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

/** Up to `limit` bytes of a file as text, with no BOM, LF for every line end, and no half of a character at the cut. */
function readStart(path: string, limit: number) {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const { size } = fstatSync(file);
    const start = Buffer.alloc(Math.min(size, limit));
    const bytes = readSync(file, start);
    const cut = size > limit;
    const text = new TextDecoder().decode(start.subarray(0, bytes), { stream: cut });
    return { text: text.replace(/\r\n?/g, '\n'), bytes, cut };
  } finally {
    closeSync(file);
  }
}
