// With SQLite, only a conversation's owner can write it. So `meanwhile stop` leaves a file with the conversation's ID, and
// the command that owns the conversation stops it and removes the file.
import { existsSync, rmSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../base/errors.js';
import type { RuntimeApi } from '../../interface/api.js';
import type { StoreFlags } from '../host/flags.js';
import { storeUrl } from '../host/store.js';
import { fileNameOf, hostsFolder } from './host-files.js';

const POLL_MS = 250;
/** An older request was left by a `stop` that was killed, and must not end work that began since. */
const VALID_MS = 5000;

const folderOf = (flags: StoreFlags) => join(hostsFolder(flags), 'stop');

/** Resolves with false if no process has taken the request in time. */
export async function requestStop(flags: StoreFlags, id: string): Promise<boolean> {
  const path = join(folderOf(flags), fileNameOf(flags, id));
  await mkdir(folderOf(flags), { recursive: true, mode: 0o700 });
  await writeFile(path, id, { mode: 0o600 });
  for (const end = Date.now() + VALID_MS; Date.now() < end; await sleep(POLL_MS / 5)) {
    if (!existsSync(path)) return true;
  }
  await rm(path, { force: true });
  return false;
}

/** Takes requests until the runtime is closed. It does not keep the process alive. */
export function takeStopRequests(runtime: RuntimeApi, flags: StoreFlags): void {
  if (storeUrl(flags) !== undefined) return;
  const folder = folderOf(flags);
  const take = async (path: string) => {
    if (Date.now() - (await stat(path)).mtimeMs > VALID_MS) return;
    const chat = await runtime.conversation(await readFile(path, 'utf8'), { create: false, resume: false });
    // The stop can let this process exit at once, so the file is removed with no further wait.
    await chat.stop();
    rmSync(path, { force: true });
  };
  const look = async () => {
    const names = await readdir(folder).catch(() => []);
    // In every process but the owner's it fails, and the request stays.
    const outcomes = await Promise.allSettled(names.map((name) => take(join(folder, name))));
    if (outcomes.some((outcome) => outcome.status === 'rejected' && hasCode(outcome.reason, 'closed'))) return;
    setTimeout(look, POLL_MS).unref();
  };
  void look();
}
