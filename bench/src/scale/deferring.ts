import type { Runtime } from '../../../dist/index.js';
import { TOOL_RESULT } from '../../../dist/state/index.js';
import { now, sum } from '../measure.js';
import { prompt, resultOf } from '../model/plans.js';
import { usage } from '../usage.js';
import { bytesOf } from './approving.js';
import { openAt, type Site } from './site.js';

// The process that the `deferred` row measures.

/** It shares no factor with the length of any list, so steps of this size reach each call once, in a scattered order. */
const STRIDE = 7919;

let runtime: Runtime;
let conversations = 0;

export async function start(site: Site): Promise<void> {
  runtime = await openAt(site);
}

/** Has the model make this many calls in one list, and resolves them one after another once all are deferred. */
async function resolveList(calls: number) {
  const id = `list${++conversations}`;
  const chat = await runtime.conversation(id);
  const [begun, before] = [now(), usage().own.cpuMs];
  const reading = bytesOf(chat.events());
  const events = chat.events({ changes: true });
  await chat.send(prompt(`deferred-${calls}`, id, 'all'));
  const deferred = new Set<string>();
  for await (const event of events) {
    if (event.type !== 'statusChange') continue;
    if (event.status.stall) throw new Error(`${id} stalled: ${event.status.stall.message}`);
    for (const call of event.calls.changed) if (call.deferred) deferred.add(call.callId);
    if (deferred.size === calls) break;
  }
  const callIds = chat.status().calls.map(({ callId }) => callId);
  for (let count = 0; count < calls; count += 1) {
    const step = (count * STRIDE) % calls;
    await chat.resolve(String(callIds[step]), { result: resultOf(step) });
  }
  await chat.settled();
  const bytes = await reading;
  const measured = { ms: now() - begun, cpuMs: usage().own.cpuMs - before, bytes };
  if ((await chat.boxes()).filter(({ type }) => type === TOOL_RESULT).length !== calls)
    throw new Error(`${id} does not have one result for each call.`);
  await chat.close();
  return measured;
}

/** The time of each of these lists, and what one costs on average. */
export async function resolveLists({ calls, lists }: { calls: number; lists: number }) {
  const all: Awaited<ReturnType<typeof resolveList>>[] = [];
  while (all.length < lists) all.push(await resolveList(calls));
  const meanOf = (name: 'cpuMs' | 'bytes') => sum(all.map((each) => each[name])) / lists;
  return { calls, ms: all.map(({ ms }) => ms), cpuMs: meanOf('cpuMs'), bytes: meanOf('bytes') };
}

export async function close(): Promise<void> {
  await runtime?.close();
}
