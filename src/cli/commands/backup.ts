import { resolve } from 'node:path';
import { dataFolder } from '../../store/data-folder.js';
import { backUp } from '../../store/sqlite/backup.js';
import type { StoreFlags } from '../host/flags.js';
import { storeUrl } from '../host/store.js';
import { usageError } from '../output/report.js';
import { note } from '../output/terminal.js';

export function backup(file: string, flags: StoreFlags): void {
  if (storeUrl(flags) !== undefined) {
    throw usageError(
      "This copies a data folder. Back up PostgreSQL with: pg_dump --schema='meanwhile*' --file=FILE URL",
    );
  }
  backUp(dataFolder(flags.data), resolve(file));
  note(`Backed up to ${file}. To restore it, put it in an empty data folder as meanwhile.db.`);
}
