// Puts together what one command runs in: its conversation's sandbox, its own rules, and its environment.
import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { type CodexOptions, codexHome } from '../../../codex/process/binary.js';
import { sandboxHome, sandboxPrefix } from '../../../codex/process/sandbox.js';
import { commandRules, survey } from '../access/command-rules.js';
import { gitFolders, repositoryOf } from '../access/git.js';
import { openForWriting, writableGitFolders } from '../access/git-writes.js';
import { watchSubmodules } from '../access/new-submodules.js';
import { existing, isInAny, linksOnTheWay } from '../access/paths.js';
import { cacheVariables } from '../sandbox/caches.js';
import { HOST_VIEW, isInView } from '../sandbox/mounts.js';
import { enterSandbox } from '../sandbox/shared-sandbox.js';
import type { Workspace } from '../workspace.js';
import { commandEnvironment } from './environment.js';

export interface CommandSetting {
  readonly workspace: Workspace;
  readonly codex: CodexOptions;
  readonly env: Readonly<Record<string, string>>;
}

export interface CommandRights {
  /** Where it starts, if not in the workspace's root. It also says which repository `git` is for. */
  readonly folder?: string;
  readonly sandboxed: boolean;
  /** Whether the sandbox lets it change the workspace. */
  readonly writes: boolean;
  readonly git?: boolean;
  readonly network?: boolean;
  /** The folder of its conversation's sandbox. Without one, it shares nothing with other commands. */
  readonly sandboxFolder?: string;
  readonly signal: AbortSignal;
}

export interface Confinement {
  /** To put before the command. */
  readonly words: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  /** The command's `$TMPDIR`. */
  readonly temporary: string;
  /** A folder to remove, and a program to run, once its processes are gone, even if the host is gone too. */
  readonly scratch: string;
  readonly tidy?: readonly string[];
  /** Aborted, with the error to give, if the command must end. */
  readonly mustEnd?: AbortSignal;
  /** Call it once its processes are gone. It resolves with the new submodules that it has taken out of the index. */
  finish(): Promise<string[]>;
}

export async function confine(setting: CommandSetting, rights: CommandRights): Promise<Confinement> {
  if (rights.sandboxed) return inSandbox(setting, rights);
  // Nothing of the conversation's sandbox is used here, as any command could have changed it.
  const scratch = await newScratch(tmpdir());
  const env = { ...commandEnvironment('unsandboxed'), ...setting.env };
  return { words: [], env, temporary: scratch, scratch, finish: async () => [] };
}

async function inSandbox(setting: CommandSetting, rights: CommandRights): Promise<Confinement> {
  const { workspace, codex } = setting;
  const { root, access } = workspace;
  const { writes, network = false } = rights;
  await sandboxHome(codex);
  const found = await survey(access, { listsGits: writes || rights.git === true, signal: rights.signal });
  const inherited = { ...commandEnvironment(network ? 'network' : 'loopback'), ...setting.env };
  const repository = repositoryOf(root);
  const ownGit = repository ? gitFolders(join(repository, '.git')).filter((path) => isInAny(found.shown, path)) : [];
  const needed = {
    writable: [root, ...ownGit, ...existing([codexHome(codex)])],
    readable: [...found.shown, ...existing(access.codexFiles)],
    links: [...found.spelled, codexHome(codex)].flatMap(linksOnTheWay),
  };
  // A data folder that cannot be written, as in some containers, only means that nothing is shared.
  const shared = rights.sandboxFolder
    ? await enterSandbox({ folder: rights.sandboxFolder, root, needed, env: inherited }).catch(() => undefined)
    : undefined;
  let scratch: string | undefined;
  try {
    if (network && !shared?.namespaces) {
      throw new Error(`It cannot give a command the network here, so set unsandboxed. ${shared?.problem ?? ''}`);
    }
    scratch = await newScratch(shared?.commandsFolder ?? tmpdir());
    const { view = HOST_VIEW, temporary = scratch, namespaces, allFolders } = shared ?? {};
    const settingsFile = join(scratch, '.gitconfig');
    if (found.git) await writeFile(settingsFile, found.git.text);
    const folders = rights.git ? writableGitFolders(root, rights.folder ?? root, found.gits) : [];
    const closed = [...found.secret, ...access.readOnly().flatMap(({ paths }) => paths)];
    const opened = folders.filter((path) => isInAny(found.shown, path) && !isInAny(closed, path));
    const unstageSubmodules = await watchSubmodules(root, found.gits, opened);
    const git = openForWriting(opened);
    const own = [scratch, temporary];
    const rules = commandRules(access, found, { own, view, writes, git, unseen: allFolders });
    const prefix = await sandboxPrefix(codex, rules, namespaces ? 'given' : 'own');
    return {
      words: [...(namespaces?.prefix(root, network) ?? []), ...prefix.words],
      env: {
        ...inherited,
        ...(shared && cacheVariables(inherited, view.replaced, temporary)),
        ...(found.git && { GIT_CONFIG_GLOBAL: settingsFile }),
        // Go takes the sandbox's placeholder for a broken repository, and refuses to build.
        ...(!repository && { GOFLAGS: '-buildvcs=false' }),
        ...setting.env,
        // Another command could have made such a folder, with a program in it that takes the place of an approved one.
        PATH: inherited.PATH?.split(delimiter)
          .filter((bin) => isInView(view, bin))
          .join(delimiter),
        ...prefix.env,
      },
      temporary,
      scratch,
      tidy: git.tidy,
      mustEnd: shared?.full,
      finish() {
        shared?.leave();
        return unstageSubmodules();
      },
    };
  } catch (error) {
    shared?.leave();
    if (scratch) await rm(scratch, { recursive: true, force: true });
    throw error;
  }
}

async function newScratch(parent: string): Promise<string> {
  return realpath(await mkdtemp(join(parent, 'meanwhile-')));
}
