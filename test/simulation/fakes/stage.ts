import type { Host } from '../base/host.js';
import type { Random } from '../base/random.js';
import type { Row } from '../base/row.js';
import type { Run } from '../base/run.js';
import type { Hint } from '../base/seam.js';
import type { Copying } from '../witness/copies.js';
import type { Witness } from '../witness/witness.js';
import type { StoredActivity } from './stored-activity.js';

export type WriteFault = `${'crash' | 'fail'} ${'before' | 'after'}`;

/** What the fakes need of the run that they are part of. */
export interface Stage extends Run {
  readonly random: Random;
  readonly rows: Map<string, Row>;
  readonly activity: StoredActivity;
  /** Holds the timers that belong to no process, such as the end of a lease. */
  readonly outside: Host;
  row(id: string): Row;
  readonly steps: number;
  /** One for each incarnation, oldest first. */
  readonly witnesses: readonly Witness[];
  /** That of the ID's latest incarnation. With a `parent`, the witness of a new child is made. */
  witness(id: string, parent?: Witness): Witness;
  /** That of the incarnation which the host has claimed last, and which may have been deleted since. */
  claimedBy(host: Host, id: string): Witness;
  /** Erases a conversation with its descendants, and gives its ID a new witness. */
  erase(id: string): void;
  /** The ID that an administrator is at work on. */
  replacement?: { readonly host: Host; readonly id: string; readonly copying?: Copying };
  /** A name that nothing else in the run has. */
  unique(kind: string): string;
  /** Like `random.chance`, but never once the faults have ended. */
  mishap(probability: number): boolean;
  /** Whether the model makes calls in a response. It nearly always does if it has a script to mend. */
  modelCalls(mends: boolean): boolean;
  fateOfWrite(): WriteFault | undefined;
  crash(host: Host, fate: WriteFault): Promise<never>;
  /** Sends a hint to the other nodes of a cluster. On one machine there are no hints. */
  tellOthers(from: Host, hint: Hint): void;
  /** A node's next heartbeat has something to find. */
  beatSoon(host: Host): void;
  /** Another node has claimed a conversation that this live one still holds. */
  replaced(host: Host): void;
}

export const unused = (): Promise<never> =>
  Promise.reject(new Error('Nothing in the simulation needs this of a store.'));
