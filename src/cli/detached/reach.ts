import { MeanwhileError } from '../../base/errors.js';
import type { RuntimeApi } from '../../interface/api.js';
import type { StoreFlags } from '../host/flags.js';
import { storeOf } from '../host/store.js';
import type { Wish } from './protocol.js';
import { HostFiles } from './record.js';
import { type OnOutput, type Visit, visit } from './visit.js';

/** A host can end between its start and the visit, if it is the one that another terminal has just left. */
const LAUNCHES = 3;

/** Visits the conversation's host, and starts one if there is none. */
export async function reachHost(id: string, wish: Wish, onOutput?: OnOutput): Promise<Visit> {
  const files = new HostFiles(wish.flags, id);
  let found = await visit(files, wish, onOutput);
  for (let launches = 0; !found && launches < LAUNCHES; launches++) {
    const release = await (await import('./launch.js')).launch({ id, wish }, onOutput);
    found = await visit(files, wish, onOutput).finally(release);
  }
  if (!found) throw hostLost();
  return found;
}

/** Does `work` with a host, and then leaves it. */
export async function during<T>(host: Visit, work: (runtime: RuntimeApi) => Promise<T>): Promise<T> {
  try {
    return await Promise.race([host.lost.then(() => Promise.reject(hostLost())), work(host.runtime)]);
  } finally {
    await host.leave();
  }
}

function hostLost(): MeanwhileError {
  return new MeanwhileError('unreachable', "The conversation's host has ended. Try again, which starts another.");
}

/** Reads the store in this process, with no agent's tools. */
export async function reading<T>(flags: StoreFlags, read: (runtime: RuntimeApi) => Promise<T>): Promise<T> {
  const { open } = await import('../../index.js');
  const runtime = await open({ data: flags.data, store: await storeOf(flags) });
  return read(runtime).finally(() => runtime.close());
}

/** The conversation at the top of a chain of sub-agents. Its host runs them all. */
export async function topmost(runtime: RuntimeApi, id: string): Promise<string> {
  const { parent } = await runtime.describe(id);
  return parent === undefined ? id : topmost(runtime, parent);
}

/** The files of the host that would run this conversation, which may be a sub-agent's. Throws if there is no such ID. */
export async function filesOfFamily(flags: StoreFlags, id: string): Promise<HostFiles> {
  return new HostFiles(flags, await reading(flags, (runtime) => topmost(runtime, id)));
}
