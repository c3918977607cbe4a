import { setTimeout as sleep } from 'node:timers/promises';
import type { Runtime } from '../../../dist/index.js';
import { DONE } from '../model/plans.js';
import { retainedMemory, watchMemory, watchThreads } from '../usage.js';
import { holdsWithin, openAt, type Site } from './site.js';

// The process that the `waiting` row measures. Each conversation has a script with two approvals left.

/** Longer than the 2 s after which a conversation parks. */
const PARKED_MS = 3000;
const AT_ONCE = 8;

const threadCount = watchThreads();
let runtime: Runtime;

/** What it costs to serve a store in which they all wait. */
export async function serve(site: Site): Promise<{ addedBytes: number; threads: number }> {
  runtime = await openAt(site);
  const added = watchMemory();
  await runtime.resumeAll();
  await sleep(PARKED_MS);
  return { addedBytes: added(), threads: threadCount() };
}

/** Approves the call that waits. Resolves once the script has been replayed and asks again, or the model has answered. */
async function approve(id: string): Promise<'asks' | 'done'> {
  const chat = await runtime.conversation(id);
  const callId = chat.status().calls.find(({ approval }) => approval)?.callId;
  if (!callId) throw new Error(`${id} awaits no approval.`);
  const events = chat.events({ changes: true });
  await chat.decide(callId, true);
  for await (const event of events) {
    if (event.type === 'approval' && event.callId !== callId) return 'asks';
    if (event.type === 'box' && event.box.contents === DONE) return 'done';
    const { state, stall } = chat.status();
    if (stall || state === 'quiet') return (await chat.boxes()).at(-1)?.contents === DONE ? 'done' : fail(id);
  }
  return fail(id);
}

function fail(id: string): never {
  throw new Error(`The script of ${id} did not go on as planned.`);
}

/** Has each script run in this process until its last approval. */
export async function advance(ids: string[]): Promise<void> {
  const left = ids.values();
  const work = async () => {
    for (const id of left) if ((await approve(id)) !== 'asks') fail(id);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

/** Waits at most this long for the last thread to end, and returns what the process still holds. */
export async function atRest(ms: number) {
  await sleep(PARKED_MS);
  await holdsWithin(ms, async () => threadCount() === 0);
  return { ...retainedMemory(), threads: threadCount() };
}

export async function finish(id: string): Promise<void> {
  if ((await approve(id)) !== 'done') fail(id);
}

export async function close(): Promise<void> {
  await runtime?.close();
}
