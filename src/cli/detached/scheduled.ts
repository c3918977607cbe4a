// A conversation's host fires the schedules that send to it, and stays for as long as one of them has a time left.
import { attachOrStart } from './attach.js';
import { HostFiles } from './host-files.js';
import type { HostFlags } from './protocol.js';
import { readStore } from './store-queries.js';

/** Sees to it that a conversation has a host, which gets the flags of the last one unless `flags` name tools. */
export async function startHostFor(id: string, flags: HostFlags): Promise<void> {
  await (await attachOrStart(id, { flags, cwd: process.cwd(), create: false, chat: false })).leave();
}

/** Gives a conversation a host again, if it has had one before. Returns whether it has one now. */
export async function restartHostOf(id: string, flags: HostFlags): Promise<boolean> {
  const { createdAt } = await readStore(flags, (runtime) => runtime.describe(id));
  if (new HostFiles(flags, id).read()?.createdAt !== createdAt) return false;
  await startHostFor(id, flags);
  return true;
}
