import type { Store } from './store.js';

declare const brand: unique symbol;

/** Names the database that a runtime or a worker uses. The value is opaque: get one from `postgres(url)`. */
export interface StoreSetting {
  readonly [brand]: true;
}

// A registered symbol, since the command and a user's module may each have loaded a copy of this package.
const OPEN = Symbol.for('meanwhile.store');

export function storeSetting(open: () => Promise<Store>): StoreSetting {
  return Object.freeze({ [OPEN]: open }) as unknown as StoreSetting;
}

export function isStoreSetting(value: unknown): value is StoreSetting {
  return typeof Object(value)[OPEN] === 'function';
}

export function openStore(setting: StoreSetting): Promise<Store> {
  return (setting as unknown as { [OPEN](): Promise<Store> })[OPEN]();
}
