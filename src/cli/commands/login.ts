import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { codexBinary, codexEnv } from '../../codex/process/binary.js';
import { workFolder } from '../../codex/process/catalogue.js';
import { processFlags } from '../../codex/process/lockdown.js';

/** Hands the terminal to `codex login`, so we never see or store a credential. */
export async function login(args: readonly string[]): Promise<void> {
  // Codex refuses a home that does not exist yet.
  await workFolder({});
  const child = spawn(codexBinary(), [...processFlags(), 'login', ...args], { env: codexEnv(), stdio: 'inherit' });
  const [code] = (await once(child, 'exit')) as [number | null];
  process.exitCode = code ?? 1;
}
