// A mount cannot protect a `.git` that does not exist yet. So when a command has made one, it is checked afterwards: git runs
// what its settings and hooks name as soon as the user, or an editor, looks at that folder.
import { execFile } from 'node:child_process';
import { chmodSync, lstatSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { findGits, pointerIn, SYSTEM_PATH, settingText } from './git.js';
import { contains, entriesOf, existing, foldersAbove, statOf } from './paths.js';

export const SET_ASIDE = '.untrusted';

const GONE_OR_FOREIGN = new Set(['ENOENT', 'ENOTDIR', 'EPERM']);
const LIST_MS = 5_000;
/** What `git init`, `git clone` and `git submodule` write, and who the author is. None of it names a program. */
const PLAIN_SETTING =
  /^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|precomposeunicode|autocrlf|eol|worktree|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)|user\.(name|email)|remote\..+\.(url|pushurl|fetch|mirror|tagopt|promisor|partialclonefilter)|branch\..+\.(remote|merge|rebase)|submodule\.(.+\.)?(url|active)|init\.defaultbranch|pull\.(rebase|ff)|gc\.auto)$/s;

/** Remembers the repositories that exist before a command runs. One that is moved meanwhile is still known. */
export class KnownRepositories {
  readonly #root: string;
  readonly #known: ReadonlySet<string>;

  /** `paths` are the real paths of every `.git`, and of where each leads. */
  constructor(root: string, paths: readonly string[]) {
    this.#root = root;
    this.#known = new Set(paths.flatMap(identityOf));
  }

  /**
   * Renames each hook of a new repository, and takes out of its settings all that could name a program. Returns the files that
   * it has set aside. `sandboxes` is where else commands can write.
   */
  async disarmOthers(sandboxes: string | undefined): Promise<string[]> {
    const changed: string[] = [];
    for (const git of await findGits(this.#root)) {
      const [folder] = existing([pointerIn(git, /^gitdir:(.+)/) ?? git]);
      // The sandbox protects the top one even while it is missing, so a new one there is the user's.
      if (folder === undefined || dirname(git) === this.#root) continue;
      try {
        if (sandboxes !== undefined && contains(sandboxes, folder)) changed.push(setAside(git));
        else if (this.#isNew(folder)) changed.push(...(await this.#disarm(folder)));
      } catch (error) {
        // Another command has removed it meanwhile, or it is another user's. The others must still be checked.
        if (!GONE_OR_FOREIGN.has((error as NodeJS.ErrnoException).code ?? '')) throw error;
      }
    }
    return changed;
  }

  #isNew(folder: string): boolean {
    if (!contains(this.#root, folder) || !statOf(folder)?.isDirectory()) return false;
    return ![folder, ...foldersAbove(folder)].flatMap(identityOf).some((identity) => this.#known.has(identity));
  }

  async #disarm(folder: string): Promise<string[]> {
    const at = (name: string) => join(folder, name);
    const changed = ['hooks', 'modules', 'worktrees'].map(at).filter(isLink).map(setAside);
    // Git can run a hook from a folder that cannot be listed.
    const hooksMode = kindOf(at('hooks'))?.mode;
    if (hooksMode !== undefined && (hooksMode & 0o400) === 0) chmodSync(at('hooks'), hooksMode | 0o700);
    const hooks = entriesOf(at('hooks')).filter(({ path }) => !basename(path).includes('.'));
    changed.push(...hooks.map(({ path }) => setAside(path)));
    for (const file of ['config', 'config.worktree'].map(at)) changed.push(...(await disarmSettings(file)));
    // Only a linked worktree has this file, and its folder is then `worktrees/NAME` in the folder that the file names.
    const common = statOf(at('commondir')) && pointerIn(at('commondir'), /^(.+)/);
    const isWorktree = common && common === dirname(dirname(folder)) && basename(common) === '.git';
    if (!isWorktree && kindOf(at('commondir'))) changed.push(setAside(at('commondir')));
    for (const inner of [...innerFolders(at('modules')), ...innerFolders(at('worktrees'))]) {
      changed.push(...(await this.#disarm(inner)));
    }
    return changed;
  }
}

/** The git folders below `folder`. A submodule's name can have several parts. */
function innerFolders(folder: string): string[] {
  return entriesOf(folder).flatMap(({ path, isLink }) => {
    if (isLink) return [];
    return statOf(join(path, 'HEAD')) ? path : innerFolders(path);
  });
}

async function disarmSettings(file: string): Promise<string[]> {
  const kind = kindOf(file);
  if (!kind) return [];
  const options = { cwd: '/', env: { PATH: SYSTEM_PATH }, timeout: LIST_MS };
  const listing = kind.isFile()
    ? await promisify(execFile)('git', ['config', '--file', file, '--list', '-z'], options).catch(() => undefined)
    : undefined;
  const settings = [...(listing?.stdout ?? '').matchAll(/([^\0\n]+)(?:\n([^\0]*))?\0/g)];
  const plain = settings.filter(([, key = '']) => PLAIN_SETTING.test(key));
  if (listing && plain.length === settings.length) return [];
  setAside(file);
  writeFileSync(file, plain.map(([, key = '', value = 'true']) => settingText(key, value)).join(''), { flag: 'wx' });
  return [file];
}

function setAside(path: string): string {
  // The command may have made the folder read-only.
  chmodSync(dirname(path), lstatSync(dirname(path)).mode | 0o700);
  rmSync(path + SET_ASIDE, { recursive: true, force: true });
  renameSync(path, path + SET_ASIDE);
  return path;
}

function kindOf(path: string) {
  return lstatSync(path, { throwIfNoEntry: false });
}

function isLink(path: string): boolean {
  return kindOf(path)?.isSymbolicLink() === true;
}

function identityOf(path: string): string[] {
  const stats = statOf(path);
  return stats ? [`${stats.dev} ${stats.ino} ${stats.birthtimeMs}`] : [];
}
