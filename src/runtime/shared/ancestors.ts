import type { Description, Store } from '../../store/store.js';

/** The conversation `parent`, its own parent, and so on. */
export async function ancestorsOf(store: Store, parent: string | undefined): Promise<Description[]> {
  const found = parent === undefined ? undefined : await store.describe(parent);
  return found ? [found, ...(await ancestorsOf(store, found.parent))] : [];
}
