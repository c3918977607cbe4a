import type { Line } from './line.js';

/** A number that follows from the samples, and its target if it has one. */
export interface Figure {
  readonly what: string;
  readonly value: number;
  /** The same figure with a model that waits with `all`. The target is not set for this one. */
  readonly withAll?: number;
  /** The same figure on PostgreSQL, where `value` is SQLite's. The target is set for both. */
  readonly onPostgres?: number;
  /** It is an absolute figure, of which less is better, and so is compared with a baseline. */
  readonly cost?: true;
  readonly target?: readonly [bound: 'under' | 'at most' | 'at least' | 'exactly', limit: number];
}

export interface Outcome {
  readonly lines: readonly Line[];
  readonly figures: readonly Figure[];
  /** What was left out, and why. */
  readonly skipped?: readonly string[];
}

export function isMet({ value, onPostgres, target }: Figure): boolean {
  if (!target) return true;
  const [bound, limit] = target;
  const meets = (measured: number) =>
    // JSON turns NaN into null, which would compare as zero.
    Number.isFinite(measured) &&
    {
      under: measured < limit,
      'at most': measured <= limit,
      'at least': measured >= limit,
      exactly: measured === limit,
    }[bound];
  return meets(value) && (onPostgres === undefined || meets(onPostgres));
}
