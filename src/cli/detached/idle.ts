import { setTimeout as sleep } from 'node:timers/promises';
import type { RuntimeApi } from '../../interface/api.js';
import type { ConversationStatus, OpenCall } from '../../view/events.js';

/** A conversation's events do not say when a sub-agent starts to wait, so the store is asked this often. */
const POLL_MS = 200;
/** It can look idle for a moment between a result and the model's next request, so it is looked at again after this. */
const SECOND_LOOK_MS = 100;

type Reader = Pick<RuntimeApi, 'describe'>;

interface Options {
  /** Whether a call's deadline counts as work. */
  readonly deadlines: boolean;
}

/** Whether the conversation and its sub-agents are done, or wait only for people and for results from outside. */
export async function isIdle(runtime: Reader, id: string, options: Options): Promise<boolean> {
  const look = async () => looksIdle(runtime, (await runtime.describe(id)).status, options);
  return (await look()) && sleep(SECOND_LOOK_MS).then(look);
}

export async function untilIdle(runtime: Reader, id: string, options: Options, signal: AbortSignal): Promise<void> {
  do await sleep(POLL_MS, undefined, { signal });
  while (!(await isIdle(runtime, id, options)));
}

async function looksIdle(runtime: Reader, { state, calls }: ConversationStatus, options: Options): Promise<boolean> {
  const isWork = ({ approval, deferred }: OpenCall) =>
    !approval && (!deferred || (options.deadlines && deferred.dueAt !== undefined));
  if (state === 'running' || calls.some(isWork)) return false;
  for (const child of calls.flatMap(({ deferred }) => deferred?.child ?? [])) {
    const { status } = await runtime.describe(child);
    // A child in any other state is at work, or is about to give its parent a result.
    if (status.state !== 'waiting' || !(await looksIdle(runtime, status, options))) return false;
  }
  return true;
}
