// Turns what the tools may read and change into the rules of one command's sandbox.
import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ALWAYS_READABLE, type SandboxRules } from '../../../codex/process/sandbox.js';
import { isInView, TMP, type View } from '../sandbox/mounts.js';
import type { Access } from './access.js';
import { everyGit, type GitSettings, gitFolders, gitSettings, repositoryOf } from './git.js';
import type { GitWrites } from './git-writes.js';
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

/** What is on disk as a command starts. */
export interface Survey {
  /** The real paths that it must see, besides the system. */
  readonly shown: readonly string[];
  /** The same as they are spelled, which may be through links. */
  readonly spelled: readonly string[];
  readonly secret: readonly string[];
  /** Every `.git` in the workspace and where each leads, if that was asked for. */
  readonly gits: readonly string[];
  readonly git: GitSettings | undefined;
}

export interface Grants {
  /** The temporary folders that the command may write to. */
  readonly own: readonly string[];
  /** A folder to hide, except for what `own` names in it. */
  readonly unseen?: string;
  readonly view: View;
  /** Whether it may change the workspace. */
  readonly writes: boolean;
  readonly git: GitWrites;
}

export async function survey(access: Access, options: { listsGits: boolean; signal: AbortSignal }): Promise<Survey> {
  const { root } = access;
  const [git, gits] = await Promise.all([gitSettings(root), options.listsGits ? everyGit(root, options.signal) : []]);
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
  const shown = [root, ...existing(wanted).filter((path) => !isInAny(secret, path))];
  return { shown, spelled: [...homes(), ...wanted], secret, gits, git };
}

export function commandRules(access: Access, found: Survey, { own, unseen, view, writes, git }: Grants): SandboxRules {
  const { root } = access;
  const realHomes = existing(homes());
  const caches = view.replaced.filter((path) => path !== TMP);
  const shown = [...found.shown, ...own.filter((path) => path !== TMP), ...caches];
  const readable = withoutHomes(realHomes, shown, found.spelled, view) ?? ['/'];
  // Where a home cannot be left out, each of its other entries is refused by name.
  const unwanted = realHomes.flatMap((home) =>
    isInAny(readable, home) && !isInAny(shown, home) ? allBut(home, shown) : [],
  );
  const hidden = outermost([...found.secret, ...unwanted, ...(unseen ? [unseen] : [])]).filter(
    (path) => isInAny([...readable, ...view.replaced], path) && isInView(view, path),
  );
  const isOpen = (path: string) => path !== root && contains(root, path) && !isInAny(hidden, path);
  const pinned = outermost(access.readOnly().flatMap(({ paths }) => paths)).filter(isOpen);
  return {
    cwd: root,
    // What is kept lies in a writable folder, so it needs a rule of its own.
    readable: [
      ...readable.filter((path) => !isInAny(view.replaced, path)),
      ...view.kept.filter((path) => !isInAny(hidden, path)),
    ],
    writable: [...own, ...view.replaced, ...git.writable, ...(writes ? [root, ...pinned.flatMap(buildCaches)] : [])],
    pinned: [...(writes ? pinned : []), ...git.readOnly],
    readOnly: found.gits.filter((path) => isOpen(path) && !isInAny(pinned, path)),
    hidden,
  };
}

/**
 * On Linux the sandbox can start empty, and get only the system and what is `shown`. Then not even the names in a home can
 * be seen. It cannot be given a symbolic link, so this returns nothing if one is needed, as on the way to a `spelled` path.
 */
function withoutHomes(realHomes: readonly string[], shown: readonly string[], spelled: readonly string[], view: View) {
  if (process.platform !== 'linux') return undefined;
  const system = systemIn('/', realHomes);
  const folders = system.flatMap(({ path, isLink }) => (isLink ? [] : path));
  const aliases = system.flatMap(({ path, isLink }) => (isLink && statOf(path)?.isDirectory() ? path : []));
  const readable = outermost([...folders, ...existing(ALWAYS_READABLE), ...shown]);
  const links = [...aliases, ...spelled].flatMap(linksOnTheWay);
  return links.every(
    (link) => SPARE_LINK.test(link) || isInAny([...readable, ...view.replaced, ...ALWAYS_READABLE], link),
  )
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
