// What the planted bugs are made of.
import type { Profile } from './base/profile.js';
import type { Rule } from './base/rules.js';
import type { Change, Lease, Overview, RuntimeParts } from './base/seam.js';

export interface PlantedBug {
  /** The rule that must catch it. */
  readonly rule: Rule;
  /** Settings that replace the seed's own, so that a few seeds are enough to reach the bug. It has no scripts unless these ask for them. */
  readonly profile?: Partial<Profile>;
  /** Wraps what the runtime is given, so that from the outside the runtime has this bug. */
  plant(parts: RuntimeParts): RuntimeParts;
}

export const LONG_WAITS = {
  nodes: 1,
  replacements: 0,
  outages: 0,
  approvals: false,
  deferrals: 0,
  children: 0,
  crashes: 0,
  providerFaults: 0,
  oddities: 0,
  toolSpeed: 0.03,
  timerSpeed: 0.05,
};

export const NO_COMMANDS = {
  send: 0,
  ask: 0,
  stop: 0,
  cancel: 0,
  decide: 0,
  resolve: 0,
  retry: 0,
  settled: 0,
  close: 0,
};

export function withLease(parts: RuntimeParts, wrap: (lease: Lease) => Lease): RuntimeParts {
  return { ...parts, store: { ...parts.store, claim: (id) => parts.store.claim(id).then(wrap) } };
}

/** Sends every write of an owner through `commit`. */
export function withCommit(parts: RuntimeParts, commit: (change: Change, lease: Lease) => Promise<void>): RuntimeParts {
  return withLease(parts, (lease) => ({ ...lease, commit: (change) => commit(change, lease) }));
}

/** Alters each overview on its way to the store. A write that is tried again keeps the same overview. */
export function withOverview(parts: RuntimeParts, alter: (overview: Overview) => Overview): RuntimeParts {
  const altered = new WeakMap<Overview, Overview>();
  return withCommit(parts, (change, lease) => {
    const overview = altered.get(change.overview) ?? alter(change.overview);
    altered.set(change.overview, overview);
    return lease.commit({ ...change, overview });
  });
}
