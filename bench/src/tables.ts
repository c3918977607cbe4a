import { median } from './measure.js';
import type { Result } from './results.js';
import { isMet } from './row.js';

export function number(value: number): string {
  if (!Number.isFinite(value)) return 'unknown';
  return value.toLocaleString('en', value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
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

/** Markdown, padded so that it also reads well in a terminal. */
function table(head: string[], body: string[][]): string {
  const widths = head.map((_, column) => Math.max(...[head, ...body].map((cells) => cells[column]?.length ?? 0)));
  return [head, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n');
}

export function targetsTable(results: readonly Result[]): string {
  const body = results.flatMap(({ name, figures }) =>
    figures.map((figure, index) => [
      index === 0 ? `\`${name}\`` : '',
      figure.what,
      number(figure.value),
      figure.target?.join(' ') ?? '',
      !figure.target ? '' : isMet(figure) ? 'met' : '**missed**',
    ]),
  );
  return table(['Row', 'Figure', 'Measured', 'Target', 'Verdict'], body);
}

export function mediansTable(results: readonly Result[]): string {
  const cell = (format: (value: number) => string, samples?: readonly number[]) =>
    samples ? format(median(samples)) : '';
  const body = results.flatMap(({ name, lines }) =>
    lines.map(({ label, ms, requests, input, uncached }, index) => [
      index === 0 ? `\`${name}\`` : '',
      label,
      cell(duration, ms),
      ms.length > 1 ? range(duration, ms) : '',
      requests && new Set(requests).size > 1
        ? `${cell(number, requests)} (${range(number, requests)})`
        : cell(number, requests),
      cell(size, input),
      cell(size, uncached),
    ]),
  );
  return table(['Row', 'Measured', 'Time', 'Range', 'Requests', 'Input', 'Uncached'], body);
}
