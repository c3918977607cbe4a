import { hasCode } from '../../base/errors.js';
import { type ConversationInfo, open } from '../../index.js';
import type { RuntimeApi } from '../../interface/api.js';
import { attachIfRunning, withConnection } from '../detached/attach.js';
import { HostFiles } from '../detached/host-files.js';
import { activeSchedules, readStore, rootOf } from '../detached/store-queries.js';
import type { StoreFlags } from '../host/flags.js';
import { storeOf } from '../host/store.js';
import { usageError } from '../output/report.js';
import { schedulesText } from '../output/schedules-text.js';
import { note, shellWord } from '../output/terminal.js';

/** How long the sub-agents may take to hear of the stop. */
const SUBAGENTS_MS = 10_000;

export async function stop(id: string, flags: StoreFlags): Promise<void> {
  const { top, atWork, scheduled } = await readStore(flags, async (runtime) => ({
    top: await rootOf(runtime, id),
    atWork: await busyInTree(runtime, id),
    scheduled: await activeSchedules(runtime, id),
  }));
  if (scheduled.length > 0) note(schedulesText(scheduled));
  if (atWork.length === 0) return note(`${id} has nothing to stop.`);

  // A host of another version is not spoken to, but it takes a posted command as any other owner does.
  const host = await attachIfRunning(new HostFiles(flags, top)).catch(unlessBusy);
  if (host) await withConnection(host, (runtime) => stopIn(runtime, id, atWork));
  else if (top === id) await stopFromOutside(id, atWork, flags);
  // Its stop would wake its parent, which would have to run here without its tools.
  else
    throw usageError(
      `This is a sub-agent's conversation. Stop its root conversation: meanwhile stop ${shellWord(top)}`,
    );
  note(`Stopped ${id}.`);
}

function unlessBusy(error: unknown): undefined {
  if (!hasCode(error, 'busy')) throw error;
}

/** The conversation, if it has a turn or a call to end, and the same for each sub-agent that it waits for. */
async function busyInTree(runtime: RuntimeApi, id: string): Promise<ConversationInfo[]> {
  const info = await runtime.describe(id);
  if (info.status.state === 'quiet' && !info.paused) return [];
  const children = info.status.calls.flatMap(({ deferred }) => deferred?.child ?? []);
  const below = await Promise.all(children.map((child) => busyInTree(runtime, child).catch(noneIfNotFound)));
  return [info, ...below.flat()];
}

/** A sub-agent's call is stored before its conversation is. */
function noneIfNotFound(error: unknown): never[] {
  if (hasCode(error, 'not_found')) return [];
  throw error;
}

async function stopIn(runtime: RuntimeApi, id: string, atWork: readonly ConversationInfo[]): Promise<void> {
  await (await runtime.conversation(id, { create: false, resume: false })).stop();
  // Sub-agents are told after the stop is stored, and this runtime must stay open until they have been.
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), SUBAGENTS_MS);
  try {
    for (const child of atWork.slice(1)) await untilQuiet(runtime, child, late.signal).catch(noneIfNotFound);
  } finally {
    clearTimeout(timer);
  }
}

/** Also resolves when `signal` aborts, or the conversation is deleted. */
async function untilQuiet(runtime: RuntimeApi, { id, boxCount }: ConversationInfo, signal: AbortSignal): Promise<void> {
  for await (const event of await runtime.events(id, { after: boxCount, signal })) {
    if (event.type === 'status' && event.status.state === 'quiet') return;
  }
}

async function stopFromOutside(id: string, atWork: readonly ConversationInfo[], flags: StoreFlags): Promise<void> {
  // A stop runs no turn and no tool, so an agent's name is all that it needs.
  const agents = [...new Set(atWork.map(({ agent }) => agent))].map((name) => ({ name }));
  const runtime = await open({ data: flags.data, store: await storeOf(flags), agents });
  await stopIn(runtime, id, atWork).finally(() => runtime.close());
}
