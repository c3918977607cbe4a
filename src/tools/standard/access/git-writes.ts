// The permission `git`: a command may change a repository's history and index, but nothing that makes git run a program.
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gitFolders, repositoryOf } from './git.js';
import { entriesOf, existing, hasLinkIn, isInAny, statOf } from './paths.js';

/** What git's everyday commands write at the top of its folder. It is an allowlist, as other programs keep settings there too. */
const DATA =
  /^([A-Z_]+|index|sharedindex\..+|packed-refs|shallow|objects|refs|reftable|logs|info|rebase-(merge|apply)|sequencer|rr-cache|lfs|gc\.(log|pid)|.+\.(lock|swp))$/;
/** These are read-only even if they are missing, so that a command cannot make them. */
const OBEYED = ['config', 'config.worktree', 'hooks', 'modules', 'worktrees', 'remotes', 'branches'];
/** These cannot be renamed. Without them, git would pass the folder over and could take the workspace itself for a repository. */
const IN_PLACE = ['objects', 'objects/info', 'info', 'refs'];
/** Each takes a dozen mounts. In a repository with more submodules and worktrees, a command gets only the one that it starts in. */
const MOST_INNER_FOLDERS = 16;
/** It has a file for each command that holds the permission. */
const HOLDERS = 'meanwhile-commands';
/** Git takes its settings and hooks from the folder that `commondir` names, and fails on an empty one. This one changes nothing. */
const SAME_FOLDER = './';
/**
 * Git changes its settings by putting a new file in the place of the old one, and the mount that protects the old one goes with
 * it. So the settings are locked, in git's own way, against the user's git and editor while a command could take advantage.
 */
const LOCK = 'config.lock';
const LOCK_TEXT = '# Meanwhile locks the settings while a sandboxed command may write to this repository.';
/** It starts the name of each holder. The random part tells this process from an earlier one that had the same ID. */
const THIS_PROCESS = `${process.pid}.${randomUUID()}`;

/** The lines of a rebase's plan that run no program. */
const PLAIN_STEP =
  '^(#|$|(pick|reword|edit|squash|fixup|break|drop|label|reset|merge|update-ref|noop|[presfbdltmu])( |$))';

/**
 * Takes back what no mount can forbid, because git needs to write beside it: a link that would lead git's later writes out of
 * the repository, a HEAD that is not valid, and a program in the plan or the strategy of an unfinished rebase.
 */
const TIDY = `
holder=${HOLDERS}/$1; shift
for folder; do (
  cd "$folder" && [ "$(pwd -P)" = "$folder" ] && [ -f "$holder" ] || exit
  find . -type d ! -perm -700 -exec chmod u+rwx {} ';'
  find . -path ./hooks -prune -o -type l -cnewer "$holder" -exec rm -f {} +
  [ -f HEAD ] && head -n 1 HEAD | grep -qE '^(ref: refs/|[0-9a-f]{40})' || { rm -rf HEAD; cp "$holder" HEAD; }
  plan=rebase-merge/git-rebase-todo
  if [ -f $plan ] && [ -n "$(find rebase-merge -cnewer "$holder")" ] && grep -aqvE '${PLAIN_STEP}' $plan; then
    sed -E '/${PLAIN_STEP}/!s/^/# Not run, as a sandboxed command wrote it: /' $plan >"$holder.plan"
    mv -f "$holder.plan" $plan
  fi
  for file in rebase-merge/strategy sequencer/opts; do [ -f $file ] && grep -q / $file && rm -f $file; done
  rm -f "$holder"
  rmdir ${HOLDERS} || exit
  [ "$(cat commondir)" = ${SAME_FOLDER} ] && rm -f commondir
  [ "$(cat ${LOCK})" = '${LOCK_TEXT}' ] && rm -f ${LOCK}
) done`;

export interface GitWrites {
  readonly writable: readonly string[];
  /** Exceptions inside those. Some do not exist. */
  readonly readOnly: readonly string[];
  /** A program and its arguments, to run once the command's processes are gone. */
  readonly tidy: readonly string[];
}

