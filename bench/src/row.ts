import type { Arena } from './arena.js';
import type { Line } from './line.js';

/** A number that follows from the samples, and its target if it has one. */
export interface Figure {
  readonly what: string;
  readonly value: number;
  /** The same figure with a model that waits with `all`. The target is not set for this one. */
  readonly withAll?: number;
  readonly target?: readonly [bound: 'at most' | 'at least' | 'exactly', limit: number];
}

export interface Outcome {
  readonly lines: readonly Line[];
  readonly figures: readonly Figure[];
}

/** One workload. To add one, write it in `rows/` and list it in `rows/index.ts`. */
export interface Row {
  /** What selects it on the command line. */
  readonly name: string;
  readonly title: string;
  /** Whether its lines are whole tasks, one for each lane of a race. Those have the chart and a table of their own. */
  readonly charted?: boolean;
  /** Why it cannot run on this machine, if it cannot. */
  readonly unavailable?: string;
  run(arena: Arena): Promise<Outcome>;
}

export function isMet({ value, target }: Figure): boolean {
  if (!target) return true;
  // JSON turns NaN into null, which would compare as zero.
  if (!Number.isFinite(value)) return false;
  const [bound, limit] = target;
  return bound === 'at most' ? value <= limit : bound === 'at least' ? value >= limit : value === limit;
}
