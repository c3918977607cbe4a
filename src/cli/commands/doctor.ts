import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { Adapter } from '../../codex/index.js';
import { codexHome } from '../../codex/process/binary.js';
import { runCodex, workFolder } from '../../codex/process/catalogue.js';
import { inspect } from '../../runtime/transfer/salvage.js';
import { dataFolder } from '../../store/data-folder.js';
import { openStore } from '../../store/setting.js';
import { SqliteStore } from '../../store/sqlite/store.js';
import type { AgentFlags, StoreFlags } from '../host/flags.js';
import { storeOf } from '../host/store.js';
import { usageError } from '../output/report.js';
import { plain, print, shellWord } from '../output/terminal.js';

interface DoctorFlags extends StoreFlags, Pick<AgentFlags, 'model' | 'effort'> {
  readonly live?: boolean;
}

/** Each check returns what it found, or throws what is wrong together with its remedy. */
export async function doctor(flags: DoctorFlags): Promise<void> {
  if (!flags.live && (flags.model ?? flags.effort) !== undefined) throw usageError('--model and --effort need --live.');
  if (flags.model === '' || flags.effort === '') throw usageError('--model and --effort cannot be empty.');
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

function writableFolder(data: string | undefined): string {
  const folder = resolve(dataFolder(data));
  let nearest = folder;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(`${nearest}/.`, constants.W_OK);
  } catch {
    throw new Error(`${nearest} is not a folder that you can write. Choose another with --data or MEANWHILE_DATA.`);
  }
  return folder;
}

async function checkStore(flags: StoreFlags): Promise<string> {
  const setting = await storeOf(flags);
  const where = setting ? 'PostgreSQL' : writableFolder(flags.data);
  const store = await (setting ? openStore(setting) : SqliteStore.open(where));
  const { conversations, stalled, damaged } = await inspect(store).finally(() => store.close());
  const found = `${where}, conversations: ${conversations}`;
  if (damaged.length > 0) {
    const advice = 'For each, run `meanwhile export` to save what is whole, import that under a new ID, and delete it.';
    throw new Error(`${found}, damaged: ${damaged.map(shellWord).join(' ')}. ${advice}`);
  }
  return `${found}${stalled ? `, stalled: ${stalled} (see \`meanwhile list\`)` : ''}`;
}
