import type { StoreSetting } from '../../index.js';
import { usageError } from '../output/report.js';
import type { StoreFlags } from './flags.js';

/** The PostgreSQL store that the flags ask for, if any. A flag overrides the environment. */
export async function storeOf({ store, data, capacity }: StoreFlags): Promise<StoreSetting | undefined> {
  if (store !== undefined && data !== undefined) throw usageError('Give --store or --data, not both.');
  const url = store ?? (data === undefined ? process.env.MEANWHILE_STORE || undefined : undefined);
  if (url === undefined && capacity !== undefined) throw usageError('--capacity needs a --store.');
  return url === undefined ? undefined : (await import('../../postgres.js')).postgres(url, { capacity });
}
