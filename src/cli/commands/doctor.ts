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
  if (!flags.live && flags.effort !== undefined) throw usageError('--effort needs --live.');
  if (flags.model === '' || flags.effort === '') throw usageError('--model and --effort cannot be empty.');
  if (flags.salvage === '' || (flags.salvage && flags.live))
    throw usageError('--salvage takes a folder, and no --live.');
  if (flags.salvage) return salvageStore(flags.salvage, flags);
  const adapter = new Adapter();
  try {
    await report('Codex', checkCodex());
    if (await report('Login', checkLogin(adapter))) await report('Model', checkServedModel(adapter, flags.model));
  } finally {
    await adapter.close();
  }
  await report('Store', checkStore(flags));
  if (!flags.live) return;
  if (process.exitCode) return print('The live check was not started. Mend the faults above first.\n');
  const { liveCheck } = await import('./live/live.js');
  // If a signal ended the check, the exit code is already set.
  if (!(await liveCheck(flags))) process.exitCode ??= 1;
}

/** Prints a check's line, unless it had nothing to check. Returns whether it passed. */
async function report(name: string, check: Promise<string | undefined>): Promise<boolean> {
  const { passed, text } = await check.then(
    (found) => ({ passed: true, text: found }),
    (error) => ({ passed: false, text: messageOf(error) }),
  );
  if (!passed) process.exitCode = 1;
  if (text !== undefined) await print(`${plain(`${passed ? '✓' : '✗'} ${name}: ${text}`)}\n`);
  return passed;
}

async function checkCodex(): Promise<string> {
  await workFolder({});
  return `${(await runCodex({}, ['--version'])).trim()}, with its home at ${codexHome()}`;
}

async function checkLogin(adapter: Adapter): Promise<string> {
  const { ready, method } = await adapter.account().catch((error) => {
    throw new Error(`it cannot be read. Check config.toml in the Codex home. ${messageOf(error)}`);
  });
  if (!ready) throw new Error('nobody is signed in. Run `meanwhile login`.');
  return method ? `signed in (${method})` : 'the configured provider needs none';
}

async function checkServedModel(adapter: Adapter, model: string | undefined): Promise<string | undefined> {
  const served = await adapter.served(model);
  return served && (await import('./doctor-model.js')).checkModel(served);
}
