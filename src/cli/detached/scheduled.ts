// A conversation's host fires the schedules that send to it, and stays for as long as one of them has a time left.
import type { ScheduleInfo } from '../../interface/schedules.js';
import { schedulesText } from '../output/schedules-text.js';
import { note } from '../output/terminal.js';
import { attachOrStart } from './attach.js';
import { HostFiles } from './host-files.js';
import type { HostFlags } from './protocol.js';
import { readStore } from './store-queries.js';

/** Sees to it that a conversation has a host, which gets the flags of the last one unless `flags` name tools. */
async function startHostFor(id: string, flags: HostFlags): Promise<void> {
  await (await attachOrStart(id, { flags, cwd: process.cwd(), create: false, chat: false })).leave();
}

/** A command that ran a conversation in its own process calls this as it ends, so that `schedules` still fire. */
export async function leaveHostFor(id: string, flags: HostFlags, schedules: readonly ScheduleInfo[]): Promise<void> {
  if (schedules.length === 0) return;
  await startHostFor(id, flags);
  note(schedulesText(schedules, { hostStays: true }));
}

/** Gives a conversation a host again, if it has had one before. Returns whether it has one now. */
export async function restartHostOf(id: string, flags: HostFlags): Promise<boolean> {
  const { createdAt } = await readStore(flags, (runtime) => runtime.describe(id));
  if (new HostFiles(flags, id).read()?.createdAt !== createdAt) return false;
  await startHostFor(id, flags);
  return true;
}
