import { Adapter } from '../../codex/index.js';

/** Whether a turn could start: somebody is signed in, or the provider needs no login. */
export async function loginIsReady(): Promise<boolean> {
  const adapter = new Adapter();
  return (await adapter.account().finally(() => adapter.close())).ready;
}
