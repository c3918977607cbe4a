import type { Random } from '../base/random.js';
import type { Row } from '../base/row.js';
import type { Run } from '../base/run.js';
import type { Witness } from '../witness/witness.js';

export type WriteFault = `${'crash' | 'fail'} ${'before' | 'after'}`;

/** What the fakes need of the run that they are part of. */
export interface Stage extends Run {
  readonly random: Random;
  readonly rows: Map<string, Row>;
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
  crash(fate: WriteFault): Promise<never>;
}
