import type { StoreSetting } from '../../index.js';
import { usageError } from '../output/report.js';
import type { StoreFlags } from './flags.js';

/** The URL of the PostgreSQL store that the flags ask for, if any. A flag overrides the environment. */
export function storeUrl({ store, data }: StoreFlags): string | undefined {
  if (store !== undefined && data !== undefined) throw usageError('Give --store or --data, not both.');
  return store ?? (data === undefined ? process.env.MEANWHILE_STORE || undefined : undefined);
}

export async function storeOf(flags: StoreFlags): Promise<StoreSetting | undefined> {
  const { capacity } = flags;
  const url = storeUrl(flags);
  if (url === undefined && capacity !== undefined) throw usageError('--capacity needs a --store.');
  return url === undefined ? undefined : (await import('../../postgres.js')).postgres(url, { capacity });
}
