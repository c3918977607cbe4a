// What commands and hosts ask the store about a conversation and its sub-agents, without opening it.

import type { Runtime } from '../../index.js';
import type { RuntimeApi } from '../../interface/api.js';
import type { ScheduleInfo } from '../../interface/schedules.js';
import type { StoreFlags } from '../host/flags.js';
import { storeOf } from '../host/store.js';
import { HostFiles } from './host-files.js';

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

/** The active schedules that the model has made. Whoever makes any other also runs a process that fires it. */
export async function modelsSchedules(runtime: Pick<RuntimeApi, 'schedules'>, id: string): Promise<ScheduleInfo[]> {
  return (await activeSchedules(runtime, id)).filter(({ byModel }) => byModel);
}
