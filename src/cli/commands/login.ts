import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Adapter } from '../../codex/index.js';
import { codexBinary, codexEnv } from '../../codex/process/binary.js';
import { workFolder } from '../../codex/process/catalogue.js';
import { processFlags } from '../../codex/process/lockdown.js';

/** Whether a turn could start: somebody is signed in, or the provider needs no login. */
export async function loginIsReady(): Promise<boolean> {
  const adapter = new Adapter();
  return (await adapter.account().finally(() => adapter.close())).ready;
}

/** Hands the terminal to `codex login`, so we never see or store a credential. */
export async function login(args: readonly string[]): Promise<void> {
  // Codex refuses a home that does not exist yet.
  await workFolder({});
  const child = spawn(codexBinary(), [...processFlags(), 'login', ...args], { env: codexEnv(), stdio: 'inherit' });
  const [code] = (await once(child, 'exit')) as [number | null];
  process.exitCode = code ?? 1;
}
