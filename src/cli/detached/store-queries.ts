// What commands and hosts ask the store about a conversation and its sub-agents, without opening it.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Runtime } from '../../index.js';
import type { RuntimeApi } from '../../interface/api.js';
import type { ScheduleInfo } from '../../interface/schedules.js';
import type { ConversationStatus, OpenCall } from '../../view/events.js';
import type { StoreFlags } from '../host/flags.js';
import { storeOf } from '../host/store.js';
import { HostFiles } from './host-files.js';

/** A conversation's events do not say when a sub-agent starts to wait, so the store is asked this often. */
const POLL_MS = 200;
/** It can look idle for a moment between a result and the model's next request, so it is looked at again after this. */
const SECOND_LOOK_MS = 100;

type Reader = Pick<RuntimeApi, 'describe'>;

interface Options {
  /** Whether a deadline that a tool has set counts as work. No host stays a month for the default one. */
  readonly deadlines: boolean;
  /** A call that waits for a person can need its host, for its deadline or its running tool, but gives a viewer nothing to see. */
  readonly viewer?: boolean;
}

/** Reads the store in this process, with no agent's tools. */
export async function readStore<T>(flags: StoreFlags, read: (runtime: Runtime) => Promise<T>): Promise<T> {
  const { open } = await import('../../index.js');
  const runtime = await open({ data: flags.data, store: await storeOf(flags) });
  return read(runtime).finally(() => runtime.close());
}

/** The conversation at the top of a chain of sub-agents. Its host runs them all. */
export async function rootOf(runtime: RuntimeApi, id: string): Promise<string> {
  const { parent } = await runtime.describe(id);
  return parent === undefined ? id : rootOf(runtime, parent);
}

/** The files of the host that would run this conversation, which may be a sub-agent's. Throws if there is no such ID. */
export async function rootHostFiles(flags: StoreFlags, id: string): Promise<HostFiles> {
  return new HostFiles(flags, await readStore(flags, (runtime) => rootOf(runtime, id)));
}

/** The schedules that send to a conversation, and have a time left. */
export async function activeSchedules(
  runtime: Pick<RuntimeApi, 'schedules'>,
  conversation: string,
): Promise<ScheduleInfo[]> {
  return (await runtime.schedules({ conversation })).filter(({ next }) => next !== undefined);
}

/** Whether anything was ever sent to a conversation. */
export async function wasUsed(runtime: Pick<RuntimeApi, 'describe'>, id: string): Promise<boolean> {
  const { boxCount, status } = await runtime.describe(id);
  return boxCount > 0 || status.queued.length > 0;
}

/** Whether the conversation and its sub-agents are done, or wait only for people and for results from outside. */
export async function isIdle(runtime: Reader, id: string, options: Options): Promise<boolean> {
  const first = await runtime.describe(id);
  if (!(await looksIdle(runtime, first.status, options))) return false;
  await sleep(SECOND_LOOK_MS);
  const second = await runtime.describe(id);
  // A script that has got further between the looks is at work, although each of them found it between two calls.
  return second.boxCount === first.boxCount && looksIdle(runtime, second.status, options);
}

export async function untilIdle(runtime: Reader, id: string, options: Options, signal: AbortSignal): Promise<void> {
  do await sleep(POLL_MS, undefined, { signal });
  while (!(await isIdle(runtime, id, options)));
}

async function looksIdle(runtime: Reader, { state, calls }: ConversationStatus, options: Options): Promise<boolean> {
  const isWork = ({ approval, question, waitsForCalls, deferred }: OpenCall) => {
    if (waitsForCalls || (options.viewer && (approval ?? question))) return false;
    if (approval) return options.deadlines && approval.dueAt !== undefined;
    return (
      !deferred || deferred.polled || (options.deadlines && deferred.dueAt !== undefined && !deferred.defaultDeadline)
    );
  };
  // A child's calls are looked at in the child's own status.
  const own = calls.filter(({ conversationId }) => conversationId === undefined);
  if (state === 'running' || own.some(isWork)) return false;
  for (const child of calls.flatMap(({ deferred }) => deferred?.child ?? [])) {
    const { status } = await runtime.describe(child);
    // A child in any other state is at work, or is about to give its parent a result.
    if (status.state !== 'waiting' || !(await looksIdle(runtime, status, options))) return false;
  }
  return true;
}
