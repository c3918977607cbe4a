import { setTimeout as sleep } from 'node:timers/promises';
import type { Runtime } from '../../../dist/index.js';
import { TOOL_RESULT } from '../../../dist/state/index.js';
import { now } from '../measure.js';
import { DONE, resultOf } from '../model/plans.js';
import { watchMemory } from '../usage.js';
import { holdsWithin, openAt, type Site } from './site.js';

// One node of the `parked` row, in a process of its own.

let runtime: Runtime;

/** Times `resumeAll`, which must find nothing due. Memory is watched for `lingerMs` more. */
export async function timeResume(site: Site, lingerMs = 0): Promise<{ ms: number; addedBytes: number }> {
  runtime = await openAt(site);
  const added = watchMemory();
  const begun = now();
  const resumed = await runtime.resumeAll();
  const ms = now() - begun;
  if (resumed.length > 0) throw new Error(`${resumed.length} conversations were resumed before they were due.`);
  await sleep(lingerMs);
  return { ms, addedBytes: added() };
}

export async function serve(site: Site): Promise<void> {
  runtime = await openAt(site);
  await runtime.resumeAll();
}

/** Waits until all of these are quiet, or the time is up. It only reads, so it wakes none of them. */
export async function untilQuiet(ids: string[], ms: number): Promise<void> {
  const left = [...ids];
  await holdsWithin(ms, async () => {
    while (left[0] !== undefined && (await runtime.describe(left[0])).status.state === 'quiet') left.shift();
    return left.length === 0;
  });
}

/** How many times each history holds the deferred call's result, and the model's answer to it. */
export async function count(site: Site, ids: string[]): Promise<{ results: number; answers: number }[]> {
  runtime = await openAt(site);
  const counts = [];
  for (const id of ids) {
    const boxes = await runtime.read(id);
    counts.push({
      results: boxes.filter(({ type, contents }) => type === TOOL_RESULT && contents.includes(resultOf(0))).length,
      answers: boxes.filter(({ contents }) => contents === DONE).length,
    });
  }
  return counts;
}

export async function close(): Promise<void> {
  await runtime?.close();
}
