import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { MeanwhileError } from '../../base/errors.js';
import { dataFolder } from '../../store/data-folder.js';
import { openStore } from '../../store/setting.js';
import { backUp } from '../../store/sqlite/backup.js';
import { databasePath } from '../../store/sqlite/file.js';
import { SqliteStore } from '../../store/sqlite/store.js';
import type { StoreFlags } from '../host/flags.js';
import { storeOf, storeUrl } from '../host/store.js';
import { usageError } from '../output/report.js';
import { note } from '../output/terminal.js';

export function backup(file: string, flags: StoreFlags): void {
  if (storeUrl(flags) !== undefined) {
    throw usageError(
      "This copies a data folder. Back up PostgreSQL with: pg_dump --schema='meanwhile*' --file=FILE URL\n" +
        'After you restore that, and before you start any node, run: meanwhile mark-restored --store URL',
    );
  }
  backUp(dataFolder(flags.data), resolve(file));
  note(`Backed up to ${file}. To restore it, put it in an empty data folder as meanwhile.db.`);
}

export async function markRestored(flags: StoreFlags): Promise<void> {
  const setting = await storeOf(flags);
  const folder = dataFolder(flags.data);
  if (!setting && !existsSync(databasePath(folder)))
    throw new MeanwhileError('not_found', `There is no store at ${databasePath(folder)}.`);
  const store = await (setting ? openStore(setting) : SqliteStore.open(folder));
  try {
    const held = await store.markRestored?.();
    const next = held ? ' See them with `meanwhile list --state stalled`, and retry or stop each.' : '';
    note(`Marked as restored. Conversations that are held: ${held}.${next}`);
    if ((await store.schedules.earliest()).length > 0)
      note('The schedules are held too. See them with `meanwhile schedules`, then run `meanwhile release-schedules`.');
  } finally {
    await store.close();
  }
}
