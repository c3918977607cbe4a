import { setTimeout as sleep } from 'node:timers/promises';
import type { Runtime, ScheduleOptions } from '../../../dist/index.js';
import { USER_MESSAGE } from '../../../dist/state/index.js';
import { now } from '../measure.js';
import { DONE, prompt } from '../model/plans.js';
import { watchMemory } from '../usage.js';
import { holdsWithin, openAt, type Site } from './site.js';

// One node of the `schedules` row, in a process of its own.

/** The next 29 February, so that none falls due during a run. */
export const RARE: ScheduleOptions = { cron: '0 7 29 2 *', timeZone: 'Europe/Berlin', message: 'Close the books.' };
const DUE = { due: true };

let runtime: Runtime;

/** It is answered once the process has loaded its modules. */
export function ping(): void {}

/** Starts as a service does: it opens, sets a schedule and resumes. Memory and CPU are watched for `lingerMs` more. */
export async function startUp(site: Site, lingerMs = 0) {
  const added = watchMemory();
  const begun = now();
  runtime = await openAt(site);
  await runtime.schedule('s0', RARE);
  await runtime.resumeAll();
  // `resumeAll` does not wait for the first look at the schedules, so a read that follows that look is timed too.
  await runtime.schedules({ limit: 1 });
  const ms = now() - begun;
  const before = process.cpuUsage();
  await sleep(lingerMs);
  const { user, system } = process.cpuUsage(before);
  return { ms, addedBytes: added(), idleCpuMs: (user + system) / 1000 };
}

export async function addDue(site: Site, ids: string[], at: number): Promise<void> {
  runtime = await openAt(site);
  await Promise.all(ids.map((id) => runtime.schedule(id, { at, message: prompt('turn', id), context: DUE })));
}

/** Resumes, and resolves once this node has fired this many schedules. */
export function serve(site: Site, untilFired: number): Promise<void> {
  return new Promise((resolve, reject) => {
    let fired = 0;
    const info = (_fields: object, message: string) =>
      message === 'schedule fired' && ++fired === untilFired && resolve();
    const start = async () => {
      runtime = await openAt(site, undefined, { info, warn() {} });
      await runtime.resumeAll();
      if (untilFired === 0) resolve();
    };
    start().catch(reject);
  });
}

/** Waits until every schedule has a record and every conversation is quiet, or the time is up. Returns when the last fired. */
export async function untilAnswered(ms: number): Promise<number> {
  const isQuiet = async () => {
    const [running] = await runtime.list({ context: DUE, state: 'running', limit: 1 });
    if (running) return false;
    const schedules = await runtime.schedules({ context: DUE });
    return (
      schedules.every(({ last }) => last) &&
      (await runtime.list({ context: DUE })).every(({ boxCount }) => boxCount > 1)
    );
  };
  await holdsWithin(ms, async () => (await isQuiet()) || sleep(400, false));
  return Math.max(...(await runtime.schedules({ context: DUE })).map(({ last }) => last?.at ?? Number.NaN));
}

/** How many of the schedules have not exactly one message, with one answer, in all the conversations that firings began. */
export async function countWrong(site: Site, ids: string[]): Promise<number> {
  runtime = await openAt(site);
  const answers = new Map<string, number[]>();
  for (const { id } of await runtime.list({ context: DUE })) {
    const boxes = await runtime.read(id);
    const answered = boxes.filter(({ contents }) => contents === DONE).length;
    for (const { type, contents } of boxes)
      if (type === USER_MESSAGE) answers.set(contents, [...(answers.get(contents) ?? []), answered]);
  }
  return ids.filter((id) => answers.get(prompt('turn', id))?.join() !== '1').length;
}

export async function close(): Promise<void> {
  await runtime?.close();
}
