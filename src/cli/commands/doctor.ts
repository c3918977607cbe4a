import { messageOf } from '../../base/errors.js';
import { Adapter } from '../../codex/index.js';
import { codexHome } from '../../codex/process/binary.js';
import { runCodex, workFolder } from '../../codex/process/catalogue.js';
import type { AgentFlags, StoreFlags } from '../host/flags.js';
import { usageError } from '../output/report.js';
import { plain, print } from '../output/terminal.js';
import { checkStore, salvageStore } from './doctor-store.js';

interface DoctorFlags extends StoreFlags, Pick<AgentFlags, 'model' | 'effort'> {
  readonly live?: boolean;
  readonly salvage?: string;
}

/** Each check returns what it found, or throws what is wrong together with its remedy. */
export async function doctor(flags: DoctorFlags): Promise<void> {
  if (!flags.live && (flags.model ?? flags.effort) !== undefined) throw usageError('--model and --effort need --live.');
  if (flags.model === '' || flags.effort === '') throw usageError('--model and --effort cannot be empty.');
  if (flags.salvage === '' || (flags.salvage && flags.live))
    throw usageError('--salvage takes a folder, and no --live.');
  if (flags.salvage) return salvageStore(flags.salvage, flags);
  const checks = { Codex: checkCodex, Login: checkLogin, Store: () => checkStore(flags) };
  for (const [name, check] of Object.entries(checks)) {
    const line = await check().then(
      (found) => `✓ ${name}: ${found}`,
      (error) => {
        process.exitCode = 1;
        return `✗ ${name}: ${messageOf(error)}`;
      },
    );
    await print(`${plain(line)}\n`);
  }
  if (!flags.live) return;
  if (process.exitCode) return print('The live check was not started. Mend the faults above first.\n');
  const { liveCheck } = await import('./live/live.js');
  // If a signal ended the check, the exit code is already set.
  if (!(await liveCheck(flags))) process.exitCode ??= 1;
}

async function checkCodex(): Promise<string> {
  await workFolder({});
  return `${(await runCodex({}, ['--version'])).trim()}, with its home at ${codexHome()}`;
}

async function checkLogin(): Promise<string> {
  const adapter = new Adapter();
  try {
    const { ready, method } = await adapter.account().catch((error) => {
      throw new Error(`it cannot be read. Check config.toml in the Codex home. ${messageOf(error)}`);
    });
    if (!ready) throw new Error('nobody is signed in. Run `meanwhile login`.');
    return method ? `signed in (${method})` : 'the configured provider needs none';
  } finally {
    await adapter.close();
  }
}
