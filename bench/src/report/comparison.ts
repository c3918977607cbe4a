import { median } from '../measure.js';
import type { Outcome } from './outcome.js';
import { duration, number, size, type Table } from './tables.js';

/** How much more than the baseline a cost may be. */
export const TOLERANCE_PERCENT = 3;

/** One round of a row on both builds. */
export interface Pair {
  readonly baseline: Outcome;
  readonly current: Outcome;
}

/** One cost on both builds, as the median of its samples from all rounds. */
export interface Comparison {
  readonly row: string;
  readonly what: string;
  readonly baseline: number;
  readonly current: number;
  /** Current ÷ baseline in each round. Their spread shows how much of a difference is noise. */
  readonly ratios: readonly number[];
  readonly format: (value: number) => string;
}

/** Something absolute, of which less is better, and where an outcome has its samples. */
interface Cost extends Pick<Comparison, 'what' | 'format'> {
  samplesIn(outcome: Outcome): readonly number[] | number | undefined;
}

const MEASURES = [
  ['ms', 'time', duration],
  ['requests', 'requests', number],
  ['input', 'input', size],
  ['uncached', 'uncached input', size],
] as const;

function costsOf({ lines, figures }: Outcome): Cost[] {
  const ofLines = lines.flatMap(({ label }) =>
    MEASURES.map(
      ([measure, name, format]): Cost => ({
        what: `${label}: ${name}`,
        format,
        samplesIn: (outcome) => outcome.lines.find((line) => line.label === label)?.[measure],
      }),
    ),
  );
  const ofFigures = figures
    .filter(({ cost }) => cost)
    .flatMap(({ what }) =>
      (['value', 'onPostgres'] as const).map(
        (field): Cost => ({
          what: field === 'value' ? what : `${what}, on PostgreSQL`,
          format: number,
          samplesIn: (outcome) => outcome.figures.find((figure) => figure.what === what)?.[field],
        }),
      ),
    );
  return [...ofLines, ...ofFigures];
}

/** The costs that the current build has measured. One that the baseline lacks is unknown there. */
export function compare(row: string, pairs: readonly Pair[]): Comparison[] {
  const measured = pairs[0]?.current ?? { lines: [], figures: [] };
  return costsOf(measured)
    .filter(({ samplesIn }) => samplesIn(measured) !== undefined)
    .map(({ what, format, samplesIn }) => {
      const medianOf = (side: keyof Pair, rounds = pairs) =>
        median(rounds.flatMap((pair) => samplesIn(pair[side]) ?? []));
      const ratios = pairs.map((pair) => medianOf('current', [pair]) / medianOf('baseline', [pair]));
      return { row, what, format, baseline: medianOf('baseline'), current: medianOf('current'), ratios };
    });
}

export function isWorse({ baseline, current }: Comparison): boolean {
  return current - baseline > (Math.abs(baseline) * TOLERANCE_PERCENT) / 100;
}

export function comparisonTable(comparisons: readonly Comparison[]): Table {
  const ratio = (value: number) => (Number.isFinite(value) ? value.toFixed(3) : 'unknown');
  const body = comparisons.map((comparison) => {
    const { row, what, baseline, current, ratios, format } = comparison;
    const verdict = isWorse(comparison) ? '**worse**' : '';
    return [
      `\`${row}\``,
      what,
      format(baseline),
      format(current),
      ratio(current / baseline),
      ratios.map(ratio).join(' '),
      verdict,
    ];
  });
  return [['Row', 'Cost', 'Baseline', 'Current', 'Ratio', 'By round', ''], ...body];
}