/**
 * The git folders that a command in `folder` may write to: those of its repository, its worktrees, and its submodules among `found`. A
 * `.git` below the workspace's top may be a command's work, so it counts only if it leads to a place that is the workspace's.
 */
export function writableGitFolders(root: string, folder: string, found: readonly string[]): string[] {
  const foldersOf = (start: string) => {
    const top = repositoryOf(start);
    return top && !hasLinkIn(root, top) ? gitFolders(join(top, '.git')) : [];
  };
  const allowed = [root, ...foldersOf(root)];
  const own = foldersOf(folder).filter((path) => path !== root && isInAny(allowed, path));
  const modules = own.map((path) => join(path, 'modules'));
  // `git gc` writes to the folder of each linked worktree.
  const worktrees = own.flatMap((path) => entriesOf(join(path, 'worktrees'))).map(({ path }) => path);
  const inner = [...found.filter((path) => isInAny(modules, path)), ...existing(worktrees)].filter(
    (path) => isInAny(own, path) && statOf(join(path, 'HEAD')),
  );
  return [...new Set([...own, ...(inner.length <= MOST_INNER_FOLDERS ? inner : [])])];
}

/** Prepares git folders for one command. */
export function openForWriting(folders: readonly string[]): GitWrites {
  const link = folders.flatMap(entriesOf).find(({ isLink }) => isLink);
  if (link) throw new Error(`It cannot protect the symbolic link ${link.path}, so set unsandboxed in place of git.`);
  const locked = folders
    .map((folder) => join(folder, LOCK))
    .find((lock) => statOf(lock) && readFileSync(lock, 'utf8') !== LOCK_TEXT);
  if (locked) throw new Error(`Another git process holds ${locked}. Try again, or ask the user to remove that file.`);
  const holder = `${THIS_PROCESS}.${randomUUID()}`;
  const inPlace = folders.flatMap((folder) => IN_PLACE.map((name) => join(folder, name)));
  return {
    writable: [...folders, ...inPlace.filter((path) => existing([path])[0] === path)],
    readOnly: folders.flatMap((folder) => hold(folder, holder)),
    tidy: folders.length > 0 ? ['/bin/sh', '-c', TIDY, 'sh', holder, ...folders] : [],
  };
}

/** Returns what must stay read-only in it. */
function hold(folder: string, holder: string): string[] {
  const at = (name: string) => join(folder, name);
  mkdirSync(at(HOLDERS), { recursive: true });
  writeFileSync(at(`${HOLDERS}/${holder}`), readFileSync(at('HEAD')));
  for (const { path } of entriesOf(at(HOLDERS))) if (isAbandoned(basename(path))) rmSync(path, { force: true });
  if (!statOf(at(LOCK))) writeFileSync(at(LOCK), LOCK_TEXT, { flag: 'wx' });
  if (!statOf(at('commondir'))) {
    // The user's own git may look at any moment, and must not find the file empty.
    writeFileSync(at(`${HOLDERS}/${holder}.new`), `${SAME_FOLDER}\n`);
    renameSync(at(`${HOLDERS}/${holder}.new`), at('commondir'));
  }
  const others = entriesOf(folder).flatMap(({ path }) => (DATA.test(basename(path)) ? [] : path));
  const alternates = statOf(at('objects/info')) ? [at('objects/info/alternates')] : [];
  // `git gc` writes to `info`, beside these settings.
  const info = statOf(at('info')) ? ['info/attributes', 'info/exclude'] : ['info'];
  return [...[...OBEYED, LOCK, ...info].map(at), ...others, ...alternates];
}

/** A holder stays behind if the whole machine stops, and would keep the settings locked for ever. */
function isAbandoned(holder: string): boolean {
  const pid = Number.parseInt(holder, 10);
  if (pid === process.pid) return !holder.startsWith(THIS_PROCESS);
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'EPERM';
  }
}
