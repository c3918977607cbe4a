// Each conversation that runs commands has a folder for its `/tmp` and its caches. These functions keep their number bounded.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';

const HOUR_MS = 3_600_000;
const UNUSED_MS = 7 * 24 * HOUR_MS;
const MOST_FOLDERS = 20;
/** A folder in use is marked this often, so that no other process takes it for unused. */
const MARK_MS = HOUR_MS / 6;

/** Go and the kernel's overlays make folders that even their owner cannot empty at once. */
const REMOVE = 'chmod -R u+rwx -- "$1"; rm -rf -- "$1"';

/** A conversation's folder among the runtime's `sandboxes`, if it has any. A reused ID gets another. */
export function sandboxFolderOf(sandboxes: string | undefined, conversation: { readonly incarnation: string }) {
  return sandboxes && join(sandboxes, createHash('sha256').update(conversation.incarnation).digest('hex').slice(0, 16));
}

/** Never rejects: what is left is removed by a later sweep. */
export async function removeSandboxFolder(folder: string | undefined): Promise<void> {
  if (!folder || !existsSync(folder)) return;
  const options = { env: { PATH: '/usr/bin:/bin' }, cwd: '/' };
  await new Promise((done) => execFile('/bin/sh', ['-c', REMOVE, 'sh', folder], options, done));
}

/** Removes the folders in `parent` that were not used for a week, and after an hour those beyond the 20 latest. */
export async function sweepSandboxFolders(parent: string, now = Date.now()): Promise<void> {
  const folders = [];
  for (const name of await readdir(parent).catch(() => [])) {
    const stats = await stat(join(parent, name)).catch(() => undefined);
    if (stats) folders.push({ path: join(parent, name), unusedMs: now - stats.mtimeMs });
  }
  folders.sort((a, b) => a.unusedMs - b.unusedMs);
  for (const [rank, { path, unusedMs }] of folders.entries()) {
    if (unusedMs > (rank < MOST_FOLDERS ? UNUSED_MS : HOUR_MS)) await removeSandboxFolder(path);
  }
}

/** Keeps a folder from being swept until the returned function is called. */
export async function markInUse(folder: string): Promise<() => void> {
  const mark = () => utimes(folder, new Date(), new Date()).catch(() => undefined);
  await mark();
  const timer = setInterval(mark, MARK_MS).unref();
  return () => clearInterval(timer);
}
