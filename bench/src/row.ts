import type { Arena } from './arena.js';
import type { Outcome } from './report/outcome.js';
import type { Stores } from './scale/stores.js';

/** One workload. To add one, write it in `rows/`, list it in `rows/index.ts`, and give its method in `rows/methods.ts`. */
export interface Row {
  /** What selects it on the command line. */
  readonly name: string;
  readonly title: string;
  /**
   * A table of its own kind. The lines of `scripts` and of `tasks` are whole tasks, one for each lane, and are also
   * charted. The figures of `stores` are measured on both stores.
   */
  readonly table?: 'scripts' | 'tasks' | 'stores';
  /** Why it cannot run on this machine, if it cannot. */
  readonly unavailable?: string;
  /** A row that repeats its workload does so at most `samples` times. */
  run(arena: Arena, stores: Stores, samples: number): Promise<Outcome>;
  /**
   * Only Meanwhile's side, with at most this many samples, to compare two builds. The arena may be another checkout's.
   * A row that has no peers needs none: each checkout then runs its own `run`.
   */
  withoutPeers?(arena: Arena, samples: number): Promise<Outcome>;
}
