// Turns what the tools may read and change into the rules of one command's sandbox.
import { mkdirSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { ALWAYS_READABLE, type SandboxRules } from '../../../codex/process/sandbox.js';
import type { Access } from './access.js';
import { everyGit, gitFolders, gitSettings, repositoryOf } from './git.js';
import { homes } from './home.js';
import { PACKAGES } from './host-code.js';
import {
  allBut,
  contains,
  entriesOf,
  existing,
  hasLinkIn,
  isInAny,
  linksOnTheWay,
  outermost,
  statOf,
} from './paths.js';

/** Build tools write to these folders of `node_modules`, which hold no packages. */
const BUILD_CACHES = ['.cache', '.tmp', '.vite', '.vite-temp'];
/** Beside a home, such a folder holds other people's files, and can hold thousands. */
const SHARED_FOLDER = /^(home\d*|users|tmp)$/i;
/** Links that many systems have, and that no work depends on. */
const SPARE_LINK = /^\/lib\w+$/;

export interface CommandRules extends SandboxRules {
  /** Added to the command's environment. */
  readonly env: Readonly<Record<string, string>>;
}

export interface CommandRights {
  /** The command's own temporary folder. */
  readonly scratch: string;
  /** Whether it may change the workspace. */
  readonly writes: boolean;
  readonly signal: AbortSignal;
}

export async function commandRules(access: Access, { scratch, writes, signal }: CommandRights): Promise<CommandRules> {
  const { root } = access;
  const [git, repositories] = await Promise.all([gitSettings(root), writes ? everyGit(root, signal) : []]);
  const settingsFile = join(scratch, '.gitconfig');
  if (git) await writeFile(settingsFile, git.text);

  const realHomes = existing(homes());
  const repository = repositoryOf(root);
  const implied = [...(repository ? [repository, ...gitFolders(join(repository, '.git'))] : []), ...(git?.files ?? [])];
  const wanted = [
    ...implied.filter((path) => !hasLinkIn(root, path) && !realHomes.some((home) => contains(path, home))),
    ...access.toolchains(),
    ...access.readable,
    ...access.codexFiles,
  ];
  const secret = existing(access.hidden().flatMap(({ paths }) => paths));
  const shown = [root, scratch, ...existing(wanted).filter((path) => !isInAny(secret, path))];
  const readable = withoutHomes(realHomes, shown, wanted) ?? ['/'];
  // Where a home cannot be left out, each of its other entries is refused by name.
  const unwanted = realHomes.flatMap((home) =>
    isInAny(readable, home) && !isInAny(shown, home) ? allBut(home, shown) : [],
  );
  const hidden = outermost([...secret, ...unwanted]).filter((path) => isInAny(readable, path));
  const isOpen = (path: string) => path !== root && contains(root, path) && !isInAny(hidden, path);
  const pinned = outermost(access.readOnly().flatMap(({ paths }) => paths)).filter(isOpen);
  return {
    cwd: root,
    readable,
    writable: [scratch, ...(writes ? [root, ...pinned.flatMap(buildCaches)] : [])],
    pinned: writes ? pinned : [],
    readOnly: repositories.filter((path) => isOpen(path) && !isInAny(pinned, path)),
    hidden,
    env: git ? { GIT_CONFIG_GLOBAL: settingsFile } : {},
  };
}

/**
 * On Linux the sandbox can start empty, and get only the system and what is `shown`. Then not even the names in a home can
 * be seen. It cannot be given a symbolic link, so this returns nothing if one is needed, as on the way to a `spelled` path.
 */
function withoutHomes(realHomes: readonly string[], shown: readonly string[], spelled: readonly string[]) {
  if (process.platform !== 'linux') return undefined;
  const system = systemIn('/', realHomes);
  const folders = system.flatMap(({ path, isLink }) => (isLink ? [] : path));
  const aliases = system.flatMap(({ path, isLink }) => (isLink && statOf(path)?.isDirectory() ? path : []));
  const readable = outermost([...folders, ...existing(ALWAYS_READABLE), ...shown]);
  const links = [...aliases, ...homes(), ...spelled].flatMap(linksOnTheWay);
  return links.every((link) => SPARE_LINK.test(link) || isInAny([...readable, ...ALWAYS_READABLE], link))
    ? readable
    : undefined;
}

function systemIn(folder: string, realHomes: readonly string[]): ReturnType<typeof entriesOf> {
  return entriesOf(folder).flatMap((entry) => {
    const { path } = entry;
    // The sandbox makes its own devices.
    if (path === '/dev' || realHomes.includes(path)) return [];
    if (!realHomes.some((home) => contains(path, home))) return entry;
    return SHARED_FOLDER.test(basename(path)) ? [] : systemIn(path, realHomes);
  });
}

/** They are made now, since a command cannot make them in a read-only folder. */
function buildCaches(folder: string): string[] {
  if (basename(folder) !== PACKAGES) return [];
  return BUILD_CACHES.map((name) => join(folder, name)).filter((cache) => {
    try {
      mkdirSync(cache, { recursive: true });
    } catch {
      return false;
    }
    return existing([cache])[0] === cache;
  });
}
