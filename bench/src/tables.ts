import type { Line } from './line.js';
import { median } from './measure.js';
import { LANES } from './race.js';
import type { Result } from './results.js';
import { isMet } from './row.js';

export function number(value: number, digits = 3): string {
  if (!Number.isFinite(value)) return 'unknown';
  return value.toLocaleString('en', value < 1000 ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 });
}

export function duration(ms: number): string {
  return ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`;
}

export function size(bytes: number): string {
  return bytes < 1e6 ? `${number(bytes / 1e3)} KB` : `${number(bytes / 1e6)} MB`;
}

function range(format: (value: number) => string, samples: readonly number[]): string {
  return `${format(Math.min(...samples))} to ${format(Math.max(...samples))}`;
}

/** Markdown, padded so that it also reads well in a terminal. The first line is the heading. */
function padded(table: readonly (readonly string[])[]): string {
  const [head = [], ...body] = table;
  const widths = head.map((_, column) => Math.max(...table.map((cells) => cells[column]?.length ?? 0)));
  return [head, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n');
}

const SIGNS = { 'at most': '≤', 'at least': '≥', exactly: '=' } as const;

export function targetsTable(results: readonly Result[]): string {
  const body = results.flatMap(({ name, figures }) =>
    figures.map((figure, index) => [
      index === 0 ? `\`${name}\`` : '',
      figure.what,
      // A fourth digit shows on which side of its target a close figure lies.
      number(figure.value, figure.target ? 4 : 3),
      figure.withAll === undefined ? '' : number(figure.withAll),
      figure.target ? `${SIGNS[figure.target[0]]} ${figure.target[1]} ${isMet(figure) ? 'met' : '**missed**'}` : '',
    ]),
  );
  return padded([['Row', 'Figure', 'Measured', 'With `all`', 'Target'], ...body]);
}

/** A line for each row, and a column for each lane. */
export function tasksTable(results: readonly Result[]): string {
  const cell = ({ ms, requests, input }: Line) =>
    [duration(median(ms)), number(median(requests)), size(median(input))].join(' / ');
  const body = results.map(({ name, lines }) => [`\`${name}\``, ...lines.map(cell)]);
  return padded([['Row', ...LANES.map(({ label }) => label)], ...body]);
}

/** An item for each row, with the median time of each of its lines. */
export function timesList(results: readonly Result[]): string {
  const time = ({ label, ms }: Line) => `${label}: ${duration(median(ms))}`;
  return results.map(({ name, lines }) => `- **${name}.** ${lines.map(time).join('; ')}.`).join('\n');
}

export function mediansTable(results: readonly Result[]): string {
  const cell = (format: (value: number) => string, samples?: readonly number[]) =>
    samples ? format(median(samples)) : '';
  const body = results.flatMap(({ name, lines }) =>
    lines.map(({ label, ms, requests, input }, index) => [
      index === 0 ? `\`${name}\`` : '',
      label,
      cell(duration, ms),
      ms.length > 1 ? range(duration, ms) : '',
      requests && new Set(requests).size > 1
        ? `${cell(number, requests)} (${range(number, requests)})`
        : cell(number, requests),
      cell(size, input),
    ]),
  );
  return padded([['Row', 'Measured', 'Time', 'Range', 'Requests', 'Input'], ...body]);
}
