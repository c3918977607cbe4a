import { median } from '../measure.js';
import type { Line } from './line.js';
import { type Figure, isMet } from './outcome.js';
import type { Result } from './results.js';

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

/** Lines of cells. The first line is the heading. */
export type Table = readonly (readonly string[])[];

/** Markdown, padded so that it reads well in a terminal. */
export function padded(table: Table): string {
  const [head = [], ...body] = table;
  const widths = head.map((_, column) => Math.max(...table.map((cells) => cells[column]?.length ?? 0)));
  return [head, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n');
}

/** Markdown with no padding, which keeps the page short. */
export function compact([head = [], ...body]: Table): string {
  return [head, head.map(() => '-'), ...body].map((cells) => `|${cells.join('|')}|`).join('\n');
}

const SIGNS = { under: '<', 'at most': '≤', 'at least': '≥', exactly: '=' } as const;

const targetText = ([bound, limit]: NonNullable<Figure['target']>) => `${SIGNS[bound]} ${limit}`;

/** A line for each figure, with its value, the `second` value and its target. */
function figuresTable(results: readonly Result[], headings: string[], second: 'withAll' | 'onPostgres'): Table {
  const body = results.flatMap(({ name, figures }) =>
    figures.map((figure, index) => {
      const { what, value, target } = figure;
      // A fourth digit shows on which side of its target a close figure lies.
      const cells = [value, figure[second]].map((each) => (each === undefined ? '' : number(each, target ? 4 : 3)));
      const verdict = target ? `${targetText(target)} ${isMet(figure) ? 'met' : '**missed**'}` : '';
      return [index === 0 ? `\`${name}\`` : '', what, ...cells, verdict];
    }),
  );
  return [['Row', 'Figure', ...headings, 'Target'], ...body];
}

export function targetsTable(results: readonly Result[]): Table {
  return figuresTable(results, ['Measured', 'With `all`'], 'withAll');
}

export function storesTable(results: readonly Result[]): Table {
  return figuresTable(results, ['SQLite', 'PostgreSQL'], 'onPostgres');
}

/** A line for each row, and a column for each lane that any of them has. */
export function tasksTable(results: readonly Result[]): Table {
  const cell = ({ ms, requests, input }: Line) =>
    [duration(median(ms)), number(median(requests)), size(median(input))].join(' / ');
  const labels = [...new Set(results.flatMap(({ lines }) => lines.map(({ label }) => label)))];
  const body = results.map(({ name, lines }) => [
    `\`${name}\``,
    ...labels.map((label) =>
      lines
        .filter((line) => line.label === label)
        .map(cell)
        .join(''),
    ),
  ]);
  return [['Row', ...labels], ...body];
}

/** The figures that have a target, each row's under its title. With `onPostgres`, there is a column for each store. */
export function publishedTable(results: readonly Result[], onPostgres: boolean): Table {
  const body = results.flatMap(({ name, title, figures }) => {
    const lines = figures.flatMap((figure) => {
      const { what, value, target } = figure;
      const values = onPostgres ? [value, figure.onPostgres] : [value];
      const cells = values.map((each) => (each === undefined ? '' : number(each, 4)));
      return target ? [[what, ...cells, `${targetText(target)}${isMet(figure) ? '' : ' **missed**'}`]] : [];
    });
    return lines.length > 0 ? [[`**${name}:** ${title}`], ...lines] : [];
  });
  return [['Figure', ...(onPostgres ? ['SQLite', 'PostgreSQL'] : ['Measured']), 'Target'], ...body];
}

export function mediansTable(results: readonly Result[]): Table {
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
  return [['Row', 'Measured', 'Time', 'Range', 'Requests', 'Input'], ...body];
}
