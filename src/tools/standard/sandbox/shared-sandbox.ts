// What the commands of one conversation share. Each still runs in a Codex sandbox with rules of its own, inside this one.
import { createHash } from 'node:crypto';
import { mkdir, realpath, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf } from '../../../base/errors.js';
import { markInUse, removeSandboxFolder, sweepSandboxFolders } from '../../sandbox-folders.js';
import { homes } from '../access/home.js';
import { contains, existing, isInAny } from '../access/paths.js';
import { cacheFolders } from './caches.js';
import { watchDisk } from './disk-watch.js';
import { HOST_VIEW, mountsFor, type Needed, TMP, type View } from './mounts.js';
import { makeNamespaces, type Namespaces } from './namespaces.js';

const SWEEP_MS = 3_600_000;
/** Python's `multiprocessing` and browsers need the second. */
const TEMPORARY = [TMP, '/dev/shm'];
/** Backup programs can be told to skip a folder that has this file. See https://bford.info/cachedir/. */
const CACHE_TAG = { name: 'CACHEDIR.TAG', text: 'Signature: 8a477f597d28d172789f06886806bc55\n' };

export interface SharedSandbox {
  /** The real path of the folder that holds all conversations' folders. No command may look into it. */
  readonly allFolders: string;
  /** Each command gets a folder in here that the others cannot reach. */
  readonly commandsFolder: string;
  /** The conversation's temporary folder, as its commands name it. */
  readonly temporary: string;
  readonly view: View;
  /** Absent where the system has none. Each command then has its own loopback, and `problem` says why. */
  readonly namespaces?: Namespaces;
  readonly problem?: string;
  /** Aborted, with an error for the model, when its commands must end because its files are filling the disk. */
  readonly full: AbortSignal;
}

export interface SandboxRequest {
  /** The conversation's folder. */
  readonly folder: string;
  readonly root: string;
  readonly needed: Needed;
  /** The commands' environment. */
  readonly env: NodeJS.ProcessEnv;
}

const inUse = new Map<string, { readonly opening: ReturnType<typeof open>; users: number }>();
/** The next sandbox must not mount an overlay that the last one still has. */
const closing = new Map<string, Promise<unknown>>();
const sweptAt = new Map<string, number>();

/** The first command sets the sandbox up, and the last one to call `leave` takes it down. Its files stay, unless it was `full`. */
export async function enterSandbox(request: SandboxRequest): Promise<SharedSandbox & { leave(): void }> {
  const key = JSON.stringify([request.folder, request.root]);
  const entry = inUse.get(key) ?? { opening: Promise.resolve(closing.get(key)).then(() => open(request)), users: 0 };
  inUse.set(key, entry);
  entry.users += 1;
  const isLast = () => --entry.users === 0 && inUse.delete(key);
  const { sandbox, close } = await entry.opening.catch((error) => {
    isLast();
    throw error;
  });
  const leave = () => {
    if (isLast())
      closing.set(
        key,
        close().then(() => closing.delete(key)),
      );
  };
  return { ...sandbox, leave };
}

async function open(request: SandboxRequest): Promise<{ sandbox: SharedSandbox; close(): Promise<void> }> {
  await mkdir(request.folder, { recursive: true, mode: 0o700 });
  const conversation = await realpath(request.folder);
  // An agent can have tools for several workspaces, and two sandboxes must not mount the same overlay.
  const folder = join(conversation, createHash('sha256').update(request.root).digest('hex').slice(0, 8));
  const [commandsFolder, temporary] = [join(folder, 'commands'), join(folder, 'tmp')];
  for (const path of [commandsFolder, temporary]) await mkdir(path, { recursive: true });
  await writeFile(join(conversation, CACHE_TAG.name), CACHE_TAG.text).catch(() => undefined);
  const unmark = await markInUse(conversation);
  const allFolders = dirname(conversation);
  if (Date.now() - (sweptAt.get(allFolders) ?? 0) > SWEEP_MS) {
    sweptAt.set(allFolders, Date.now());
    void sweepSandboxFolders(allFolders);
  }
  const needed = { ...request.needed, writable: [...request.needed.writable, folder] };
  const made = await isolate(folder, needed, request.env);
  const { full, stop } = watchDisk(folder);
  const named = made.view.replaced.includes(TMP) ? TMP : temporary;
  return {
    sandbox: { ...made, allFolders, commandsFolder, temporary: named, full },
    async close() {
      stop();
      unmark();
      await made.namespaces?.close();
      if (full.aborted) await removeSandboxFolder(folder);
    },
  };
}

/** Tries with the caches first. An old kernel has no overlays for an ordinary user, and some file systems cannot hold one. */
async function isolate(folder: string, needed: Needed, env: NodeJS.ProcessEnv) {
  let problem = 'Only Linux has the namespaces for it.';
  if (process.platform !== 'linux') return { view: HOST_VIEW, problem };
  // What the user has given to the commands, such as a workspace that is the home, stays as it is.
  const isFree = (path: string) => !isInAny([...needed.writable, ...needed.readable], path);
  const holdsHome = (path: string) => existing(homes()).some((home) => contains(path, home));
  const temporary = TEMPORARY.filter((path) => existing([path])[0] === path && isFree(path));
  const caches = cacheFolders(env).filter((path) => isFree(path) && !holdsHome(path));
  for (const replaced of [[...temporary, ...caches], temporary]) {
    try {
      const { view, words } = mountsFor(folder, replaced, needed);
      return { view, namespaces: await makeNamespaces(folder, words) };
    } catch (error) {
      problem = messageOf(error);
    }
  }
  return { view: HOST_VIEW, problem };
}
