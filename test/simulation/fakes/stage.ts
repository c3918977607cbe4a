import type { Host } from '../base/host.js';
import type { Random } from '../base/random.js';
import type { Row } from '../base/row.js';
import type { Run } from '../base/run.js';
import type { Hint } from '../base/seam.js';
import type { Witness } from '../witness/witness.js';

export type WriteFault = `${'crash' | 'fail'} ${'before' | 'after'}`;

/** What the fakes need of the run that they are part of. */
export interface Stage extends Run {
  readonly random: Random;
  readonly rows: Map<string, Row>;
  /** Holds the timers that belong to no process, such as the end of a lease. */
  readonly outside: Host;
  row(id: string): Row;
  readonly witnesses: ReadonlyMap<string, Witness>;
  /** With a `parent`, the witness of a new child is made. */
  witness(id: string, parent?: string): Witness;
  /** A name that nothing else in the run has. */
  unique(kind: string): string;
  /** Like `random.chance`, but never once the faults have ended. */
  mishap(probability: number): boolean;
  /** Whether the model makes calls in a response. */
  modelCalls(): boolean;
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
